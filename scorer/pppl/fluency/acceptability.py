"""What tells a sentence that people accept from one that they do not, given its tokens' log-probabilities.

A rare word is no fault, so a token's *misfit* is only the part of its surprisal beyond half that of its frequency.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from pppl.text.language import Language

_RARITY_ALLOWANCE = 0.5
_LEAST_LOGPROB = -20.0  # One unknown character must not outweigh a whole sentence.
_SHORT_SENTENCE = {"en": 10, "zh": 14}  # In tokens. A longer sentence's sums are scaled down to this length.
COMMON = -7.0
"""The log-frequency of words such as `the` and `的`, which carry the grammar."""


def acceptability_features(
    logprobs: Sequence[float], log_frequencies: Sequence[float], language: Language
) -> dict[str, float]:
    logprobs = [max(logprob, _LEAST_LOGPROB) for logprob in logprobs]
    misfits = [max(0, _RARITY_ALLOWANCE * f - logprob) for logprob, f in zip(logprobs, log_frequencies, strict=True)]
    of_common = [misfit for misfit, f in zip(misfits, log_frequencies, strict=True) if f > COMMON]
    length = max(1, len(logprobs))
    share = min(1, _SHORT_SENTENCE[language] / length)
    return {
        "misfit": math.log1p(share * sum(misfits)),
        "misfit of common words": math.log1p(share * sum(of_common)),
        "misfit of neighbours": math.log1p(share * sum(first * second for first, second in pairwise(misfits))),
        "misfit for each token": min(5, sum(misfits) / length),
        "surprisal for each token": min(8, -sum(logprobs) / length),
        "length": math.log(share * length),
    }
