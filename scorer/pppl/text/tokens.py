"""Tokens with their places in the text, and the words that they form."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from pppl.distribution import Vocabulary
from pppl.text.characters import HAN, PUNCTUATION
from pppl.types import Ints, Span


def segment_chinese(text: str) -> list[str]:
    """Words, marks and spaces, which join to `text` again."""
    import rjieba  # Loads its dictionary, which most runs never need.

    words: list[str] = rjieba.cut(text)
    return words


@dataclass(frozen=True)
class Tokens:
    text: str
    ids: Sequence[int]
    labels: Sequence[str]
    spans: Sequence[Span]
    pretokens: Sequence[int | None] | None
    """Which of the tokenizer's own words each token belongs to; None if each token is a word."""
    segmented: bool = False

    def followed_by(self, other: "Tokens") -> "Tokens":
        shift = len(self.text)
        pretokens = None if self.pretokens is None else [*self.pretokens, *(other.pretokens or other.ids)]
        spans = [*self.spans, *((start + shift, end + shift) for start, end in other.spans)]
        ids, labels = [*self.ids, *other.ids], [*self.labels, *other.labels]
        return Tokens(self.text + other.text, ids, labels, spans, pretokens, self.segmented)

    def is_word_piece(self, index: int) -> bool:
        """Whether the token has a letter or a digit."""
        return any(map(str.isalnum, self.text[slice(*self.spans[index])]))

    @cached_property
    def words(self) -> list[range]:
        """The tokens of each word. Words are cut only between tokens, so those that one spans merge."""
        cuts = [i for i in range(1, len(self.ids)) if self._starts_word(i)]
        return [range(*pair) for pair in pairwise([0, *cuts, len(self.ids)])] if self.ids else []

    @cached_property
    def _chinese_cuts(self) -> set[int]:
        return set(accumulate(map(len, segment_chinese(self.text))))

    def _starts_word(self, index: int) -> bool:
        (previous_start, previous_end), (start, end) = self.spans[index - 1], self.spans[index]
        if self.pretokens is None and not self.segmented:
            return True
        if start < previous_end:
            return False  # Pieces of one character.
        if previous_start == previous_end:
            return start == len(self.text)  # A bare word-start marker belongs to what follows.
        left, right = self.text[previous_end - 1], self.text[start : start + 1]
        if left.isspace():
            return False  # A character model's space belongs to the word that follows.
        if start == end or any(map(str.isspace, self.text[previous_end : start + 1])):
            return True
        if self.segmented or self.pretokens is None:
            return False
        if PUNCTUATION.match(left) or PUNCTUATION.match(right):
            return True
        if HAN.match(left) or HAN.match(right):
            return start in self._chinese_cuts
        return self.pretokens[index] != self.pretokens[index - 1]


class Frame(NamedTuple):
    """The control tokens that a model expects around a text, such as [CLS] and [SEP]."""

    before: Sequence[int]
    after: Sequence[int]

    @property
    def length(self) -> int:
        return len(self.before) + len(self.after)

    def around(self, ids: Sequence[int]) -> Ints:
        return np.array([*self.before, *ids, *self.after], np.int64)


class Tokenizer(Protocol):
    unknown_id: int | None
    scores_spaces: bool
    """Whether a space is a token, rather than part of the next one."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    def encode(self, text: str, *, segmented: bool = False) -> Tokens: ...

    def unknown_logprob(self, hidden: str) -> float:
        """What an unknown token costs, besides its own probability, for the text that it hides."""

    def decode(self, ids: Sequence[int]) -> str: ...
