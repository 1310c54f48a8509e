"""How natural a Chinese or English sentence is, and where it goes wrong."""

from pppl.batch.filtering import filter_file
from pppl.batch.job import score_file
from pppl.errors import PpplError
from pppl.loading import load
from pppl.options import Options
from pppl.tasks.compare import compare
from pppl.tasks.predicting import generate, suggest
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
    "compare",
    "filter_file",
    "generate",
    "load",
    "score_file",
    "suggest",
]
