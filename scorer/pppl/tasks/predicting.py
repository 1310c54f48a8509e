"""What a model expects: suggestions for a blank, and sampled continuations."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pppl.errors import PpplError, TextError
from pppl.options import Options, OptionSet, option
from pppl.types import Distribution, Floats, Query, Record, Scorer, Span

BLANK = "___"
_MOST_BLANKS = 20
_BLANKS = re.compile(r"_{3,}|＿{3,}")


@dataclass(frozen=True, kw_only=True)
class Sampling(OptionSet):
    """How the model's distribution is reshaped."""

    temperature: float = option(1.0, "Below 1 sharpens it, and 0 takes the likeliest token.", ge=0, le=1000)
    top_k: int | None = option(None, "Keep only this many of the likeliest tokens.", ge=1)

    def probabilities(self, distribution: Distribution) -> Floats:
        logprobs = distribution.logprobs.astype(np.float64)
        logprobs[list(distribution.vocabulary.control)] = -np.inf
        if not np.isfinite(logprobs.max()):
            raise TextError("The model has never seen this context, and has no smoothing to predict from.")
        if kept := self.top_k if self.temperature else 1:
            logprobs[np.argsort(-logprobs, kind="stable")[kept:]] = -np.inf
        with np.errstate(over="ignore"):
            weights = np.exp((logprobs - logprobs.max()) / (self.temperature or 1))
        probs: Floats = weights / weights.sum()
        return probs


@dataclass(frozen=True, kw_only=True)
class SuggestOptions(Sampling):
    """What is suggested."""

    count: int = option(10, "How many suggestions.", ge=1, le=1000, flags=["--count", "-n"])


@dataclass(frozen=True, kw_only=True)
class GenerateOptions(Sampling):
    """How text is sampled."""

    max_tokens: int = option(50, "Stop after this many tokens, if the text has not ended.", ge=1, le=100_000)
    seed: int | None = option(None, "The same seed gives the same text.", ge=0)


class Suggestions(NamedTuple):
    text: str
    span: Span
    tokens: list[tuple[str, float]]
    """With their probabilities, likeliest first."""
    entropy: float
    """Of the whole distribution, in nats."""
    model: str | None

    def to_dict(self) -> Record:
        listed = [{"token": token, "prob": prob} for token, prob in self.tokens]
        place = {"start": self.span[0], "end": self.span[1]}
        return {"text": self.text, **place, "suggestions": listed, "entropy": self.entropy, "model": self.model}


def blank_queries(scorer: Scorer, text: str, span: Span | None = None) -> list[Query]:
    """One for each `___`, for `span` instead, or for the end of a text that a left-to-right model continues."""
    if span and not 0 <= span[0] <= span[1] <= len(text):
        raise PpplError(f"The span must lie within the text's {len(text)} characters.")
    spans = [span] if span else [blank.span() for blank in _BLANKS.finditer(text)]
    if len(spans) > _MOST_BLANKS:
        raise PpplError(f"A text may have {_MOST_BLANKS} blanks. Split it.")
    if not spans and scorer.pseudo:
        raise PpplError(f"Put {BLANK} where the word should go: {scorer.name} reads both sides of it.")
    return [Query(text, each, distributions=True, blank=True) for each in spans or [(len(text), len(text))]]


def suggest(scorer: Scorer, text: str, span: Span | None = None, **options: Any) -> list[Suggestions]:
    """`options` are the fields of `SuggestOptions` and `Options`."""
    shaping, queries, found = SuggestOptions.take(options), blank_queries(scorer, text, span), []
    for query, score in zip(queries, scorer.score_many(queries, **options), strict=True):
        if score.error:
            raise TextError(score.error)
        distribution = score.tokens[0].distribution
        assert distribution is not None and query.span is not None
        probs = shaping.probabilities(distribution)
        tokens = [
            (label, prob) for label, prob in Distribution(probs, distribution.vocabulary).top(shaping.count) if prob
        ]
        possible = probs[probs > 0]
        found.append(Suggestions(text, query.span, tokens, abs(float(possible @ np.log(possible))), score.model))
    return found


def generate(scorer: Scorer, text: str = "", **options: Any) -> str:
    """`text` with a sampled continuation. `options` are the fields of `GenerateOptions` and `Options`."""
    sampling = GenerateOptions.take(options)
    chance = np.random.default_rng(sampling.seed)

    def choose(distribution: Distribution) -> int:
        return int(chance.choice(len(distribution.logprobs), p=sampling.probabilities(distribution)))

    return scorer.continuation(text, choose, sampling.max_tokens, Options.of(options))
