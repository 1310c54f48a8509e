"""One model: a tokenizer, a planner and engines. It plans a text's passes, and makes a score of their readings."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from pppl.distribution import Distribution, Vocabulary
from pppl.engines.base import Engine, Pass, Reading
from pppl.engines.by_precision import Engines, Precisions
from pppl.errors import PpplError, TextError
from pppl.options import Options
from pppl.planners.base import Family, OffsetPass, Planner
from pppl.planners.passages import Passage, PassageReader, check_text
from pppl.query import Query
from pppl.score import RULES_VERSION, Score, TokenScore, WordScore
from pppl.text.characters import trim
from pppl.text.joining import joined
from pppl.text.repetition import repetition
from pppl.text.sentences import sentence_spans
from pppl.text.tokens import Tokenizer

_COUNTED_CHARACTERS = 4000  # The tokens of a longer text are estimated from this many of its characters.
_COUNTED_PIECES = 20


class Plan(NamedTuple):
    """The passes that one text needs, and how their readings become its score."""

    engine: Engine
    passes: Sequence[Pass]
    finish: Callable[[Iterable[Reading]], Score]

    @property
    def rows(self) -> int:
        return sum([one.rows for one in self.passes])


def resolve_options(options: Options, model: str, family: Family, precisions: Precisions) -> Options:
    """Refuses options that do not suit the model, and fills in the precision."""
    family.check(options, model)
    return replace(options, precision=precisions.choose(options, model))


@dataclass(frozen=True, eq=False)
class Model:
    """The options that its methods take have been through `resolve_options`."""

    name: str
    revision: str
    tokenizer: Tokenizer
    planner: Planner
    engines: Engines
    settings: Mapping[str, object] = field(default_factory=dict)
    """What else the signature says of it."""
    end_id: int | None = None
    """The token with which it ends a text."""
    reopen: Callable[[], "Model"] | None = None
    """Opens the same model again. A pickle holds this, and not the weights."""

    def __reduce__(self) -> tuple[Callable[..., "Model"], tuple[object, ...]]:
        if self.reopen is None:
            raise TypeError(f"{self.name} cannot be pickled, since it was not opened by pppl.load.")
        return self.reopen, ()

    @property
    def family(self) -> Family:
        return self.planner.family

    @property
    def precisions(self) -> Precisions:
        return self.engines.precisions

    def for_text(self, text: str) -> "Model":
        return self

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The end of a text can be predicted, unlike the other control tokens."""
        whole = self.tokenizer.vocabulary
        return replace(whole, control=[token for token in whole.control if token != self.end_id])

    def signature(self, options: Options) -> str:
        """Everything that can change a text's score."""
        precision = self.precisions.formats[options.precision or "fp32"]
        settings = {"rules": RULES_VERSION, **self.settings, "precision": precision, **self.planner.settings(options)}
        parts = [f"{self.name}@{self.revision}", *(f"{key}:{value}" for key, value in settings.items())]
        parts += ["segmented"] * options.segmented + ["sentences"] * options.sentences
        if options.context:
            parts.append(f"context:{hashlib.sha256(options.context.encode()).hexdigest()[:8]}")
        return "|".join(parts)

    def work(self, query: Query, options: Options) -> float:
        """About how many rows `plan` would ask for. It plans nothing and loads no weights, so it is quick."""
        options = _with_own_context(options, query)
        length, context = self._count_tokens(query.text), self._count_tokens(options.context)
        if query.span:
            scored = 1 if query.blank else self._count_tokens(query.text[slice(*query.span)])
            return self.planner.rows(scored, context + max(scored, length), options)
        parts = [(0, len(query.text))]
        if options.sentences and length:
            parts = sentence_spans(query.text)
        counts = [round(length * (end - start) / max(1, len(query.text))) for start, end in parts]
        return sum(self.planner.rows(count, context + count, options) for count in counts)

    def _count_tokens(self, text: str) -> int:
        if len(text) <= _COUNTED_CHARACTERS:
            return len(self.tokenizer.encode(text).ids) if text else 0
        size, step = _COUNTED_CHARACTERS // _COUNTED_PIECES, len(text) // _COUNTED_PIECES
        counted = sum(self._count_tokens(text[piece * step : piece * step + size]) for piece in range(_COUNTED_PIECES))
        return round(counted * len(text) / _COUNTED_CHARACTERS)

    def plan(self, query: Query, options: Options) -> Plan:
        """Raises `TextError` for a text that cannot be scored."""
        check_text(query.text, may_be_empty=query.blank)
        if query.distributions and not self.family.distributions:
            raise PpplError(f"{self.name} cannot say which tokens it expects: {self.family.description}.")
        signature, options = self.signature(options), _with_own_context(options, query)
        reader = PassageReader(
            self.tokenizer, end_id=self.planner.scored_end_id(options), context_is_source=self.family.context_is_source
        )
        planned = [(each, list(self.planner.passes(each, options))) for each in reader.passages(query, options)]
        passes = [one.model_pass for _, some in planned for one in some]
        if not passes:
            raise TextError("The text has nothing that the model can read.")
        if query.distributions:
            passes = [one._replace(distributions=True) for one in passes]
        # Under token masking a word's pieces give each other away, so their sum says nothing of the word.
        with_words = options.masking != "token" or not self.family.maskable
        finish = partial(self._score, query.text, planned, with_words, signature)
        return Plan(self.engines[options.precision or "fp32"], passes, finish)

    def _score(
        self,
        text: str,
        planned: Sequence[tuple[Passage, Sequence[OffsetPass]]],
        with_words: bool,
        signature: str,
        readings: Iterable[Reading],
    ) -> Score:
        tokens: list[TokenScore] = []
        words: list[WordScore] = []
        remaining = iter(readings)
        for passage, passes in planned:
            by_index = dict(self._token_scores(passage, passes, remaining))
            tokens += [by_index[index] for index in passage.scored]
            if with_words:
                words += [_word_score(text, [by_index[i] for i in word]) for word in passage.words_in(passage.scored)]
        score = Score(text, tokens, words if with_words else None, repetition(text, tokens), self.name, signature)
        if math.isnan(score.logprob):
            return Score.failed(text, "The model's output is not a number: its weights are damaged, or overflowed.")
        return score

    def _token_scores(
        self, passage: Passage, passes: Iterable[OffsetPass], readings: Iterator[Reading]
    ) -> Iterator[tuple[int, TokenScore]]:
        """Each scored token, with its index in the passage."""
        tokens = passage.tokens
        for (model_pass, offset), (logprobs, distributions) in zip(passes, readings, strict=False):
            for row, (position, logprob) in enumerate(zip(model_pass.read, logprobs.tolist(), strict=True)):
                index = position + offset
                span, unknown = tokens.spans[index], tokens.ids[index] == self.tokenizer.unknown_id
                if unknown:
                    logprob += self.tokenizer.unknown_logprob(tokens.text[slice(*span)])
                expected = None if distributions is None else Distribution(distributions[row], self.vocabulary)
                yield index, TokenScore(tokens.labels[index], logprob, *passage.locate(span), unknown, expected)


def _with_own_context(options: Options, query: Query) -> Options:
    if not query.context:
        return options
    check_text(query.context, may_be_empty=True, name="context")
    return replace(options, context=joined(options.context, query.context))


def _word_score(text: str, pieces: Sequence[TokenScore]) -> WordScore:
    start, end = trim(text, pieces[0].start, pieces[-1].end)
    logprob = math.fsum([piece.logprob for piece in pieces])
    return WordScore(text[start:end] or pieces[0].token, logprob, start, end)
