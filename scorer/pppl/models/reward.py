"""A reward model gives a text one number, in one pass."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pppl.batching import Plan
from pppl.engines.base import EngineOutput, Pass
from pppl.errors import TextError
from pppl.model import NOTHING_TO_READ, with_own_context
from pppl.options import Options
from pppl.planners.base import Family, OffsetPass, Planner
from pppl.planners.passages import Passage, PassageReader, check_text
from pppl.query import Query
from pppl.scorer import Scorer
from pppl.text.tokens import Frame, Tokenizer

REWARD = Family(
    description="it is a reward model", refused_options=("masking", "passes", "sentences", "window"), rewards=True
)


class Reward(NamedTuple):
    value: float
    model: str | None = None
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class RewardPlanner(Planner):
    frame: Frame
    longest: int
    family: Family = REWARD

    def passes(self, passage: Passage, options: Options) -> Iterator[OffsetPass]:
        """The context loses its beginning if it must. A text is judged whole or not at all."""
        if len(passage.scored) > (room := self.longest - self.frame.length):
            raise TextError(f"The text has {len(passage.scored):,} tokens, and the reward model reads {room:,}.")
        yield OffsetPass(Pass(self.frame.around(passage.tokens.ids[-room:]), [0]), 0)


def reward_pass(tokenizer: Tokenizer, planner: Planner, query: Query, options: Options) -> Pass:
    """Over the context and the text, as written. Raises `TextError` if the text cannot be read."""
    check_text(query.text)
    options = with_own_context(options, query)
    for passage in PassageReader(tokenizer).passages(query, options):
        return next(iter(planner.passes(passage, options))).model_pass
    raise TextError(NOTHING_TO_READ)


def rewards(scorer: Scorer, queries: Iterable[Query]) -> Iterator[Reward]:
    model, options = scorer.model.for_text(""), scorer.options

    def finish(outputs: Sequence[EngineOutput]) -> Reward:
        if not math.isfinite(value := outputs[0].logprobs.item()):
            raise TextError("The reward is not a number: the model's weights are damaged.")
        return Reward(value, model.name)

    def plan(query: Query) -> Plan[Reward]:
        one = reward_pass(model.tokenizer, model.planner, query, options)
        return Plan(model.engines[options.precision or "fp32"], [one], finish)

    return scorer.run_plans(queries, plan, lambda query, error: Reward(-math.inf, error=error))
