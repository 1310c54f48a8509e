"""Which texts the teacher labels."""

import random
import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain

from pppl.training.distill.corruption import corrupt

_LONGEST_TEXT = 800
_EXCERPT_CHARACTERS = 300
_CORRUPTED_SHARES = (0.25, 1.0)
"""For each round through the corpus. A small corpus is gone through twice."""


def sample_corpus(texts: Iterable[str], most: int, seed: int) -> list[str]:
    """At most `most` texts, drawn evenly from a corpus of any size. A long text counts as several excerpts."""
    rng, kept = random.Random(seed), list[str]()
    for count, text in enumerate(chain.from_iterable(map(_excerpts, texts))):
        if count < most:
            kept.append(text)
        elif (slot := rng.randrange(count + 1)) < most:
            kept[slot] = text
    return kept


def _excerpts(text: str) -> Iterator[str]:
    if len(text) <= _LONGEST_TEXT:
        yield text
        return
    # textwrap takes quadratic time on a run with no spaces, such as Chinese, so it gets a bounded part at a time.
    step = 100 * _EXCERPT_CHARACTERS
    for start in range(0, len(text), step):
        yield from textwrap.wrap(text[start : start + step], _EXCERPT_CHARACTERS)


def training_texts(corpus: list[str], seed: int) -> Iterator[str]:
    """The corpus in random order, with some texts corrupted. A longer sample begins with the shorter one."""
    rng = random.Random(seed)
    distinct = list(dict.fromkeys(corpus))
    for share in _CORRUPTED_SHARES:
        for text in rng.sample(distinct, len(distinct)):
            yield corrupt(text, distinct, rng) if rng.random() < share else text
