"""`pppl score` and `pppl filter`"""

from pathlib import Path
from typing import Annotated

import typer

from pppl.cli.feedback import say, summarise
from pppl.cli.shared import Files, Model, Texts, run_job, runner_for, sources_of
from pppl.io.options import InputOptions
from pppl.jobs.cluster import RunOptions
from pppl.jobs.output import Output, Target
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import counted
from pppl.tasks.filter import Filtering
from pppl.tasks.filter.rules import FAILED, KEPT, FilterOptions
from pppl.tasks.score import scoring_job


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
