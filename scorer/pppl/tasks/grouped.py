"""Scoring texts that will be compared: one model for each group, and batches shared between groups."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, tee

from pppl.errors import TextError
from pppl.model import Model
from pppl.query import Query
from pppl.score import Score
from pppl.scorer import Scorer
from pppl.tasks.reranking.markers import MARKER


def _model_for(scorer: Scorer, group: Sequence[Query]) -> Model | str:
    """The model, or why there is none."""
    try:
        return scorer.model.for_text("\n".join(MARKER.sub(" ", query.text) for query in group))
    except TextError as error:
        return str(error)


def group_work(scorer: Scorer, group: Sequence[Query]) -> float:
    model = _model_for(scorer, group)
    return 0 if isinstance(model, str) else sum(map(scorer.with_model(model).work, dict.fromkeys(group)))


def score_groups(scorer: Scorer, groups: Iterable[Sequence[Query]]) -> Iterator[list[Score]]:
    for model, run in groupby(groups, lambda group: _model_for(scorer, group)):
        if isinstance(model, str):
            yield from ([Score.failed(query.text, model) for query in group] for group in run)
            continue
        listed, ahead = tee(run)
        scores = scorer.with_model(model).score_many(query for group in ahead for query in group)
        yield from (list(islice(scores, len(group))) for group in listed)
