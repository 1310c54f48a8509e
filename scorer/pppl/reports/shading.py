"""How people are shown a score: text cut into stretches shaded by surprise, and rounded numbers."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pppl.reports.summary import is_repetitive, logprob_of
from pppl.score import REPEATS_ITSELF
from pppl.types import Record

# Surprise in nats at which each darker shade begins: probabilities of 37%, 5%, 0.2% and 0.01%.
SHADES = (1.0, 3.0, 6.0, 9.0)


class Stretch(NamedTuple):
    text: str
    logprob: float | None = None
    """None between tokens."""
    unknown: bool = False

    @property
    def shade(self) -> int:
        return bisect_right(SHADES, -(self.logprob or 0.0))


def stretches(record: Record) -> Iterator[Stretch]:
    """The whole text. Tokens that share a character are shown as one."""
    text, at = record["text"], 0
    merged: list[tuple[int, int, float, bool]] = []
    for token in record.get("tokens", ()):
        start, end, unknown = token["start"], token["end"], token.get("unknown", False)
        logprob = logprob_of(token)
        if merged and start < merged[-1][1]:
            start, _, before, was_unknown = merged.pop()
            logprob, unknown = logprob + before, unknown or was_unknown
        merged.append((start, end, logprob, unknown))
    for start, end, logprob, unknown in merged:
        if start > at:
            yield Stretch(text[at:start])
        yield Stretch(text[start:end] or ("∎" if end == len(text) else ""), logprob, unknown)
        at = end
    if at < len(text):
        yield Stretch(text[at:])


def least_likely(parts: Sequence[Stretch]) -> Stretch | None:
    """The token to point at, since several may share the darkest shade. An unshaded one is not worth it."""
    return min((part for part in parts if part.shade), key=lambda part: part.logprob or 0.0, default=None)


def rounded(value: float | None) -> str:
    if value is None or math.isinf(value):
        return "-inf" if value and value < 0 else "inf"
    return f"{value:.2e}" if abs(value) >= 1e7 else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2f}"


def notes(record: Record) -> list[str]:
    found = [f"{record['repetition']:.0%} repetition"] if is_repetitive(record) else []
    found += [record["flaw"]] if record.get("flaw") not in (None, REPEATS_ITSELF) else []
    return found + ([f"{record['unknown']} unknown"] if record["unknown"] else [])
