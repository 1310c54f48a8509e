"""Reshaping a model's distribution by temperature and top-k."""

from dataclasses import dataclass

import numpy as np

from pppl.distribution import Distribution
from pppl.errors import TextError
from pppl.options import OptionSet, option
from pppl.types import Floats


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
