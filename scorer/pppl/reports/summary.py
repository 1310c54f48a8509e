"""Totals for each model. They add up, and models are never pooled."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pppl.errors import PpplError
from pppl.score import REPETITIVE, perplexity
from pppl.types import Record


def ppl_of(record: Record) -> float:
    """Of a record without an error, where null means infinite."""
    return float(record["ppl"] or math.inf)


def is_repetitive(record: Record) -> bool:
    return bool(record["repetition"] >= REPETITIVE)


@dataclass
class Totals:
    signature: str
    texts: int = 0
    tokens: int = 0
    unknown: int = 0
    logprob: float = 0.0

    @property
    def ppl(self) -> float:
        """The corpus perplexity, which pools tokens. It is not the mean of the texts' perplexities."""
        return perplexity(self.logprob, self.tokens)


class Tally:
    rows = 0
    failed = 0
    first_error: str | None = None

    def count(self, error: str | None, line: int | None = None) -> None:
        self.rows += 1
        if error:
            self.failed += 1
            self.first_error = self.first_error or (
                f"Line {line}: {error}" if line and not error.startswith("Line ") else error
            )


class Summary(Tally):
    def __init__(self) -> None:
        self.models: dict[str, Totals] = {}
        self.mark_resumed()

    def mark_resumed(self) -> None:
        """What has been added so far was an earlier run's work, so it does not count towards speed."""
        self.resumed = self.rows
        self._earlier_tokens = self._tokens()
        self._started = time.perf_counter()

    def _tokens(self) -> int:
        return sum(totals.tokens for totals in self.models.values())

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def tokens_per_second(self) -> float:
        return (self._tokens() - self._earlier_tokens) / self.seconds

    def add(self, record: Record) -> None:
        self.count(record.get("error"), record.get("line"))
        if "error" in record:
            return
        if (totals := self.models.get(record["model"])) is None:
            totals = self.models[record["model"]] = Totals(record["signature"])
        if record["signature"] != totals.signature:
            raise PpplError(f"Scores of {record['signature']} cannot join those of {totals.signature}.")
        totals.texts += 1
        totals.tokens += record["length"]
        totals.unknown += record["unknown"]
        totals.logprob += -math.inf if record["logprob"] is None else record["logprob"]

    def counting(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self.add(record)
            yield record
