"""What `words` and `compare` share: scorers that score words, and which tokens make up each word."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple

from pppl.batching import Plan
from pppl.engines.base import Pass, Reading
from pppl.errors import PpplError
from pppl.options import Options
from pppl.query import Query
from pppl.score import Score, TokenScore
from pppl.scorer import Scorer
from pppl.types import Span

_SHARE_OF_INNER_PIECES = 0.3  # About how many tokens are not the last of their word: fewer in English, more in Chinese.


def scoring_words(scorers: Sequence[Scorer], options: Options) -> tuple[Scorer, ...]:
    """Masked models take `word` masking, unless `whole-word` is asked for. Others beside them take none."""
    for scorer in scorers:
        if not scorer.family.words:
            raise PpplError(f"{scorer.name} gives no scores to words: {scorer.family.description}.")
    for_masked = replace(options, masking="word") if options.masking == "token" else options
    for_others = replace(options, masking="token") if any(each.family.maskable for each in scorers) else options
    return tuple(scorer.using(for_masked if scorer.family.maskable else for_others) for scorer in scorers)


def short_names(scorers: Sequence[Scorer]) -> list[str]:
    """A different name for each model's columns."""
    names = [PurePath(scorer.name).name or scorer.name for scorer in scorers]
    return [name if names.count(name) == 1 else f"{name} {number}" for number, name in enumerate(names, 1)]


class Piece(NamedTuple):
    place: int
    """Of the token, among those of the text."""
    share: float
    """Less than 1 for a token that spans several words, which share it by their characters."""


def pieces_of(words: Sequence[Span], tokens: Sequence[TokenScore]) -> list[list[Piece]]:
    """The tokens of each word. White space belongs to the word after it."""
    pieces: list[list[Piece]] = [[] for _ in words]
    starts, ends = [start for start, _ in words], [max(end, start + 1) for start, end in words]
    for place, token in enumerate(tokens):
        first = min(bisect_right(ends, token.start), len(words) - 1)
        owners = range(first, max(first + 1, bisect_left(starts, token.end)))
        held = [max(1, min(ends[owner], token.end) - max(starts[owner], token.start)) for owner in owners]
        for owner, characters in zip(owners, held, strict=True):
            pieces[owner].append(Piece(place, characters / sum(held)))
    return pieces


def total(pieces: Iterable[Piece], values: Sequence[float]) -> float:
    """A word's part of `values`, which has one for each token."""
    return sum([values[place] * share for place, share in pieces])


@dataclass(frozen=True)
class _TwoScores(Score):
    both: tuple[Score, Score] | None = None


def score_by_token_and_word(scorer: Scorer, queries: Iterable[Query]) -> Iterator[tuple[Score, Score]]:
    """Each text's scores under `token` masking and under the scorer's own.

    The two hide the same for a word's last piece, and such a pass is run once, which saves most of the second score.
    """
    by_token = scorer.using(masking="token")

    def plan(query: Query) -> Plan:
        plans = by_token.plan(query), scorer.plan(query)
        windows: dict[bytes, int] = {}
        places: dict[object, int] = {}
        passes: list[Pass] = []

        def place_of(one: Pass) -> int:
            key = windows.setdefault(one.ids.tobytes(), len(windows)), tuple(one.read), tuple(one.hide)
            if places.setdefault(key, len(passes)) == len(passes):
                passes.append(one)
            return places[key]

        wanted = [list(map(place_of, each.passes)) for each in plans]

        def finish(readings: Iterable[Reading]) -> Score:
            listed = list(readings)
            first, second = (
                each.finish([listed[place] for place in own]) for each, own in zip(plans, wanted, strict=True)
            )
            return _TwoScores(second.text, second.tokens, both=(first, second))

        return Plan(plans[1].engine, passes, finish)

    for score in scorer.score_planned(queries, plan):
        yield score.both if isinstance(score, _TwoScores) and score.both else (score, score)


def work_by_token_and_word(scorer: Scorer, query: str | Query) -> float:
    shares_passes = scorer.options.fast or scorer.options.passes  # Then the two have hardly a pass in common.
    return scorer.work(query) * (2 if shares_passes else 1 + _SHARE_OF_INNER_PIECES)
