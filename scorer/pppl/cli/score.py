"""`pppl score`"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Annotated

import typer

from pppl.batch.distributed import RayOptions
from pppl.batch.job import Job
from pppl.batch.rows import InputOptions
from pppl.cli.feedback import Bar, resumable, summarise
from pppl.cli.shared import File, Model, Output, Restart, Source, Texts
from pppl.files import writing
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports import write_report
from pppl.reports.summary import Summary
from pppl.types import Record


def score(
    file: File = None,
    text: Texts = None,
    model: Model = "auto",
    tokens: Annotated[bool, typer.Option(help="Include each token's and word's probability.")] = True,
    restart: Restart = False,
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
    cluster: RayOptions,
) -> int:
    """Say how natural each text is. With -o, the same command resumes an interrupted job."""
    source = Source(file, text, reading)
    out.check(file)
    run = cluster.scoring(load)
    scorer = open_scorer(model, load)
    with Bar() as bar:
        if out.file and not text:
            with source.as_file() as path, resumable():
                job = Job(scorer, path, out.file, options, reading, tokens, restart, run, bar.watch)
                summary = job.write(out.chosen)
        else:
            summary = Summary()
            with source.open() as table, writing(out.path) as stream:
                on_work = bar.watch(source.work(scorer.using(options).work))
                # Someone typing wants each answer at once, not when a batch is full.
                groups = ([row] for row in table.rows) if source.typed else [table.rows]
                records = chain.from_iterable(run(scorer, rows, options, tokens, on_work) for rows in groups)
                records_shown = bar.making_way(summary.counting(records), out.on_terminal)
                write_report(out.chosen, _flushing(records_shown, stream), stream, table.columns)
    return summarise(summary)


def _flushing(records: Iterable[Record], stream: IO[bytes]) -> Iterator[Record]:
    for record in records:
        yield record
        stream.flush()
