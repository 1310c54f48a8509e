"""The score, and the calls that every model family answers."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pppl.options import Options

Record = dict[str, Any]
Span = tuple[int, int]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
OnWork = Callable[[float], None]

# Text pasted twice has a repetition of 0.5, and ordinary prose stays well below this.
REPETITIVE = 0.4


def perplexity(logprob: float, count: int) -> float:
    try:
        return math.exp(-logprob / count)
    except OverflowError:
        return math.inf


def writable(text: str) -> str:
    """Lone surrogates could not be written to any report."""
    return text.encode(errors="replace").decode()


def finite(value: float | None) -> float | None:
    """Strict JSON has no infinity."""
    return value if value is not None and math.isfinite(value) else None


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What a model can predict, by token id."""

    labels: Sequence[str]
    control: Sequence[int]
    """Ids that are not text, such as [MASK]."""
    words: Mapping[str, int]
    """The tokens that can stand as a word."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """What a model expects at one position."""

    logprobs: Floats
    vocabulary: Vocabulary

    def top(self, count: int) -> list[tuple[str, float]]:
        """The likeliest tokens that are text, with their log-probabilities."""
        ranked = self.logprobs.copy()
        ranked[list(self.vocabulary.control)] = -np.inf
        best = np.argpartition(-ranked, min(count, len(ranked) - 1))[:count]
        best = best[np.lexsort((best, -ranked[best]))]
        return [(self.vocabulary.labels[i], float(ranked[i])) for i in best if ranked[i] > -np.inf]

    def logprob(self, word: str) -> float:
        """Minus infinity if `word` is not one token of the vocabulary."""
        index = self.vocabulary.words.get(word)
        return -math.inf if index is None else float(self.logprobs[index])


class TokenScore(NamedTuple):
    token: str
    logprob: float
    start: int
    end: int
    unknown: bool = False
    distribution: Distribution | None = None

    @property
    def prob(self) -> float:
        return math.exp(self.logprob)


class WordScore(NamedTuple):
    word: str
    logprob: float
    start: int
    end: int

    @property
    def prob(self) -> float:
        return math.exp(self.logprob)


def _part_record(kind: str, part: TokenScore | WordScore) -> Record:
    logprob = part.logprob
    record = {
        kind: part[0],
        "prob": math.exp(logprob),
        "logprob": logprob if logprob > -math.inf else None,
        "start": part.start,
        "end": part.end,
    }
    if isinstance(part, TokenScore) and part.unknown:
        record["unknown"] = True
    return record


@dataclass(frozen=True)
class Score:
    """A text's log-probability, token by token. Logarithms are natural."""

    text: str
    tokens: Sequence[TokenScore] = ()
    words: Sequence[WordScore] | None = None
    repetition: float = 0.0
    model: str | None = None
    signature: str | None = None
    error: str | None = None

    @classmethod
    def failed(cls, text: str, error: str) -> "Score":
        return cls(writable(text), error=error)

    @cached_property
    def logprob(self) -> float:
        """The sum over tokens. A text that failed has minus infinity, so that it ranks last."""
        return math.fsum([token.logprob for token in self.tokens]) if self.tokens else -math.inf

    @property
    def ppl(self) -> float | None:
        return perplexity(self.logprob, self.length) if self.tokens else None

    @property
    def word_ppl(self) -> float | None:
        return perplexity(self.logprob, len(self.words)) if self.words else None

    @property
    def length(self) -> int:
        return len(self.tokens)

    @property
    def unknown(self) -> int:
        return sum([token.unknown for token in self.tokens])

    @property
    def bits_per_character(self) -> float:
        """Comparable between models with different tokens, as perplexity is not."""
        return -self.logprob / math.log(2) / max(1, len(self.text.strip()))

    def to_dict(self, detail: bool = True) -> Record:
        """The record of docs/score.md. Without `detail` it leaves out the tokens and words."""
        record: Record = {"text": self.text}
        if detail:
            record["tokens"] = [_part_record("token", token) for token in self.tokens]
        record["logprob"] = finite(self.logprob)
        record["ppl"] = finite(self.ppl)
        record["length"] = self.length
        record["unknown"] = self.unknown
        record["repetition"] = self.repetition
        if self.words is not None:
            if detail:
                record["words"] = [_part_record("word", word) for word in self.words]
            record["word_ppl"] = finite(self.word_ppl)
        record["model"] = self.model
        record["signature"] = self.signature
        if self.error is not None:
            record["error"] = self.error
        return record


@dataclass(frozen=True)
class Query:
    """A text, with more to say about what is wanted of it."""

    text: str
    span: Span | None = None
    """Score only the tokens that overlap these characters. The rest of the text is context."""
    distributions: bool = False
    """Keep each scored position's whole distribution: 4 bytes per vocabulary entry and token."""
    blank: bool = False
    """Put one token in the place of `span`. Only that token's distribution means anything."""
    together: bool = False
    """Hide all the tokens of `span` at once, whatever the masking. A left-to-right model ignores it."""


class Scorer(Protocol):
    """`options` are the fields of `Options`. A scorer is safe to share between threads."""

    name: str
    pseudo: bool
    """Whether its perplexities are pseudo-perplexities: it sees both sides of a token."""
    maskable: bool
    """Whether `masking` applies to it."""

    def score(self, text: str | Query, **options: Any) -> Score:
        """A text that cannot be scored gives a `Score` with an `error`."""

    def score_many(
        self, texts: Iterable[str | Query], *, on_work: OnWork | None = None, **options: Any
    ) -> Iterator[Score]:
        """Lazy, in order and in bounded memory. `on_work` hears of progress, in units of `estimate`."""

    def continuation(self, text: str, choose: Callable[[Distribution], int], limit: int, options: Options) -> str:
        """`text` and up to `limit` more tokens, whose ids `choose` picks. Only for left-to-right models."""

    def for_group(self, texts: Iterable[str]) -> "Scorer":
        """The one model that scores all of these texts, so that their scores can be compared."""

    def settle(self, options: Options) -> Options:
        """The options with the precision that `fast` picks on this machine filled in. Refuses unfit ones."""

    def signature(self, options: Options) -> str:
        """Everything that changes the numbers."""

    def estimate(self, text: str, options: Options) -> float:
        """Roughly how many rows the model computes for a text, without tokenizing it."""
