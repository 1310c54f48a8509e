"""One model as a scorer: its tokenizer, its engines, and the arithmetic from readings to a score."""

import hashlib
import math
import threading
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from pppl.engines.base import Engine, Pass, Reading
from pppl.errors import PpplError, TextError
from pppl.options import Options, Precision, flag
from pppl.scoring.passages import Passage, check_text, passages
from pppl.scoring.pipeline import Pipeline, Plan
from pppl.text.characters import trim
from pppl.text.repetition import repetition
from pppl.text.tokens import Tokenizer
from pppl.types import Distribution, Query, Score, TokenScore, Vocabulary, WordScore


class Placed(NamedTuple):
    """A pass, and what to add to its positions to get the passage's."""

    run: Pass
    shift: int


class ModelScorer(Pipeline):
    stop_id: int | None = None
    """The token with which the model ends a text."""

    def __init__(self, name: str, revision: str, tokenizer: Tokenizer, unknown_logprob: float) -> None:
        """An unknown token is charged `unknown_logprob` on top of what the engine gives it."""
        self.name = name
        self.tokenizer = tokenizer
        self._revision = revision
        self._unknown_logprob = unknown_logprob
        self._engines: dict[Precision, Engine] = {}
        self._building = threading.Lock()

    @abstractmethod
    def build_engine(self, precision: Precision) -> Engine: ...

    @abstractmethod
    def passes(self, passage: Passage, options: Options) -> Iterable[Placed]:
        """Passes that between them read each scored position once."""

    @abstractmethod
    def settings(self, options: Options) -> dict[str, object]:
        """This family's part of the signature."""

    def has_words(self, options: Options) -> bool:
        """Whether the scores of a word's tokens add up to a score for the word."""
        return True

    def preceding(self, options: Options) -> str:
        return options.context

    def ending(self, options: Options) -> int | None:
        """A token to score after the text."""
        return None

    def engine(self, precision: Precision | None) -> Engine:
        precision = precision or "fp32"
        if precision not in self._engines:  # Whoever uses one that is built does not wait for another.
            with self._building:
                if precision not in self._engines:
                    self._engines[precision] = self.build_engine(precision)
        return self._engines[precision]

    def engine_for(self, runs: Sequence[Pass], options: Options) -> Engine:
        return self.engine(options.precision)

    def refuse_options(self, options: Options, reason: str, *names: str) -> None:
        for name in names:
            if getattr(options, name) != getattr(Options, name):
                raise PpplError(f"{flag(name)} does not apply to {self.name}: {reason}. Leave it out.")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The end of the text is something to predict, as other control tokens are not."""
        whole = self.tokenizer.vocabulary
        return replace(whole, control=[token for token in whole.control if token != self.stop_id])

    def signature(self, options: Options) -> str:
        return self._signature(self.settle(options))

    def _signature(self, options: Options) -> str:
        parts = [f"{self.name}@{self._revision}"]
        parts += [f"{key}:{value}" for key, value in self.settings(options).items()]
        parts += ["segmented"] * options.segmented + ["sentences"] * options.sentences
        if options.context:
            parts.append(f"context:{hashlib.sha256(options.context.encode()).hexdigest()[:8]}")
        return "|".join(parts)

    def plan(self, query: Query, options: Options) -> Plan:
        check_text(query.text, may_be_empty=query.blank)
        parts = [
            (passage, list(self.passes(passage, options)))
            for passage in passages(self.tokenizer, query, options, self.preceding(options), self.ending(options))
        ]
        runs = [run for _, placed in parts for run, _ in placed]
        if not runs:
            raise TextError("The text has nothing that the model can read.")
        if query.distributions:
            runs = [run._replace(distributions=True) for run in runs]
        return Plan(self.engine_for(runs, options), runs, partial(self._finish, query.text, parts, options))

    def _finish(
        self,
        text: str,
        parts: list[tuple[Passage, list[Placed]]],
        options: Options,
        readings: Sequence[Reading],
    ) -> Score:
        tokens: list[TokenScore] = []
        words: list[WordScore] | None = [] if self.has_words(options) else None
        remaining = iter(readings)
        for passage, placed in parts:
            scored = self._token_scores(passage, zip(placed, remaining, strict=False))
            tokens += scored
            if words is not None:
                first = passage.scored.start
                for word in passage.words_in(passage.scored):
                    words.append(_word_score(text, scored[word.start - first : word.stop - first]))
        return Score(text, tokens, words, repetition(text, tokens), self.name, self._signature(options))

    def _token_scores(self, passage: Passage, results: Iterable[tuple[Placed, Reading]]) -> list[TokenScore]:
        source, offset, unknown_id = passage.tokens, passage.offset, self.tokenizer.unknown_id
        scores: dict[int, TokenScore] = {}
        for (run, shift), (logprobs, distributions) in results:
            shift -= passage.lead
            for row, (position, logprob) in enumerate(zip(run.read, logprobs.tolist(), strict=True)):
                index = position + shift
                start, end = source.spans[index]
                unknown = source.ids[index] == unknown_id
                scores[index] = TokenScore(
                    source.labels[index],
                    logprob + self._unknown_logprob if unknown else logprob,
                    start + offset,
                    end + offset,
                    unknown,
                    None if distributions is None else Distribution(distributions[row], self.vocabulary),
                )
        return [scores[index] for index in passage.chosen]


def _word_score(text: str, pieces: Sequence[TokenScore]) -> WordScore:
    start, end = trim(text, pieces[0].start, pieces[-1].end)
    logprob = math.fsum([piece.logprob for piece in pieces])
    return WordScore(text[start:end] or pieces[0].token, logprob, start, end)
