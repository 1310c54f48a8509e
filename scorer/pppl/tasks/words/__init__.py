"""Each word's log-probability, surprisal and entropy.

    logprob   = the sum over its pieces of ln P(piece | what the model may see)
    surprisal = -(logprob + ln P(a boundary follows the word) - ln P(a boundary precedes it)) / ln 2

A boundary is a token that begins a word, or the end of the text. Where the space is part of a word's first token, the
sum alone charges each word's end to the next word (Pimentel and Meister 2024; Oh and Schuler 2024).
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, tee
from pathlib import PurePath
from typing import NamedTuple, Self

from pppl.batching import Plan
from pppl.engines.base import EngineOutput, Pass
from pppl.errors import PpplError, TextError
from pppl.model import Model
from pppl.options import Options
from pppl.planners.passages import check_text
from pppl.query import Query
from pppl.score import Score, TokenScore, finite
from pppl.scorer import Scorer
from pppl.tasks import Task
from pppl.tasks.words.user_words import DividedText
from pppl.text.characters import UNSPACED, is_chinese
from pppl.text.language import languages_of
from pppl.types import Record, Span

_NATS_IN_A_BIT = math.log(2)


class Regions(NamedTuple):
    """A text that the user has divided into words or regions."""

    cells: tuple[str, ...]
    context: str = ""


Item = str | Query | Regions


class Measures(NamedTuple):
    """One model's figures for one word. A word that the model has no token for has only its counts."""

    logprob: float | None = None
    surprisal: float | None = None
    """In bits, with the word's own end counted."""
    entropy: float | None = None
    """In bits, at its first piece."""
    pieces: int | None = None
    unknown: int | None = None
    subword_logprob: float | None = None
    """For a masked model: the sum under `token` masking."""

    @classmethod
    def restored(cls, values: Sequence[float | None]) -> Self:
        """From a record, whose strict JSON has null for the infinities of a probability of zero."""
        measures = cls._make(values)
        if measures.pieces and measures.logprob is None:
            return measures._replace(logprob=-math.inf, surprisal=math.inf)
        return measures


@dataclass(frozen=True)
class ScoredWords:
    spans: Sequence[Span]
    measures: Sequence[Sequence[Measures]]
    """For each part of the text, those of each model."""
    error: str | None = None

    def to_dict(self) -> Record:
        measures = [[list(map(finite, each)) for each in word] for word in self.measures]
        return {"spans": self.spans, "measures": measures} | ({"error": self.error} if self.error else {})

    @classmethod
    def restored(cls, entry: object, record: Record) -> Self:
        measures = [list(map(Measures.restored, word)) for word in record["measures"]]
        return cls(record["spans"], measures, record.get("error"))


class _Prepared(NamedTuple):
    divided: DividedText
    context: str
    error: str | None = None


@dataclass(frozen=True)
class WordScoring(Task[Item, ScoredWords]):
    @classmethod
    def of(cls, scorers: Sequence[Scorer], options: Options) -> Self:
        return cls(scoring_words(scorers, options))

    @property
    def columns(self) -> list[dict[str, type]]:
        """For each model, the names and types of the `Measures` that it has, in their order."""
        suffixes = [f" {name}" for name in short_names(self.scorers)] if len(self.scorers) > 1 else [""]
        return [
            {
                name + suffix: int if name in ("pieces", "unknown") else float
                for name in Measures._fields
                if name != "subword_logprob" or scorer.family.maskable
            }
            for scorer, suffix in zip(self.scorers, suffixes, strict=True)
        ]

    def work(self, item: Item) -> float:
        query = Query(" ".join(item.cells), context=item.context) if isinstance(item, Regions) else item
        return sum(
            work_by_token_and_word(scorer, query) if scorer.family.maskable else scorer.work(query)
            for scorer in self.scorers
        )

    def run(self, items: Iterable[Item]) -> Iterator[ScoredWords]:
        listed, *copies = tee(map(self._prepare, items), 1 + len(self.scorers))
        for prepared, *by_model in zip(listed, *map(_measure_all, self.scorers, copies), strict=True):
            measures, errors = zip(*by_model, strict=True)
            error = prepared.error or next(filter(None, errors), None)
            yield ScoredWords(prepared.divided.parts, list(zip(*measures, strict=True)), error)

    def _prepare(self, item: Item) -> _Prepared:
        if isinstance(item, Regions):
            return _Prepared(DividedText.of_cells(item.cells), item.context)
        query = Query.of(item)
        try:
            check_text(query.text)
        except TextError as error:
            return _Prepared(DividedText("", []), "", str(error))
        return _Prepared(DividedText.into_words(query.text, self.scorer.options.segmented), query.context)


