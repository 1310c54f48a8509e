"""A short way to the scores of plain texts, for word n-grams.

They take far less time to score a word than Python takes to make a record of it. So the totals come straight from the
engine's readings, and the tokens and words are made in the usual way, but only if someone reads them.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, chain, pairwise

import numpy as np

from pppl.batching import Runner
from pppl.deferred import DeferredTokens, DeferredWords
from pppl.engines.base import Pass, Reading
from pppl.model import Model
from pppl.options import Options
from pppl.planners.left_to_right import LeftToRightPlanner
from pppl.query import Query
from pppl.score import Score
from pppl.text.characters import SURROGATE, VISIBLE
from pppl.text.marks import with_usual_marks
from pppl.text.repeats import repetition
from pppl.text.whole_tokens import UNKNOWN

_BATCH_TEXTS = 512
_LONGEST_TEXT = 4000  # In characters. Longer ones are rare, and the usual way bounds their memory.


class TotalsFirst:
    @staticmethod
    def suits(model: Model, options: Options) -> bool:
        return bool(model.word_ids) and not (options.context or options.sentences or options.segmented)

    def __init__(self, model: Model, options: Options, runner: Runner) -> None:
        planner = model.planner
        assert model.word_ids and isinstance(planner, LeftToRightPlanner)
        self._model, self._options, self._runner, self._word_ids = model, options, runner, model.word_ids
        self._opening, self._window = [planner.start_id], planner.window(options)
        self._ending = [] if planner.end_id is None else [planner.end_id]
        self._as_written = options.as_written or model.rewritten_marks == frozenset()

    def score_many(
        self, texts: Iterable[str | Query], as_usual: Callable[[Iterable[str | Query]], Iterator[Score]]
    ) -> Iterator[Score]:
        """`as_usual` gets the texts that need more than their words' ids."""
        name, signature = self._model.name, self._model.signature(self._options)
        for batch in _batches(texts):
            encoded = list(map(self._encode, batch))
            others = as_usual([text for text, ids in zip(batch, encoded, strict=True) if not ids])
            readings = iter(self._read([ids for ids in encoded if ids]))
            for text, ids in zip(batch, encoded, strict=True):
                if not ids or not isinstance(text, str):
                    yield next(others)
                    continue
                reading = next(readings)
                tokens = DeferredTokens(partial(self._in_detail, text, reading), reading.logprobs, ids.count(UNKNOWN))
                yield Score(text, tokens, DeferredWords(tokens), repetition(text, tokens), name, signature)

    def _encode(self, text: str | Query) -> list[int] | None:
        if not isinstance(text, str) or len(text) > _LONGEST_TEXT or not VISIBLE.search(text):
            return None
        if not text.isascii() and (SURROGATE.search(text) or self._may_be_rewritten(text)):
            return None
        words = self._word_ids(text.strip())
        return self._opening + words + self._ending if words and len(words) < self._window else None

    def _may_be_rewritten(self, text: str) -> bool:
        return not self._as_written and with_usual_marks(text, lambda variant: True).text != text

    def _read(self, encoded: list[list[int]]) -> list[Reading]:
        edges = list(accumulate(map(len, encoded), initial=0))
        ids = np.fromiter(chain.from_iterable(encoded), np.int64, edges[-1])
        passes = [Pass(ids[start:end], range(1, end - start)) for start, end in pairwise(edges)]
        return self._runner(self._model.engines["fp32"], passes)

    def _in_detail(self, text: str, reading: Reading) -> Score:
        return self._model.plan(Query(text), self._options).finish([reading])


def _batches(texts: Iterable[str | Query]) -> Iterator[list[str | Query]]:
    batch, characters = [], 0
    for text in texts:
        batch.append(text)
        characters += len(text if isinstance(text, str) else Query.of(text).text)
        if len(batch) == _BATCH_TEXTS or characters > _BATCH_TEXTS * _LONGEST_TEXT:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
