"""`pppl filter`"""

from pathlib import Path
from typing import Annotated

import typer

from pppl.batch.distributed import OnRay, RayOptions
from pppl.batch.filtering import FilterOptions, filter_by_job, filter_by_report
from pppl.batch.job import Job, ScoreRows
from pppl.batch.records import score_rows
from pppl.batch.rows import InputOptions
from pppl.cli.feedback import Bar, counted, exit_status, resumable, say
from pppl.cli.shared import File, Model, Restart, Source
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options


def filter(
    output: Annotated[Path, typer.Option("--output", "-o", help="The kept rows, in the input's format.")],
    file: File = None,
    model: Model = "auto",
    scores: Annotated[Path | None, typer.Option(help="A finished report of this file, to use again.")] = None,
    restart: Restart = False,
    *,
    rule: FilterOptions,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    cluster: RayOptions,
) -> int:
    """Keep a file's fluent rows, unchanged."""
    with Source(file, None, reading).as_file() as path, resumable(), Bar() as bar:
        if scores:
            counts = filter_by_report(scores, path, output, reading, rule)
        else:
            run: ScoreRows = OnRay(cluster, load) if cluster.ray else score_rows
            job = Job(open_scorer(model, load, None), path, output, options, reading, False, restart, run, bar.watch)
            counts = filter_by_job(job, rule)
    dropped = "".join(f"; {count:,} {fate}" for fate, count in counts.items() if fate != "kept")
    say(f"Kept {counts['kept']:,} of {counted(counts.total(), 'row')}{dropped}.")
    if counts["failed"]:
        say("pppl score gives the reason for each row that failed.", "dim")
    return exit_status(counts["failed"], counts.total())
