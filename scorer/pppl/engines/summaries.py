"""What word scores need of a distribution, so that the distribution itself need not be kept."""

import numpy as np

from pppl.types import Floats, Ints

# Probabilities below this count for nothing, but would be slow subnormal numbers, or make 0 × infinity.
_LEAST_LOGPROB = -70


@np.errstate(divide="ignore")
def summarize(logprobs: Floats, openers: Ints) -> Floats:
    """For each row, its entropy and the log of the probability that `openers` have together, both in nats."""
    is_opener = np.zeros(logprobs.shape[1], logprobs.dtype)
    is_opener[openers] = 1
    sums = np.empty((len(logprobs), 2))
    for index, row in enumerate(logprobs):  # One row stays in the processor's cache, where all would not.
        floored = np.maximum(row, _LEAST_LOGPROB)
        probs = np.exp(floored)
        sums[index] = -(probs * floored).sum(), np.log((probs * is_opener).sum())
    return sums
