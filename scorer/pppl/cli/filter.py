"""`pppl filter`"""

from pathlib import Path
from typing import Annotated

import typer

from pppl.batch.distributed import RayOptions
from pppl.batch.filtering import FilterOptions, filter_by_job, filter_by_report
from pppl.batch.job import Job
from pppl.batch.rows import InputOptions
from pppl.cli.feedback import Bar, counted, resumable, say
from pppl.cli.shared import File, Model, Restart, Source, Target
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options


def filter(
    file: File = None,
    model: Model = "auto",
    scores: Annotated[Path | None, typer.Option(help="A finished report of this file, to use again.")] = None,
    restart: Restart = False,
    *,
    out: Target,
    rule: FilterOptions,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    cluster: RayOptions,
) -> int:
    """Keep a file's fluent rows, unchanged and in its format."""
    out.check(file)
    run = cluster.scoring(load)
    with (
        Source(file, None, reading).as_file() as path,
        out.as_file() as output,
        resumable(bool(out.file)),
        Bar() as bar,
    ):
        if scores:
            counts = filter_by_report(scores, path, output, reading, rule)
        else:
            scorer = open_scorer(model, load)
            job = Job(scorer, path, output, options, reading, False, restart, run, bar.watch)
            counts = filter_by_job(job, rule)
    dropped = "".join(f"; {count:,} {fate}" for fate, count in counts.items() if fate != "kept")
    say(f"Kept {counts['kept']:,} of {counted(counts.total(), 'row')}{dropped}.")
    if counts["failed"]:
        say("pppl score gives the reason for each row that failed.", "dim")
    return int(counts["failed"] > 0)
