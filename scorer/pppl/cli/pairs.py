"""`pppl pairs`"""

from pathlib import Path
from typing import Annotated

import typer

from pppl.cli.feedback import report_failures
from pppl.cli.shared import Model, RunOptions, run_job, sources_of
from pppl.jobs.output import Output
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.tasks.pairs import PairOptions, pairing_job


def pairs(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="BLiMP, SLING, or a table of good and bad.")],
    model: Model = "auto",
    *,
    out: Output,
    options: Options,
    reading: PairOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Measure how often the good sentence of a minimal pair beats the bad one."""
    sources = sources_of(files, None, out, reading)
    job = pairing_job(open_scorer(model, running.loading(load)).using(options), reading)
    return report_failures(run_job(job, sources, out, running, load).summary)
