"""How well a student agrees with its teacher, and how much faster it is."""

import time
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pppl.scorer import Scorer
from pppl.tasks.statistics import spearman
from pppl.training.distill.labels import Labelled, own_logprobs, whole

_TIMED_ROWS = 6000


class Agreement(NamedTuple):
    texts: int
    spearman: float | None
    median_error: float
    """Of a text's perplexity, as a share of the teacher's."""
    tokens_per_second: float
    speed_up: float
    """Over the teacher's exact scoring."""


def measure_agreement(student: Scorer, teacher: Scorer, held_out: Sequence[Labelled]) -> Agreement:
    texts = [each.text for each in held_out]
    student.score(texts[0])  # The first text loads the weights.
    start = time.perf_counter()
    scores = list(student.score_many(map(whole, texts)))
    seconds = time.perf_counter() - start
    estimated = np.array([np.mean(own_logprobs(student, score)) for score in scores])
    taught = np.array([np.mean(each.logprobs) for each in held_out])
    return Agreement(
        len(texts),
        spearman(estimated.tolist(), taught.tolist()),
        float(np.median(np.abs(np.expm1(taught - estimated)))),
        sum(score.length for score in scores) / seconds,
        _estimated_seconds(teacher.using(fast=False), texts) / seconds,
    )


def _estimated_seconds(scorer: Scorer, texts: Sequence[str]) -> float:
    """Times the shortest texts for a few seconds, and scales that by the rows that all of them need."""
    texts = sorted(texts, key=scorer.work)
    rows = list(accumulate(map(scorer.work, texts)))
    timed = max(1, int(np.searchsorted(rows, _TIMED_ROWS)))
    scorer.score("a")
    start = time.perf_counter()
    list(scorer.score_many(map(whole, texts[:timed])))
    return (time.perf_counter() - start) * rows[-1] / rows[timed - 1]
