"""A sentence's fluency is the lower of two probabilities: that it is prose, and that people accept its wording.

A small head reads both from the hidden states of one unmasked pass. `training/fluency.py` fits it.
"""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pppl.engines.base import EngineOutput, Readout
from pppl.errors import TextError
from pppl.score import EMPTY, NOT_PROSE, OTHER_LANGUAGE, REPEATS_ITSELF
from pppl.text.characters import UNIT
from pppl.text.language import Language, language_of
from pppl.text.repeats import original_share

HEADS = Path(__file__).with_name("heads")
_MOSTLY_COPIES = 2 / 3


class Rating(NamedTuple):
    """A text's fluency, without its perplexity."""

    text: str
    fluency: float | None
    """None with an error."""
    flaw: str | None = None
    """What is wrong, where that is more than its wording."""
    model: str | None = None
    """The one that read most of it."""
    error: str | None = None


class Head(NamedTuple):
    id: str
    readout: Readout
    """Gives two probabilities for a pass: of being prose, and of being acceptable."""
    language: Language | None
    """None for one that pppl cannot tell from others, in which case the head reads every text."""

    def rules_out(self, sentence: str) -> str | None:
        """The flaw that shows without running the model."""
        if not any(map(str.isalpha, sentence)):
            return NOT_PROSE
        try:
            return OTHER_LANGUAGE if self.language and language_of(sentence) != self.language else None
        except TextError:
            return OTHER_LANGUAGE

    def rate(self, sentence: str, model: str, outputs: Sequence[EngineOutput]) -> Rating:
        """A sentence has no outputs if it was ruled out, and several if it is longer than the model's window."""
        if not outputs:
            return Rating(sentence, 0.0, self.rules_out(sentence) or NOT_PROSE, model)
        prose, acceptable = np.array([output.readout for output in outputs]).mean(0).tolist()
        return Rating(sentence, min(prose, acceptable), NOT_PROSE if prose < min(0.5, acceptable) else None, model)


def combined(text: str, parts: Sequence[Rating]) -> Rating:
    """The mean over words, with the flaw that most of them share. People say a thing twice, so only more cost."""
    if not parts:
        return Rating(text, 0.0, EMPTY)
    flaws, models, total = Counter[str | None](), Counter[str | None](), 0.0
    for part in parts:
        size = len(UNIT.findall(part.text))
        total += size * (part.fluency or 0)
        flaws[part.flaw] += size
        models[part.model] += size if part.model else 0
    share = original_share(text)
    unrepeated = share / (1 - share) if share < 0.5 else 1
    flaw = flaws.most_common(1)[0][0]
    if unrepeated < _MOSTLY_COPIES and flaw != OTHER_LANGUAGE:
        flaw = REPEATS_ITSELF
    return Rating(text, total / flaws.total() * unrepeated, flaw, models.most_common(1)[0][0])


def sampled(sentences: Sequence[str], tokens: int) -> list[str]:
    """Evenly spaced sentences that have about this many words, Chinese characters and marks."""
    total = sum(len(UNIT.findall(sentence)) for sentence in sentences)
    count = min(len(sentences), math.ceil(len(sentences) * tokens / total))
    return [sentences[int((index + 0.5) * len(sentences) / count)] for index in range(count)]
