"""`pppl rank`"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from pppl.cli.feedback import report_failures, say
from pppl.cli.shared import Model, run_job, sources_of
from pppl.errors import PpplError
from pppl.files import check_output
from pppl.jobs import groups
from pppl.jobs.cluster import RunOptions
from pppl.jobs.job import Job, Results
from pppl.jobs.output import Output
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import Result, Sheet
from pppl.reports.strict_json import Document
from pppl.tables.options import FormatOptions
from pppl.tables.source import Source
from pppl.tables.table import OutputTable
from pppl.tasks import rank as task
from pppl.types import Record

_COLUMNS = {"text": str, "total": float, "logprob": float, "score": float, "repetition": float}


def rank(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="JSON Lines with `id` and `candidates`.")],
    model: Model = "auto",
    fit: Annotated[Path | None, typer.Option(help="Learn the weights from these groups first.")] = None,
    weights: Annotated[Path | None, typer.Option(help="Use weights that were saved.")] = None,
    save_weights: Annotated[Path | None, typer.Option(help="Save the weights that --fit learns.")] = None,
    *,
    out: Output,
    options: Options,
    reading: FormatOptions,
    load: LoadOptions,
    running: RunOptions,
) -> int:
    """Order each group's candidates, and report word error rates where there are references."""
    if (fit and weights) or (save_weights and not fit):
        raise PpplError("Give either --weights, or --fit with an optional --save-weights.")
    out.check(fit, weights, save_weights)
    if save_weights:
        check_output(save_weights, *files, fit, option="save_weights")
    sources, read = sources_of(files, None, out, reading), partial(groups.read_groups, reading.encoding)
    chosen = groups.load_weights(weights) if weights else task.Weights()
    scorer = open_scorer(model, running.loading(load)).using(options)
    if fit:
        with read(Source(fit)) as opened:
            entries = list(opened.entries)
        if problem := next((entry.error for entry in entries if entry.error), None):
            raise PpplError(f"Cannot fit to {fit}. {problem}")
        chosen = task.fit_weights(task.rank(scorer, [entry.item for entry in entries]))
        say(f"Fitted weights: prior {chosen.prior:.4g}, logprob {chosen.logprob:.4g}, length {chosen.length:.4g}")
    if save_weights:
        groups.save_weights(chosen, save_weights)

    job = Job(task.Ranking((scorer,), chosen), read, partial(_write, chosen), vars(reading), _record, "groups")
    outcome = run_job(job, sources, out, running, load)
    rates = task.ErrorRates()
    for totals in outcome.totals:
        rates.counts += totals["errors"]
    if (found := rates.to_dict())["wer_before"] is not None:
        say("Word error rate: {wer_before:.2%} before, {wer_after:.2%} after, {wer_best:.2%} at best".format(**found))
    return report_failures(outcome.summary)


def _record(ranked: task.Ranked) -> Record:
    (rates := task.ErrorRates()).add(ranked)
    return ranked.to_dict() | {"errors": rates.counts.tolist()}


def _write(weights: task.Weights, results: Results, stream: IO[bytes]) -> Record:
    rates = task.ErrorRates()

    def records() -> Iterator[Record]:
        for _, record in results:
            rates.counts += record.pop("errors", 0)
            yield {"id": None, "candidates": []} | record

    Result(
        Document("groups", records(), lambda: {**rates.to_dict(), "weights": vars(weights)}),
        lambda: OutputTable.of({"id": str, "rank": int, **_COLUMNS, "error": str}, _flat(records())),
        lambda: map(_sheet, records()),
    ).write(results.format, stream, f"pppl rank: {results.name}")
    return {"errors": rates.counts.tolist()}


def _flat(records: Iterable[Record]) -> Iterator[list[Any]]:
    """A line that could not be read keeps its place, as one row."""
    for record in records:
        for place, each in enumerate(record["candidates"] or [record], 1):
            yield [record["id"], place if "text" in each else None, *map(each.get, [*_COLUMNS, "error"])]


def _sheet(record: Record) -> Sheet:
    rows = [[place, *map(each.get, _COLUMNS)] for place, each in enumerate(record["candidates"], 1)]
    error = next((each["error"] for each in [record, *record["candidates"]] if "error" in each), "")
    return Sheet(["rank", *_COLUMNS], rows, "" if record["id"] is None else str(record["id"]), error)
