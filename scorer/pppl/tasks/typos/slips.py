"""What a language's rules say about one possible correction."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from pppl.distribution import Distribution
from pppl.options import Masking
from pppl.query import Query
from pppl.score import TokenScore
from pppl.types import Span


class Suspect(NamedTuple):
    """A character or word that might be wrong."""

    span: Span
    tokens: Sequence[TokenScore]
    closer_look: Query | None = None
    """The pass that shows what the model expects in its place, where its own tokens do not."""

    @property
    def logprob(self) -> float:
        return math.fsum(token.logprob for token in self.tokens)


class Slip(NamedTuple):
    span: Span
    replacement: str
    logprob: float | None
    """Of the replacement, in the suspect's place; None if the passes so far do not give it."""
    traits: tuple[str, ...]
    """Keys of the language's weights. One that holds twice counts twice."""


class Rules(Protocol):
    masking: Masking
    stretch: int
    """Most characters that are read together."""
    reach: int
    """Tokens on each side that are scored again to confirm a correction."""
    weights: Mapping[str, float]
    """Evidence for a correction is their sum over `any slip`, its traits, and over three measures:

    `gain`, how much likelier it is than what was written; `confidence`, its own log-probability; and
    `neighbours`, how much likelier it makes the tokens around it. Evidence above zero is a finding.
    """

    def suspects(self, text: str, tokens: Sequence[TokenScore]) -> Iterable[Suspect]: ...

    def slips(self, text: str, suspect: Suspect, expected: Sequence[Distribution]) -> Iterable[Slip]: ...
