"""`pppl pairs`"""

from pathlib import Path
from typing import Annotated

import typer

from pppl.batch.rows import InputOptions
from pppl.batch.task_files import read_pairs
from pppl.cli.feedback import Bar, report_failures
from pppl.cli.shared import Model, Output, Source
from pppl.errors import PpplError
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import Result, Share, Sheet
from pppl.reports.summary import Tally
from pppl.tasks import pairs as task


def pairs(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="BLiMP, SLING, or a table of good and bad.")],
    model: Model = "auto",
    group_by: Annotated[str | None, typer.Option(help="By default `linguistics_term` or `phenomenon`.")] = None,
    *,
    out: Output,
    options: Options,
    reading: InputOptions,
    load: LoadOptions,
) -> int:
    """Measure how often the good sentence of a minimal pair beats the bad one."""
    out.check(*files)
    entries: list[task.Pair | str] = []
    for file in files:
        with Source(file, None, reading).as_file() as path:
            entries += read_pairs(path, reading, group_by)
    listed = [entry for entry in entries if isinstance(entry, task.Pair)]
    if not listed:
        raise PpplError(str(entries[0]) if entries else "The input has no pairs.")
    scorer, tally = open_scorer(model, load).using(options), Tally()
    with Bar() as bar:
        results = task.pairs(scorer.watched(bar.watch(map(task.Pairing((scorer,)).work, listed))), listed)
    for entry in entries:
        if isinstance(entry, str):
            tally.count(entry)
    for index, pair in enumerate(listed):
        tally.count((error := results.errors.get(index)) and f"{pair.good[:40]!r} against {pair.bad[:40]!r}: {error}")

    document = results.to_dict()
    document["failed"] = tally.failed
    rows = [
        [name, each["pairs"], *map(Share, [each["accuracy"], *each["interval"]])]
        for name, each in [
            *document["groups"].items(),
            *((f"all, by {m}", each) for m, each in document["models"].items()),
            *[("all", document)] * (len(document["models"]) > 1),
        ]
    ]
    sheet = Sheet(["group", "pairs", "accuracy", "95% from", "to"], rows, note="Ties count as wrong.")
    out.write(Result(document, lambda: sheet, lambda: [sheet]))
    return report_failures(tally)
