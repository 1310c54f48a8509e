"""Ordering each group's candidates by their own scores, their log-probabilities and their length."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import tee
from typing import Any, Self

from pppl.errors import PpplError
from pppl.model import Model
from pppl.models.reward import Reward, rewards
from pppl.query import Query
from pppl.score import Score
from pppl.scorer import Scorer
from pppl.tasks import Task, group_work, in_groups, score_groups
from pppl.tasks.rank.groups import Group, words
from pppl.tasks.rank.ranked import Ranked, Scored
from pppl.tasks.rank.transcripts import queries_for, spoken_texts
from pppl.tasks.rank.weights import Judge, Weights
from pppl.text.characters import MARKER


@dataclass(frozen=True)
class Ranking(Task[Group, Ranked]):
    """Scores each group. `Ranked.by` then orders it, so that weights can be fitted in between."""

    weights: Weights = field(default_factory=Weights)

    @classmethod
    def of(cls, scorers: Sequence[Scorer], weights: Weights | None = None, **options: Any) -> Self:
        """Each option goes to the models that take it, and is refused only if none does."""
        if not scorers or len({scorer.name for scorer in scorers}) < len(scorers):
            raise PpplError("Give at least one model, and each only once.")
        unsuited = [_unsuited(scorer, options) for scorer in scorers]
        refused = set.intersection(*unsuited)
        suited = (
            scorer.using(**{name: value for name, value in options.items() if name not in names - refused})
            for scorer, names in zip(scorers, unsuited, strict=True)
        )
        return cls(tuple(suited), weights or Weights())

    def work(self, item: Group) -> float:
        queries = [Query(f"{each.text}.", context=item.context) for each in item.candidates]
        return sum(group_work(scorer, queries) for scorer in self.scorers)

    def run(self, items: Iterable[Group]) -> Iterator[Ranked]:
        self.weights.of_models(list(map(_judge, self.scorers)))  # Refuses other models' weights before any work.
        return self._ranked(items)

    def _ranked(self, items: Iterable[Group]) -> Iterator[Ranked]:
        groups, *copies = tee(items, 1 + len(self.scorers))
        may_be_silent = not any(scorer.family.rewards for scorer in self.scorers)
        for group, *scores in zip(groups, *map(_scores, self.scorers, copies), strict=True):
            judges = {scorer.name: _judge(scorer, own) for scorer, own in zip(self.scorers, scores, strict=True)}
            yield Ranked(group, _scored(group, scores, may_be_silent), judges)


def rank(
    scorer: Scorer | Sequence[Scorer],
    groups: Iterable[Group | Mapping[str, Any]],
    weights: Weights | None = None,
    **options: Any,
) -> Iterator[Ranked]:
    """Lazy and in order. Several scorers each add their log-probability."""
    task = Ranking.of([scorer] if isinstance(scorer, Scorer) else scorer, weights, **options)
    scored = task.run(group if isinstance(group, Group) else Group.of(group) for group in groups)
    return (each.by(task.weights) for each in scored)


def _unsuited(scorer: Scorer, options: Mapping[str, Any]) -> set[str]:
    has_precision = options.get("precision") in scorer.model.precisions.formats
    return set(scorer.family.refused_options) | (set() if has_precision else {"precision"})


def _judge(scorer: Scorer, scores: Sequence[Score | Reward] = ()) -> Judge | None:
    """None for `auto`, until it has scored some texts."""
    model = scorer.model
    if not isinstance(model, Model) and any(each.model for each in scores):
        model = model.for_text("\n".join(MARKER.sub(" ", each.text) for each in scores if isinstance(each, Score)))
    return Judge.of(model, scorer.options.masking) if isinstance(model, Model) else None


def _scores(scorer: Scorer, groups: Iterable[Group]) -> Iterator[Sequence[Score | Reward]]:
    queries = (queries_for(scorer, group) for group in groups)
    return in_groups(partial(rewards, scorer), queries) if scorer.family.rewards else score_groups(scorer, queries)


def _scored(group: Group, by_model: Sequence[Sequence[Score | Reward]], may_be_silent: bool) -> list[Scored]:
    """Silence has no probability under a model of text. It ties with the likeliest rival, so the priors decide."""
    rows = zip(group.candidates, spoken_texts(group), group.word_errors, *by_model, strict=True)
    scored = [
        Scored(
            candidate,
            position,
            logprobs=[score.value if isinstance(score, Reward) else score.unrepeated_logprob for score in scores],
            length=len(words(spoken)),
            errors=errors,
            error=next((score.error for score in scores if score.error and (spoken or not may_be_silent)), None),
            repetition=scores[0].repetition if isinstance(scores[0], Score) else 0.0,
            silent=may_be_silent and not spoken,
        )
        for position, (candidate, spoken, errors, *scores) in enumerate(rows)
    ]
    rivals = [(each.logprobs, each.length) for each in scored if not each.silent and sum(each.logprobs) > -math.inf]
    logprobs, length = max(rivals, key=lambda rival: sum(rival[0]), default=([0.0] * len(by_model), 0))
    return [each._replace(logprobs=logprobs, length=length) if each.silent else each for each in scored]
