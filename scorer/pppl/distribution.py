"""What a model expects at one position of a text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pppl.errors import PpplError
from pppl.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What a model can predict, by token id."""

    labels: Sequence[str]
    control: Sequence[int]
    """Ids that are not text, such as [MASK]."""
    words: Mapping[str, int]
    """The tokens that can stand as a word, without any space before them."""
    encode_word: Callable[[str], Sequence[int]]
    openers: Sequence[int] | None = None
    """The tokens that begin a word, and so show that the one before has ended. None if each token is a whole word."""

    @cached_property
    def _ids_by_label(self) -> dict[str, list[int]]:
        """Fragments of a character's bytes all have the label U+FFFD."""
        ids: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels):
            ids.setdefault(label, []).append(index)
        return ids

    @cached_property
    def _control_ids(self) -> Ints:
        return np.array(self.control, np.int64)

    @cached_property
    def control_set(self) -> frozenset[int]:
        return frozenset(self.control)

    @cached_property
    def opener_ids(self) -> Ints:
        return np.array(self.openers or (), np.int64)

    @cached_property
    def opener_set(self) -> frozenset[int]:
        return frozenset(self.openers or ())

    def ids_of(self, token: str) -> Sequence[int]:
        """The ids with this label, or else the id of the one token that this word is read as."""
        if token and token in self._ids_by_label:
            return self._ids_by_label[token]
        ids = self.encode_word(token.strip())
        if not ids or not set(ids).isdisjoint(self.control):
            raise PpplError(f"{token!r} is not in the model's vocabulary, so it has no probability of its own.")
        if len(ids) > 1:
            raise PpplError(
                f"{token!r} is {len(ids)} tokens for this model, and a distribution is over single tokens. "
                "Put it in the text, and score its span."
            )
        return ids

    def likeliest(self, logprobs: Floats, count: int, above: float = -np.inf) -> list[int]:
        """The ids of the likeliest tokens that are text, and whose log-probability is more than `above`."""
        allowed = logprobs > above
        allowed[self._control_ids] = False
        ids = np.flatnonzero(allowed)
        best = ids[np.argpartition(-logprobs[ids], count)[:count]] if count < len(ids) else ids
        return list(best[np.lexsort((best, -logprobs[best]))].tolist())


@dataclass(frozen=True, eq=False)
class Distribution:
    logprobs: Floats
    vocabulary: Vocabulary

    def top(self, count: int, above: float = -np.inf) -> list[tuple[str, float]]:
        """The labels of the likeliest tokens that are text, with their log-probabilities."""
        best = self.vocabulary.likeliest(self.logprobs, count, above)
        return [(self.vocabulary.labels[index], float(self.logprobs[index])) for index in best]

    def logprob(self, token: str) -> float:
        """Of a label as `top` gives it, or of a word that is one token. Raises `PpplError` for anything else."""
        return float(self.logprobs[list(self.vocabulary.ids_of(token))].max())
