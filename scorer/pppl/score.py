"""A text's score.

    logprob = the sum over its tokens of ln P(token | what the model may see)
    ppl     = exp(-logprob / the number of tokens)

A masked model sees every other token, which makes these a pseudo-log-likelihood and a pseudo-perplexity. A
left-to-right model sees the earlier ones. A token that the vocabulary lacks also pays for the characters that it hides.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pppl.deferred import DeferredTokens
from pppl.distribution import Distribution
from pppl.types import Record

RULES_VERSION = 2
"""In every signature. It goes up with any change to the code that can change a score."""

ACCEPTABLE = 0.5
"""The fluency that divides what people accept from what they do not."""
NOT_PROSE, OTHER_LANGUAGE, REPEATS_ITSELF = "not prose", "another language", "repetitive"

# Text pasted twice has a repetition of 0.5, and ordinary prose stays well below this.
REPETITIVE = 0.4


def perplexity(logprob: float, count: int) -> float:
    try:
        return math.exp(-logprob / count)
    except OverflowError:
        return sys.float_info.max  # Still a number, which a report can hold and sort.


def bits_per_character(logprob: float, text: str) -> float:
    """Comparable between models with different tokens, as perplexity is not."""
    return -logprob / math.log(2) / max(1, len(text.strip()))


def writable(text: str) -> str:
    """Lone surrogates could not be written to any report."""
    return text.encode(errors="replace").decode()


def finite(value: float | None) -> float | None:
    """Strict JSON has no infinity."""
    return value if value is not None and math.isfinite(value) else None


class TokenScore(NamedTuple):
    token: str
    logprob: float
    start: int
    end: int
    unknown: bool = False
    distribution: Distribution | None = None
    entropy: float | None = None
    """In nats, of what the model expected here."""
    boundary_logprob: float = 0.0
    """If it begins a word or ends the text, the part of `logprob` that any such token would have cost."""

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


class SentenceScore(NamedTuple):
    start: int
    end: int
    logprob: float
    length: int
    fluency: float | None = None

    @property
    def ppl(self) -> float:
        return perplexity(self.logprob, self.length)

    def to_dict(self) -> Record:
        record = self._asdict() | {"logprob": finite(self.logprob), "ppl": finite(self.ppl)}
        return {key: value for key, value in record.items() if key != "fluency" or value is not None}


class Repeats(NamedTuple):
    """The tokens of a text that repeats itself, in two parts."""

    originals: Sequence[TokenScore]
    """Each was read with its copies hidden, since they would give it away."""
    copies: Sequence[TokenScore]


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
    repeats: Repeats | None = None
    fluency: float | None = None
    """From 0 to 1. Only the default models, and those distilled from them, give one."""
    flaw: str | None = None
    """`NOT_PROSE`, `OTHER_LANGUAGE` or `REPEATS_ITSELF`, where that is why the fluency is low."""
    sentences: Sequence[SentenceScore] | None = None

    @classmethod
    def failed(cls, text: str, error: str) -> "Score":
        return cls(writable(text), error=error)

    @cached_property
    def logprob(self) -> float:
        """The sum over tokens. A text that failed has minus infinity, so that it ranks last."""
        tokens = self.tokens
        logprobs = tokens.logprobs.tolist() if type(tokens) is DeferredTokens else [token.logprob for token in tokens]
        return math.fsum(logprobs) if logprobs else -math.inf

    @property
    def ppl(self) -> float | None:
        return perplexity(self.logprob, self.length) if self.tokens else None

    @property
    def unrepeated_logprob(self) -> float:
        """`logprob`, where a repeat earns nothing: it gives no token away, and is no likelier than a coin toss."""
        if not self.repeats:
            return self.logprob
        originals, copies = ([token.logprob for token in part] for part in self.repeats)
        return math.fsum([*originals, *(min(logprob, math.log(0.5)) for logprob in copies)])

    @property
    def unrepeated_ppl(self) -> float | None:
        """Copies do not count as tokens, so they cannot water down what the rest costs."""
        return perplexity(self.unrepeated_logprob, len(self.repeats.originals)) if self.repeats else self.ppl

    @property
    def word_ppl(self) -> float | None:
        return perplexity(self.logprob, len(self.words)) if self.words else None

    @property
    def length(self) -> int:
        return len(self.tokens)

    @property
    def unknown(self) -> int:
        tokens = self.tokens
        return tokens.unknown if type(tokens) is DeferredTokens else sum([token.unknown for token in tokens])

    @property
    def bits_per_character(self) -> float:
        return bits_per_character(self.logprob, self.text)

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from pppl.reports.page import heat_map

        return heat_map(self.to_dict())

    def to_dict(self, tokens: bool = True) -> Record:
        """The record of docs/score.md. Without `tokens` it leaves out the tokens and words."""
        record: Record = {"text": self.text}
        if tokens:
            record["tokens"] = [_part_record("token", token) for token in self.tokens]
        record["logprob"] = finite(self.logprob)
        record["ppl"] = finite(self.ppl)
        if self.fluency is not None:
            record["fluency"] = self.fluency
        if self.flaw:
            record["flaw"] = self.flaw
        record["length"] = self.length
        record["unknown"] = self.unknown
        record["repetition"] = self.repetition
        if self.repeats:
            record["unrepeated_ppl"] = finite(self.unrepeated_ppl)
        if self.words is not None:
            if tokens:
                record["words"] = [_part_record("word", word) for word in self.words]
            record["word_ppl"] = finite(self.word_ppl)
        if self.sentences is not None:
            record["sentences"] = [sentence.to_dict() for sentence in self.sentences]
        record["model"] = self.model
        record["signature"] = self.signature
        if self.error is not None:
            record["error"] = self.error
        return record
