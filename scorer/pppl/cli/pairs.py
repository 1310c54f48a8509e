"""`pppl pairs`"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Annotated

import typer

from pppl.cli.feedback import report_failures
from pppl.cli.shared import Model, run_job, sources_of
from pppl.io.table import OutputTable
from pppl.jobs.cluster import RunOptions
from pppl.jobs.job import Job, Results
from pppl.jobs.output import Output
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import Result, Share, Sheet
from pppl.score import writable
from pppl.tasks.pairs import Pairing, PairOptions, PairOutcome, read_pairs, tally_pairs
from pppl.types import Record

_COLUMNS = {"group": str, "pairs": int, "accuracy": float, "95% from": float, "to": float}
_FAILURES_SHOWN = 25


def pairs(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="BLiMP, SLING, or a table of good and bad.")],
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
    task = Pairing((open_scorer(model, running.loading(load)).using(options),))
    job = Job(task, partial(read_pairs, reading), _write, [reading], items="pairs")
    return report_failures(run_job(job, sources, out, running, load).summary)


def _write(results: Results, stream: IO[bytes]) -> None:
    failed = 0
    failures: list[list[object]] = []

    def outcomes() -> Iterator[PairOutcome]:
        nonlocal failed
        for place, entry, record in results.placed():
            if record.get("error"):
                failed += 1
                if failed <= _FAILURES_SHOWN:
                    texts = [writable(text[:200]) for text in entry.item[:2]] if entry.item else [None, None]
                    failures.append([*place, *texts, record["error"]])
            else:
                yield PairOutcome(entry.item, record["right"], record["model"], None)

    document: Record = tally_pairs(outcomes()).to_dict() | {"failed": failed}
    rows = [
        [name, each["pairs"], *map(Share, [each["accuracy"], *each["interval"]])]
        for name, each in [
            *document["groups"].items(),
            *((f"all, by {m}", each) for m, each in document["models"].items()),
            *[("all", document)] * (len(document["models"]) > 1),
        ]
    ]
    left_out = f" Left out, since they could not be scored: {failed:,} of {document['pairs'] + failed:,} pairs."
    sheets = [Sheet(list(_COLUMNS), rows, note="Ties count as wrong." + left_out * bool(failed))]
    if failed:
        title = "Not scored" + f": the first {len(failures)}" * (failed > len(failures))
        sheets.append(Sheet([*results.place_columns, "good", "bad", "error"], failures, title))
    result = Result(document, lambda: OutputTable.of(_COLUMNS, rows), lambda: sheets)
    result.write(results.format, stream, f"pppl pairs: {results.name}")
