"""T5-style models: a text's probability given a source, or else each word's in the place of a sentinel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pppl.engines.base import Pass
from pppl.errors import TextError
from pppl.options import Options
from pppl.planners.base import Family, OffsetPass, Planner, window_rows, windows
from pppl.planners.left_to_right import strided
from pppl.planners.passages import Passage
from pppl.text.tokens import Frame

SEQ2SEQ = Family(
    description="an encoder-decoder fills in whole words",
    refused_options=("masking", "passes"),
    pseudo=True,  # Without a source. With one, its perplexity is a true, conditional one.
    context_is_source=True,
)


@dataclass(frozen=True, kw_only=True)
class Seq2SeqPlanner(Planner):
    frame: Frame
    longest: int
    opening: Sequence[int]
    """The tokens that the decoder starts from."""
    end_id: int | None
    sentinels: Sequence[int]
    """The tokens that stand for gaps in a source, in order. Only T5 and its kin have them."""
    family: Family = SEQ2SEQ

    def window(self, options: Options) -> int:
        return min(options.window or self.longest, self.longest)

    def passes(self, passage: Passage, options: Options) -> Iterator[OffsetPass]:
        window = self.window(options)
        if passage.source is None:
            return self._fill_in_words(passage, window)
        source, capacity = self.frame.around(passage.source), window + 1 - len(self.opening)
        if len(source) > window:
            raise TextError(f"The context has {len(source)} tokens, and the model reads {window}. Shorten it.")
        targets = strided(passage, self.opening, capacity, capacity // 2)
        return (OffsetPass(target._replace(source=source), offset) for target, offset in targets)

    def _fill_in_words(self, passage: Passage, window: int) -> Iterator[OffsetPass]:
        if not self.sentinels:
            raise TextError("This model scores a text given its source. Give the source as the context.")
        ids, opening = list(passage.tokens.ids), [*self.opening, self.sentinels[0]]
        for index, sentinel in zip(passage.hidden, self.sentinels[1:], strict=False):
            ids[index] = sentinel
        for seen, scored in windows(passage, window - self.frame.length):
            for word in passage.words_in(scored):
                gapped = [*ids[seen.start : word.start], self.sentinels[0], *ids[word.stop : seen.stop]]
                target = np.array([*opening, *ids[word.start : word.stop]], np.int64)
                filling = Pass(target, range(len(opening), len(target)), source=self.frame.around(gapped))
                yield OffsetPass(filling, word.start - len(opening))

    def rows(self, scored: int, length: int, options: Options) -> float:
        if options.context:
            return length + self.frame.length + len(self.opening) + 1
        return window_rows(scored, length, self.window(options), self.frame.length)

    def settings(self, options: Options) -> dict[str, object]:
        return {"window": self.window(options)}

    def scored_end_id(self, options: Options) -> int | None:
        return self.end_id if options.context else None