def _measure_all(scorer: Scorer, items: Iterable[_Prepared]) -> Iterator[tuple[list[Measures], str | None]]:
    # A model whose tokens are whole words must be told where the user's words end, and only a space tells it.
    needs_spaces = isinstance(scorer.model, Model) and scorer.model.tokenizer.encode("a").pretokens is None

    def as_read(divided: DividedText) -> DividedText:
        """Readers hardly notice a second space or a line break, but the next word would pay dearly for it."""
        return divided if scorer.options.as_written and not needs_spaces else divided.singly_spaced(needs_spaces)

    listed, ahead = tee((as_read(item.divided), item.context) for item in items)
    queries = (Query(divided.text, context=context, word_ends=divided.word_ends) for divided, context in ahead)
    if scorer.family.maskable:
        scores = score_by_token_and_word(scorer, queries)
    else:
        scores = ((score, score) for score in scorer.score_many(queries))
    for (divided, _), (by_token, score) in zip(listed, scores, strict=True):
        error = score.error or by_token.error or _refusal(scorer, divided.text)
        yield [Measures()] * len(divided.parts) if error else _measure(divided, score, by_token), error


def _refusal(scorer: Scorer, text: str) -> str | None:
    """A model that knows another script only by its bytes gives it figures too, but they say nothing of its words."""
    model = scorer.model.for_text(text)
    if is_chinese(text) and model.family.distributions and "zh" not in languages_of(model.vocabulary):
        return f"{model.name} knows too little Chinese to score its words. Use a model that does."
    return None


def _measure(divided: DividedText, score: Score, by_token: Score) -> list[Measures]:
    tokens = [token for token in score.tokens if not _is_end(token)]
    logprobs, subword_logprobs = ([t.logprob for t in each.tokens if not _is_end(t)] for each in (score, by_token))
    # Only a model that reads left to right is asked about the text's end. The others are shown where a word ends.
    corrected = list(_with_own_ends(score)) if _is_end(score.tokens[-1]) else logprobs
    filled = [span for span in divided.parts if span[0] < span[1]]
    measures = {
        span: Measures(
            total(pieces, logprobs),
            -total(pieces, corrected) / _NATS_IN_A_BIT,
            None if (entropy := tokens[pieces[0].place].entropy) is None else entropy / _NATS_IN_A_BIT,
            len(pieces),
            sum([tokens[piece.place].unknown for piece in pieces]),
            total(pieces, subword_logprobs),
        )
        for span, pieces in zip(filled, pieces_of(filled, tokens), strict=True)
        if pieces
    }
    return [measures.get(span, Measures(pieces=0, unknown=0)) for span in divided.parts]


def _is_end(token: TokenScore) -> bool:
    return token.token == "</s>" and token.start == token.end


def _with_own_ends(score: Score) -> Iterator[float]:
    """Each token's log-probability, where that of a boundary goes to the token before it."""
    chinese = is_chinese(score.text)
    for token, following in pairwise(score.tokens):
        if not _is_end(token):
            # Chinese would go on without a space, so the lack of one says nothing of its last word.
            unspaced = _is_end(following) and (chinese or UNSPACED.match(token.token[-1:]))
            yield token.logprob - token.boundary_logprob + (0 if unspaced else following.boundary_logprob)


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


def score_by_token_and_word(scorer: Scorer, queries: Iterable[Query]) -> Iterator[tuple[Score, Score]]:
    """Each text's scores under `token` masking and under the scorer's own.

    The two hide the same for a word's last piece, and such a pass is run once, which saves most of the second score.
    """
    by_token = scorer.using(masking="token")

    def plan(query: Query) -> Plan[tuple[Score, Score]]:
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

        def finish(outputs: Sequence[EngineOutput]) -> tuple[Score, Score]:
            first, second = ([outputs[place] for place in own] for own in wanted)
            return plans[0].finish(first), plans[1].finish(second)

        return Plan(plans[1].engine, passes, finish)

    return scorer.run_plans(
        queries, plan, lambda query, error: (Score.failed(query, error), Score.failed(query, error))
    )


def work_by_token_and_word(scorer: Scorer, query: str | Query) -> float:
    shares_passes = scorer.options.fast or scorer.options.passes  # Then the two have hardly a pass in common.
    return scorer.work(query) * (2 if shares_passes else 1 + _SHARE_OF_INNER_PIECES)
