"""How natural a Chinese or English sentence is, and where it goes wrong."""

from pppl.errors import PpplError
from pppl.loading import load
from pppl.options import Options
from pppl.types import Distribution, Query, Score, Scorer, TokenScore, WordScore

__all__ = [
    "Distribution",
    "Options",
    "PpplError",
    "Query",
    "Score",
    "Scorer",
    "TokenScore",
    "WordScore",
    "load",
]
