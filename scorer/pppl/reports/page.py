"""One self-contained page. It shows a bounded number of texts, so it opens quickly for any file."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import IO, Any

import jinja2

from pppl.reports import Columns, shading
from pppl.reports.summary import Summary, is_repetitive, ppl_of
from pppl.types import Record

_EXTREMES = 25
_FIRST_ROWS = 500
_LONGEST_SHOWN = 600
_BINS_PER_DECADE = 6
_LAST_BIN = 8 * _BINS_PER_DECADE

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pppl.reports"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters.update(
    stretches=shading.stretches, rounded=shading.rounded, notes=shading.notes, exp=math.exp, ppl=ppl_of
)


def _shown(record: Record, number: int) -> Record:
    text = record["text"]
    if len(text) > _LONGEST_SHOWN:
        tokens = [token for token in record.get("tokens", ()) if token["end"] <= _LONGEST_SHOWN]
        record = record | {"text": text[:_LONGEST_SHOWN] + "…", "tokens": tokens, "words": None}
    return {"line": number} | record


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


@dataclass
class _Section:
    bins: Counter[int] = field(default_factory=Counter)
    best: _Extremes = field(default_factory=_Extremes)
    worst: _Extremes = field(default_factory=_Extremes)
    repetitive: int = 0

    def add(self, number: int, record: Record) -> None:
        ppl = ppl_of(record)
        self.bins[int(min(_LAST_BIN, _BINS_PER_DECADE * math.log10(ppl)))] += 1
        self.worst.offer(ppl, number, record)
        if is_repetitive(record):
            self.repetitive += 1
        else:
            self.best.offer(-ppl, number, record)

    @property
    def bars(self) -> list[dict[str, Any]]:
        last = (max(self.bins) // _BINS_PER_DECADE + 1) * _BINS_PER_DECADE
        return [
            {
                "count": self.bins[index],
                "height": self.bins[index] / max(self.bins.values()),
                "low": 10 ** (index / _BINS_PER_DECADE),
                "high": math.inf if index == _LAST_BIN else 10 ** ((index + 1) / _BINS_PER_DECADE),
                "tick": index % _BINS_PER_DECADE == 0,
            }
            for index in range(last)
        ]


def write_html(records: Iterable[Record], stream: IO[bytes], columns: Columns = None) -> None:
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
    page = TEMPLATES.get_template("report.html")
    stream.write(page.render(summary=summary, sections=sections, first=first, failures=failures).encode())
