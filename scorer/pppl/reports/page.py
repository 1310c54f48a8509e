"""One self-contained page. It shows a bounded number of texts, so it opens quickly whatever the input's size."""

import base64
import hashlib
import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jinja2
import numpy as np

from pppl.reports import shading
from pppl.reports.summary import Summary, is_repetitive, ppl_of
from pppl.score import ACCEPTABLE
from pppl.types import Record

_BINS_PER_DECADE = 6
_MOST_DECADES = 8


class Bar(NamedTuple):
    texts: int
    low: float
    high: float
    tick: str
    """The axis' label under the bar, if it begins a decade."""


class Histogram:
    def __init__(self) -> None:
        self._bins: Counter[int] = Counter()

    def add(self, ppl: float) -> None:
        self._bins[int(_BINS_PER_DECADE * min(_MOST_DECADES, math.log10(ppl)))] += 1

    def bars(self) -> list[Bar]:
        """Outliers share one last bar, so that they do not squeeze the others into a corner."""
        bins = sorted(self._bins)
        totals = np.cumsum([self._bins[index] for index in bins])
        lower, upper = (bins[at] for at in np.searchsorted(totals, [totals[-1] / 4, totals[-1] * 3 / 4]))
        fence = upper + 3 * max(upper - lower, _BINS_PER_DECADE // 2)
        decades = min(_MOST_DECADES, max(index for index in bins if index <= fence) // _BINS_PER_DECADE + 1)
        end = decades * _BINS_PER_DECADE
        bars = [Bar(self._bins[index], _edge(index), _edge(index + 1), _tick(index)) for index in range(end)]
        if beyond := sum(texts for index, texts in self._bins.items() if index >= end):
            bars.append(Bar(beyond, _edge(end), math.inf, f"{_tick(end)}+"))
        return bars


def _edge(index: int) -> float:
    return float(10 ** (index / _BINS_PER_DECADE))


def _tick(index: int) -> str:
    decade, within = divmod(index, _BINS_PER_DECADE)
    return "" if within else f"{10 ** (decade % 3)}{['', 'k', 'M'][decade // 3]}"


_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|key)$)|[a-z](Id|ID)$|编号|序号")


def id_column(columns: Iterable[str]) -> str | None:
    """One that is named as an id, or else the first."""
    return min(columns, key=lambda name: (name.lower() != "id", not _ID_NAME.search(name)), default=None)


_EXTREMES = 25
_FIRST_ROWS = 500
_LONGEST_SHOWN = 600

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pppl.reports"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.globals["acceptable"] = ACCEPTABLE
_SCRIPT = TEMPLATES.get_template("sorting.js").render()
# The page allows this script alone, by its digest.
TEMPLATES.globals.update(
    script=_SCRIPT, script_digest=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
)
TEMPLATES.filters.update(
    stretches=shading.stretches,
    expectation=shading.expectation,
    rounded=shading.rounded,
    notes=shading.notes,
    exp=math.exp,
    ppl=ppl_of,
)


def _shown(record: Record, number: int) -> Record:
    fields: Mapping[str, Any] = record.get("fields") or {}
    shown = {"line": number} | record | {"number": number, "fields": None}
    if (name := id_column(fields)) is not None:
        shown |= {"id_column": name, "id": "" if fields[name] is None else str(fields[name])[:_LONGEST_SHOWN]}
    return shortened(shown, _LONGEST_SHOWN)


def shortened(record: Record, characters: int) -> Record:
    if len(text := record["text"]) <= characters:
        return record
    tokens = [token for token in record.get("tokens", ()) if token["end"] <= characters]
    weakest = record.get("weakest")
    shown = {"weakest": weakest if weakest and weakest["end"] <= characters else None}
    return record | shown | {"text": text[:characters] + "…", "tokens": tokens, "words": None, "sentences": None}


@dataclass
class _Extremes:
    """The records with the highest keys."""

    heap: list[tuple[float, int, Record]] = field(default_factory=list)

    def offer(self, key: float, number: int, record: Record) -> None:
        if len(self.heap) < _EXTREMES:
            heapq.heappush(self.heap, (key, -number, _shown(record, number)))
        elif key > self.heap[0][0]:
            heapq.heapreplace(self.heap, (key, -number, _shown(record, number)))

    @property
    def records(self) -> list[Record]:
        return [record for *_, record in sorted(self.heap, reverse=True)]


class _Section:
    """One model's texts."""

    def __init__(self) -> None:
        self.histogram = Histogram()
        self.repetitive = 0
        self._texts = 0
        self._best, self._worst = _Extremes(), _Extremes()

    def add(self, number: int, record: Record) -> None:
        self._texts += 1
        self.histogram.add(ppl_of(record))
        naturalness = -ppl_of(record) if record.get("fluency") is None else record["fluency"]
        self._worst.offer(-naturalness, number, record)
        if is_repetitive(record):
            self.repetitive += 1
        else:
            self._best.offer(naturalness, number, record)

    def extremes(self) -> tuple[list[Record], list[Record]]:
        """The worst and the best. Each is a third of the texts, or one of two, and no text is in both."""
        worst = self._worst.records[: 1 if self._texts == 2 else self._texts // 3]
        taken = {record["number"] for record in worst}
        return worst, [record for record in self._best.records if record["number"] not in taken][: len(worst)]


def score_page(records: Iterable[Record]) -> tuple[str, Record]:
    summary = Summary()
    sections: dict[str, _Section] = defaultdict(_Section)
    first: list[Record] = []
    failures: list[Record] = []
    for number, record in enumerate(summary.counting(records), 1):
        if number <= _FIRST_ROWS:
            first.append(_shown(record, number))
        if "error" not in record:
            sections[record["model"]].add(number, record)
        elif len(failures) < _EXTREMES:
            failures.append(_shown(record, number))
    return "report.html", {"summary": summary, "sections": sections, "first": first, "failures": failures}


def rendered(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(values)


_LONGEST_IN_NOTEBOOK = 10_000


def heat_map(record: Record) -> str:
    return rendered("notebook.html", record=shortened(record, _LONGEST_IN_NOTEBOOK))
