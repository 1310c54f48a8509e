"""`pppl rank`"""

from pathlib import Path
from typing import Annotated

import typer

from pppl.batch import task_files
from pppl.batch.rows import Encoding
from pppl.cli.feedback import Bar, report_failures, say
from pppl.cli.shared import Model, Output, Target
from pppl.errors import PpplError
from pppl.loading import open_scorer
from pppl.options import LoadOptions, Options
from pppl.reports.sheets import Result, Sheet
from pppl.reports.summary import Tally
from pppl.tasks import rank as task
from pppl.types import Record

_COLUMNS = ["text", "total", "logprob", "score", "repetition"]


def rank(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines with `id` and `candidates`.")],
    model: Model = "auto",
    fit: Annotated[Path | None, typer.Option(help="Learn the weights from these groups first.")] = None,
    weights: Annotated[Path | None, typer.Option(help="Use weights that were saved.")] = None,
    save_weights: Annotated[Path | None, typer.Option(help="Save the weights that --fit learns.")] = None,
    *,
    out: Output,
    options: Options,
    reading: Encoding,
    load: LoadOptions,
) -> int:
    """Order each group's candidates, and report word error rates where there are references."""
    if (fit and weights) or (save_weights and not fit):
        raise PpplError("Give either --weights, or --fit with an optional --save-weights.")
    out.check(file, fit, weights, save_weights)
    Target(output=save_weights).check(file, fit)
    chosen = task_files.load_weights(weights) if weights else task.Weights()
    entries = list(task_files.read_groups(file, reading.encoding))
    if all(isinstance(entry, str) for entry in entries):
        example = '{"id": 1, "candidates": ["a text", "another"]}'
        raise PpplError(" ".join([f"{file} has no groups: each line must be like {example}.", *map(str, entries[:1])]))
    examples = list(task_files.read_groups(fit, reading.encoding)) if fit else []
    if problem := next((entry for entry in examples if isinstance(entry, str)), None):
        raise PpplError(f"Cannot fit to {fit}. {problem}")
    groups, tuning = ([entry for entry in some if isinstance(entry, task.Group)] for some in (entries, examples))
    scorer, tally, rates = open_scorer(model, load).using(options), Tally(), task.ErrorRates()

    with Bar() as bar:
        scorer = scorer.watched(bar.watch(map(task.Ranking((scorer,)).work, tuning + groups)))
        if fit:
            chosen = task.fit_weights(task.rank(scorer, tuning))
            say(f"Fitted weights: prior {chosen.prior:.4g}, logprob {chosen.logprob:.4g}, length {chosen.length:.4g}")
        if save_weights:
            task_files.save_weights(chosen, save_weights)
        ranking = task.rank(scorer, groups, chosen)
        records: list[Record] = []
        for entry in entries:
            if isinstance(entry, str):
                tally.count(entry)
                records.append({"id": None, "candidates": [], "error": entry})
            else:
                rates.add(ranked := next(ranking))
                tally.count(ranked.error and f"Group {entry.id}: {ranked.error}")
                records.append(ranked.to_dict())

    document = {"groups": records, **rates.to_dict(), "weights": vars(chosen)}
    out.write(
        Result(
            records if out.chosen == "jsonl" else document,
            lambda: _flat(records),
            lambda: map(_sheet, records),
        )
    )
    if document["wer_before"] is not None:
        say(
            "Word error rate: {wer_before:.2%} before, {wer_after:.2%} after, {wer_best:.2%} at best".format(**document)
        )
    return report_failures(tally)


def _flat(records: list[Record]) -> Sheet:
    """A line that could not be read keeps its place, as one row."""
    rows = [
        [record["id"], place if "text" in each else None, *map(each.get, [*_COLUMNS, "error"])]
        for record in records
        for place, each in enumerate(record["candidates"] or [record], 1)
    ]
    return Sheet(["id", "rank", *_COLUMNS, "error"], rows)


def _sheet(record: Record) -> Sheet:
    rows = [[place, *map(each.get, _COLUMNS)] for place, each in enumerate(record["candidates"], 1)]
    error = next((each["error"] for each in [record, *record["candidates"]] if "error" in each), "")
    return Sheet(["rank", *_COLUMNS], rows, "" if record["id"] is None else str(record["id"]), error)
