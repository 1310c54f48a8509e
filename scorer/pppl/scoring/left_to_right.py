"""True log-likelihood: the sum over tokens of ln P(token | what came before), in one pass."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pppl.engines.base import Pass
from pppl.options import Options
from pppl.scoring.model import ModelScorer, Placed
from pppl.scoring.passages import Passage, check_text
from pppl.text.characters import UNIT, needs_space
from pppl.types import Distribution, Floats

Step = Callable[[Sequence[int]], Floats]
"""From the tokens so far, the next one's log-probabilities."""


def strided(passage: Passage, opening: Sequence[int], capacity: int, overlap: int) -> Iterator[Placed]:
    """Windows of `capacity` tokens after `opening`, each repeating at least `overlap` as context."""
    ids, wanted = passage.ids, passage.scored
    start = wanted.start
    while start < wanted.stop:
        left = max(0, min(start - overlap, wanted.stop - capacity))
        stop, shift = min(wanted.stop, left + capacity), left - len(opening)
        yield Placed(Pass(np.array([*opening, *ids[left:stop]], np.int64), range(start - shift, stop - shift)), shift)
        start = stop


class LeftToRight(ModelScorer):
    start_id: int

    @abstractmethod
    def capacity(self, options: Options) -> int:
        """Most tokens in one pass, after the start token."""

    def overlap(self, options: Options) -> int:
        """Tokens that a window repeats from the one before, as context."""
        return self.capacity(options) // 2

    def passes(self, passage: Passage, options: Options) -> Iterator[Placed]:
        return strided(passage, [self.start_id], self.capacity(options), self.overlap(options))

    def only_exact(self, options: Options, reason: str, *unfit: str) -> Options:
        """Settles the options of a model that has one way to run."""
        options = replace(options, precision=None) if options.precision == "fp32" else options
        self.refuse_options(
            options, f"{reason}, exactly and in one pass", "masking", "passes", "fast", "precision", *unfit
        )
        return options

    def estimate(self, text: str, options: Options) -> float:
        return len(UNIT.findall(text)) + 1 + len(options.context) // 4

    def stepper(self, options: Options) -> Step:
        engine, capacity = self.engine(options.precision), self.capacity(options)

        def step(ids: Sequence[int]) -> Floats:
            sequence = np.array([self.start_id, *ids[1 - capacity :], 0], np.int64)
            (reading,) = engine.run([Pass(sequence, [len(sequence) - 1], distributions=True)])
            logprobs: Floats = np.asarray(reading.distributions)[0]
            return logprobs

        return step

    def continuation(self, text: str, choose: Callable[[Distribution], int], limit: int, options: Options) -> str:
        options = self.settle(options)
        check_text(text, may_be_empty=True)
        text = text if self.tokenizer.scores_spaces else text.rstrip()
        seen = options.context + " " * needs_space(options.context, text) + text
        ids = list(self.tokenizer.encode(seen, segmented=options.segmented).ids)
        given, step = self.tokenizer.decode(ids), self.stepper(options)
        for _ in range(limit):
            if (token := choose(Distribution(step(ids), self.vocabulary))) == self.stop_id:
                break
            ids.append(token)
        return text + self.tokenizer.decode(ids)[len(given) :]
