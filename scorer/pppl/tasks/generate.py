"""Sampling a continuation from a left-to-right model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pppl.distribution import Distribution
from pppl.engines.base import CachingEngine, Engine, Pass
from pppl.errors import PpplError
from pppl.model import Model
from pppl.options import option
from pppl.planners.left_to_right import LeftToRightPlanner
from pppl.planners.passages import check_text
from pppl.scorer import Scorer
from pppl.tasks.sampling import Sampling
from pppl.text.joining import joined
from pppl.types import Floats

Step = Callable[[Sequence[int]], Floats]
"""From the tokens so far, the next one's log-probabilities."""


@dataclass(frozen=True, kw_only=True)
class GenerateOptions(Sampling):
    """How text is sampled."""

    max_tokens: int = option(50, "Stop after this many tokens, if the text has not ended.", ge=1, le=100_000)
    seed: int | None = option(None, "The same seed gives the same text.", ge=0)


def generate(scorer: Scorer, text: str = "", **options: Any) -> str:
    """`text` with a sampled continuation. `options` are the fields of `GenerateOptions` and `Options`."""
    sampling = GenerateOptions.take(options)
    model, chosen = scorer.model, scorer.using(**options).options
    if not isinstance(model, Model) or not isinstance(model.planner, LeftToRightPlanner):
        raise PpplError(f"{scorer.name} cannot continue a text. Use a left-to-right model, such as GPT-2.")
    if not model.family.distributions:
        raise PpplError(f"{model.name} cannot continue a text: {model.family.description}.")
    check_text(text, may_be_empty=True)
    tokenizer, engine = model.tokenizer, model.engines[chosen.precision or "fp32"]
    text = text if tokenizer.scores_spaces else text.rstrip(" ")
    ids = list(tokenizer.encode(joined(chosen.context, text), segmented=chosen.segmented).ids)
    given, chance = tokenizer.decode(ids), np.random.default_rng(sampling.seed)
    step = _stepper(engine, model.planner.start_id, model.planner.window(chosen))
    for _ in range(sampling.max_tokens):
        probs = sampling.probabilities(Distribution(step(ids), model.vocabulary))
        if (token := int(chance.choice(len(probs), p=probs))) == model.end_id:
            break
        ids.append(token)
    return text + tokenizer.decode(ids)[len(given) :]


def _stepper(engine: Engine, start_id: int, window: int) -> Step:
    cache: Any = None
    cached = 0

    def step(ids: Sequence[int]) -> Floats:
        nonlocal cache, cached
        if not isinstance(engine, CachingEngine):
            sequence = np.array([start_id, *ids[1 - window :], 0], np.int64)
            (reading,) = engine.run([Pass(sequence, [len(sequence) - 1], distributions=True)])
            return np.asarray(reading.distributions).ravel()
        new = ids[-1:]
        if cache is None or cached == window:  # A full window starts again from its second half.
            new = [start_id, *ids[-(window // 2 if cached else window - 1) :]]
            cache, cached = None, 0
        logprobs, cache = engine.step(new, cache)
        cached += len(new)
        return logprobs

    return step
