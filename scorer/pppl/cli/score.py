"""`pppl score`"""

from typing import Annotated

import typer

from pppl.cli.feedback import summarise
from pppl.cli.shared import Files, Model, Texts, run_job, sources_of
from pppl.jobs.cluster import RunOptions
from pppl.jobs.output import Output
from pppl.jobs.scoring import scoring_job
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.tables.options import InputOptions


def score(
    files: Files = None,
    text: Texts = None,
    model: Model = "auto",
    tokens: Annotated[bool, typer.Option(help="Include each token's and word's probability.")] = True,
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Say how natural each text is."""
    sources = sources_of(files, text, out, reading)
    job = scoring_job(open_scorer(model, running.loading(load)).using(options), reading, tokens)
    return summarise(run_job(job, sources, out, running, load).summary)
