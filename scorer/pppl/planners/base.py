"""What a planner is asked and what it answers, and the windows over a passage that is too long for the model."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pppl.engines.base import Pass
from pppl.errors import Option, PpplError
from pppl.options import Options
from pppl.planners.passages import Passage


@dataclass(frozen=True, kw_only=True)
class Family:
    """What a kind of model can do."""

    description: str
    """Completes "This option does not apply to the model: ..."."""
    refused_options: tuple[str, ...] = ()
    maskable: bool = False
    """The `masking` option applies to it."""
    pseudo: bool = False
    """It sees both sides of a token, so its perplexities are pseudo-perplexities."""
    distributions: bool = True
    """It gives the probability of every token at a position, as `check` and `suggest` need."""
    words: bool = True
    """The scores of a word's tokens add up to the word's. A model that can mask leaves that to the masking."""
    copies: bool = True
    """It can predict a repeat from its original."""
    context_is_source: bool = False
    """It reads a context apart, as the source of a translation, rather than before the text."""
    rewards: bool = False
    """It gives a text one learnt number, in the place of probabilities."""

    def require_distributions(self, model: str) -> None:
        if not self.distributions:
            raise PpplError(f"{model} cannot say which tokens it expects: {self.description}.")

    def check(self, options: Options, model: str) -> None:
        for name in self.refused_options:
            if getattr(options, name) != getattr(Options, name):
                raise PpplError(Option(name), f" does not apply to {model}: {self.description}. Leave it out.")


class OffsetPass(NamedTuple):
    """A pass, and what to add to a position in it to get the index of that token in the passage."""

    model_pass: Pass
    offset: int


class Planner(ABC):
    """Says which passes of a model score a passage. It touches no tensors."""

    family: Family

    @abstractmethod
    def passes(self, passage: Passage, options: Options) -> Iterable[OffsetPass]:
        """Passes that between them read each position of `passage.scored` once."""

    def passes_without_copies(
        self, passage: Passage, options: Options, copies: Mapping[int, Sequence[int]]
    ) -> Iterable[OffsetPass]:
        """Passes that read each key of `copies` again with its copies hidden, if the model could see them."""
        return ()

    def rows(self, scored: int, length: int, options: Options) -> float:
        """About how many rows those passes have, where `scored` of a passage's `length` tokens are scored."""
        return length + 1

    def settings(self, options: Options) -> dict[str, object]:
        """The planner's part of the signature."""
        return {}

    def scored_end_id(self, options: Options) -> int | None:
        """The token to score after each passage, if the end of a text counts."""
        return None


class Window(NamedTuple):
    seen: range
    scored: range


def windows(passage: Passage, capacity: int) -> Iterator[Window]:
    """Scores each token once, with about an eighth of a window of context on each side, or more.

    Edges fall between words, unless a word is longer than a whole window. Where the user's words are scored one by one,
    each has half a window before it, as it has under a left-to-right model.
    """
    length, wanted = len(passage.tokens.ids), passage.scored
    if length <= capacity:
        yield Window(range(length), wanted)
        return
    cuts, margin = passage.cuts, capacity // 8 + 1

    def cut_at_or_before(position: int) -> int:
        return cuts[bisect_right(cuts, max(0, position)) - 1]

    start = wanted.start
    while start < wanted.stop:
        word_end = cuts[bisect_right(cuts, start)]
        latest = cut_at_or_before(start - capacity // 2 - 1) if passage.word_ends else start - margin
        left = max(0, min(latest, length - capacity), word_end - capacity)
        left = min(start, cuts[bisect_left(cuts, left)])
        least = min(word_end, left + capacity)
        right = max(least, cut_at_or_before(left + capacity))
        stop = min(wanted.stop, right if right == length else max(least, cut_at_or_before(right - margin)))
        yield Window(range(left, right), range(start, stop))
        start = stop


def window_rows(scored: int, length: int, window: int, frame: int, most_passes: int | None = None) -> float:
    """About how many rows it takes to give each scored token a pass, with at most `most_passes` for a window."""
    capacity = window - frame
    scored_in_each = scored if length <= capacity else min(scored, capacity * 3 / 4)
    passes = scored * min(1, most_passes / scored_in_each) if most_passes and scored else scored
    return passes * min(length + frame, window)
