"""How frequent a token is in its language, from wordfreq's lists."""

import math
from collections import defaultdict
from functools import cache

from pppl.text.language import Language

_RARE = -14.0  # Just under the rarest listed word. The pieces of a word, and [UNK], get it too.
_MARK = -5.0


@cache
def _log_frequencies(language: Language) -> dict[str, float]:
    import wordfreq

    frequencies: dict[str, float] = wordfreq.get_frequency_dict(language, "small")
    if language == "zh":  # Its tokens are characters.
        counts: dict[str, float] = defaultdict(float)
        for word, frequency in frequencies.items():
            for character in word:
                counts[character] += frequency
        total = sum(counts.values())
        frequencies = {character: count / total for character, count in counts.items()}
    return {token: math.log(frequency) for token, frequency in frequencies.items()}


def log_frequency(token: str, language: Language) -> float:
    return _log_frequencies(language).get(token, _RARE) if any(map(str.isalnum, token)) else _MARK
