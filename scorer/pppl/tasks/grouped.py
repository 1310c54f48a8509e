"""Scoring texts that will be compared: one model for each group, and batches shared between groups."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice, tee
from typing import Any, NamedTuple

from pppl.errors import TextError
from pppl.text.language import NEITHER_LANGUAGE
from pppl.types import OnWork, Score, Scorer


class _Routed(NamedTuple):
    model: str
    context: str
    scorer: Scorer
    texts: Sequence[str]


def joined_context(of_all: str, of_group: str) -> str:
    return f"{of_all} {of_group}".strip()


def score_groups(
    scorer: Scorer, groups: Iterable[tuple[Sequence[str], str]], on_work: OnWork | None, options: dict[str, Any]
) -> Iterator[list[Score]]:
    """Each group is its texts and its context."""

    def routed(texts: Sequence[str], context: str) -> _Routed:
        context = joined_context(options.get("context", ""), context)
        with suppress(TextError):
            chosen = scorer.for_group(texts)
            return _Routed(chosen.name, context, chosen, texts)
        return _Routed("", context, scorer, texts)

    for (model, context), run in groupby((routed(*group) for group in groups), lambda group: group[:2]):
        listed, ahead = tee(run)
        scores = None
        for group in listed:
            if not model:
                yield [Score.failed(text, NEITHER_LANGUAGE) for text in group.texts]
                continue
            texts = (text for each in ahead for text in each.texts)
            scores = scores or group.scorer.score_many(texts, on_work=on_work, **options | {"context": context})
            yield list(islice(scores, len(group.texts)))
