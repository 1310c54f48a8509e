"""How natural a Chinese or English sentence is, and where it goes wrong."""

from pppl.distribution import Distribution
from pppl.errors import PpplError
from pppl.jobs.checking import check, check_file
from pppl.jobs.filtering import filter_file
from pppl.jobs.scoring import score_file
from pppl.jobs.words import words
from pppl.loading import load
from pppl.options import Options
from pppl.query import Query
from pppl.score import Score, TokenScore, WordScore
from pppl.scorer import Scorer
from pppl.tasks.compare import compare
from pppl.tasks.generate import generate
from pppl.tasks.pairs import pairs
from pppl.tasks.rank import rank
from pppl.tasks.reranking.fitting import fit_weights
from pppl.tasks.reranking.weights import Weights
from pppl.tasks.suggest import suggest

__all__ = [
    "Distribution",
    "Options",
    "PpplError",
    "Query",
    "Score",
    "Scorer",
    "TokenScore",
    "Weights",
    "WordScore",
    "check",
    "check_file",
    "compare",
    "filter_file",
    "fit_weights",
    "generate",
    "load",
    "pairs",
    "rank",
    "score_file",
    "suggest",
    "words",
]
