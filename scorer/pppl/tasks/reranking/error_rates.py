"""Word error rates before and after reranking."""

import math

import numpy as np

from pppl.tasks.error_rate import words
from pppl.tasks.reranking.groups import Candidate
from pppl.tasks.statistics import Z_95
from pppl.types import Record

_FEWEST_FOR_AN_INTERVAL = 20  # It rests on a normal approximation.


class ErrorRates:
    """Over the groups that have a reference."""

    def __init__(self) -> None:
        self.sums = np.zeros((5, 5))
        """Of the products of each group's 1, words, and errors before, after and at best. Those of parts add up."""

    def add(self, record: Record) -> None:
        if "reference" in record and (candidates := record["candidates"]):
            before = min(candidates, key=lambda each: (-Candidate.of(each).standing, each["index"]))
            errors = before["errors"], candidates[0]["errors"], min(each["errors"] for each in candidates)
            counts = [1, len(words(record["reference"])), *errors]
            self.sums += np.outer(counts, counts)

    @property
    def groups(self) -> int:
        return int(self.sums[0, 0])

    def to_dict(self) -> Record:
        groups, length, before, after, best = self.sums[0].tolist()
        rates = [errors / length if length else None for errors in (before, after, best)]
        cut, interval = 1 - after / before if before else None, None
        if cut is not None and groups >= _FEWEST_FOR_AN_INTERVAL:
            # The usual standard error of a ratio, with each group as one independent observation.
            residual = np.array([0, 0, after / before, -1, 0])
            margin = Z_95 * math.sqrt(max(0, residual @ self.sums @ residual) * groups / (groups - 1)) / before
            interval = [cut - margin, min(1.0, cut + margin)]
        names = "wer_before", "wer_after", "wer_best", "wer_cut", "wer_cut_interval"
        return dict(zip(names, [*rates, cut, interval], strict=True))
