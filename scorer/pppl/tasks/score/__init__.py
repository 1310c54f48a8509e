"""The plainest task: each text's score, which rows are the worst, and which group of them is the best."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, get_args

from pppl.errors import PpplError
from pppl.query import Query
from pppl.score import Score
from pppl.tasks import Task
from pppl.tasks.score.groups import Groups
from pppl.types import Record

# The columns of a table of scores. A field of type `float | None` is a column of floats.
SCORE_COLUMNS: dict[str, Any] = {each.name: (*get_args(each.type), each.type)[0] for each in fields(Score)}
SCORE_COLUMNS["weakest"] = str
_PART = {"prob": float, "logprob": float, "start": int, "end": int}
# For Parquet, whose cells can be lists.
DETAIL_COLUMNS = {"tokens": [{"token": str, **_PART, "unknown": bool}], "words": [{"word": str, **_PART}]}
_INFINITE = {"ppl": math.inf, "logprob": -math.inf, "word_ppl": math.inf}


@dataclass(frozen=True)
class Scoring(Task[str | Query, Score]):
    def work(self, item: str | Query) -> float:
        return self.scorer.work(item)

    def run(self, items: Iterable[str | Query]) -> Iterator[Score]:
        return self.scorer.score_many(items)


def score_values(record: Record, columns: Mapping[str, Any]) -> list[Any]:
    """An empty cell would read as a failure, so what JSON writes as null is infinite again."""
    if record.get("ppl") is None and "error" not in record:
        record = record | {key: value for key, value in _INFINITE.items() if record.get(key, 0) is None}
    if weakest := record.get("weakest"):
        record = record | {"weakest": weakest["text"], "expected": weakest.get("expected")}
    return list(map(record.get, columns))


def notebook_html(score: Score) -> str:
    from pppl.reports.page import heat_map

    return heat_map(score.to_dict())


def unnaturalness(fluency: float | None, ppl: float | None) -> tuple[float, float]:
    """A sort key, highest for the worst text. `ppl` is the text's `unrepeated_ppl`."""
    return -(fluency or 0), ppl or math.inf


def worst(scores: Iterable[Score], count: int) -> list[Score]:
    """The least natural, worst first: by fluency, or by perplexity for a model that has none. Failures are left out."""
    scored = (score for score in scores if not score.error)
    return heapq.nlargest(count, scored, key=lambda score: unnaturalness(score.fluency, score.unrepeated_ppl))


def summarize(scores: Iterable[Score], groups: Iterable[object], pair_by: Iterable[object] | None = None) -> Record:
    """What `--summary` writes. `groups` and `pair_by` have a value for each score, as a table's columns do."""
    found, names = Groups(pair_by is not None), list(groups)
    partners = [""] * len(names) if pair_by is None else list(pair_by)
    records = [score.to_dict(tokens=False) for score in scores]
    if not len(records) == len(names) == len(partners):
        raise PpplError(f"Give a group, and any partner, for each of the {len(records):,} scores.")
    for record, name, partner in zip(records, names, partners, strict=True):
        found.add(record, str(name), str(partner))
    return found.to_dict()
