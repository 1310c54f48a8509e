"""`pppl filter`"""

from pathlib import Path
from typing import Annotated

import typer

from pppl.cli.feedback import counted, say
from pppl.cli.shared import Files, Model, runner_for, sources_of
from pppl.jobs.cluster import RunOptions
from pppl.jobs.filter_rules import FAILED, KEPT, FilterOptions
from pppl.jobs.filtering import Filtering
from pppl.jobs.output import Target
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.tables.options import InputOptions


def filter(
    files: Files = None,
    model: Model = "auto",
    scores: Annotated[Path | None, typer.Option(help="A finished report, or a folder of them, to use again.")] = None,
    *,
    out: Target,
    rule: FilterOptions,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Keep the fluent rows of a file or a corpus."""
    sources, filtering = (
        sources_of(files, None, out, reading, also_written=rule.rejected),
        Filtering(rule, reading, out),
    )
    with runner_for(out, running, load) as runner:
        if scores:
            counts = filtering.by_report(scores, sources, runner)
        else:
            counts = filtering.by_model(open_scorer(model, running.loading(load)).using(options), sources, runner)
    dropped = "".join(f"; {count:,} {verdict}" for verdict, count in counts.items() if verdict != KEPT)
    say(f"Kept {counts[KEPT]:,} of {counted(counts.total(), 'row')}{dropped}.")
    if counts[FAILED] and not rule.rejected:
        say("--rejected FILE gives the reason for each row that failed.", "dim")
    return int(counts[FAILED] > 0)
