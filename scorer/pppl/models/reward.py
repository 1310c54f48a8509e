"""A reward model gives a text one number, in one pass. It refuses every query that expects probabilities."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pppl.batching import Plan
from pppl.engines.base import Pass, Reading
from pppl.errors import PpplError, TextError
from pppl.model import Model
from pppl.options import Options
from pppl.planners.base import Family, OffsetPass, Planner
from pppl.planners.passages import Passage, PassageReader, check_text
from pppl.query import Query
from pppl.score import Score
from pppl.text.characters import joined
from pppl.text.tokens import Frame

REWARD = Family(
    description="it is a reward model", refused_options=("masking", "passes", "sentences", "window"), rewards=True
)


class RewardQuery(Query):
    """A query whose asker can use a reward. To a language model it is an ordinary one."""


@dataclass(frozen=True)
class Reward(Score):
    reward: float = 0.0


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


class RewardModel(Model):
    def _check(self, query: Query) -> None:
        if not isinstance(query, RewardQuery):
            raise PpplError(f"{self.name} is a reward model. It can rank candidates, but it gives no probabilities.")

    def work(self, query: Query, options: Options) -> float:
        self._check(query)
        return super().work(query, options)

    def encode(self, query: Query, options: Options) -> Pass:
        """The context and the text, as written. Raises `TextError` if the text cannot be read."""
        check_text(query.text)
        check_text(query.context, may_be_empty=True, name="context")
        options = replace(options, context=joined(options.context, query.context))
        for passage in PassageReader(self.tokenizer).passages(query, options):
            return next(iter(self.planner.passes(passage, options))).model_pass
        raise TextError("The text has nothing that the model can read.")

    def plan(self, query: Query, options: Options) -> Plan:
        self._check(query)

        def finish(readings: Iterable[Reading]) -> Score:
            if not math.isfinite(reward := next(iter(readings)).logprobs.item()):
                return Score.failed(query.text, "The reward is not a number: the model's weights are damaged.")
            return Reward(query.text, model=self.name, signature=self.signature(options), reward=reward)

        return Plan(self.engines[options.precision or "fp32"], [self.encode(query, options)], finish)
