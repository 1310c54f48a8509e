"""The stretches of a text that a model reads on their own, each with its context."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from pppl.errors import PpplError, TextError
from pppl.options import Options
from pppl.text.characters import SURROGATE, VISIBLE, needs_space, trim
from pppl.text.sentences import sentence_spans
from pppl.text.tokens import Tokenizer, Tokens
from pppl.types import Query, Span

MAX_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Passage:
    """Positions count from the start of the context."""

    context: Tokens | None
    tokens: Tokens
    offset: int
    """Where it starts in the user's text."""
    chosen: range
    """Which of `tokens` are scored."""
    together: bool = False
    """Whether they are all hidden at once."""

    @property
    def lead(self) -> int:
        return len(self.context.ids) if self.context else 0

    @property
    def ids(self) -> Sequence[int]:
        return [*self.context.ids, *self.tokens.ids] if self.context else self.tokens.ids

    @property
    def scored(self) -> range:
        return range(self.lead + self.chosen.start, self.lead + self.chosen.stop)

    @cached_property
    def cuts(self) -> list[int]:
        """Where each word starts, and where the last one ends."""
        before = [word.start for word in self.context.words] if self.context else []
        own = [self.lead + word.start for word in self.tokens.words]
        return [*before, *own, self.lead + len(self.tokens.ids)]

    def words_in(self, part: range) -> list[range]:
        """The words that overlap `part`, clipped to it."""
        inner = self.cuts[bisect_right(self.cuts, part.start) : bisect_left(self.cuts, part.stop)]
        return list(map(range, [part.start, *inner], [*inner, part.stop]))


def check_many(texts: object) -> None:
    """A string would be taken for a list of its characters."""
    if isinstance(texts, str):
        raise PpplError("This call takes many texts. Put a single one in a list.")


def check_text(text: str, may_be_empty: bool = False) -> None:
    if len(text) > MAX_CHARACTERS:
        raise TextError(f"The text is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
    if not text.isascii() and (found := SURROGATE.search(text)):
        raise TextError(f"The text is not valid Unicode: character {found.start()} is a lone surrogate.")
    if not may_be_empty and not VISIBLE.search(text):
        raise TextError("The text is empty.")


def passages(
    tokenizer: Tokenizer, query: Query, options: Options, context: str = "", ending: int | None = None
) -> Iterator[Passage]:
    """`ending` is a token to score after each passage."""
    text, context = query.text, context.strip()
    if query.blank and query.span:
        # A token that is there already keeps its neighbours' tokens as they are, `##` and all.
        plain = next(passages(tokenizer, Query(text, query.span), options, context), None)
        spans = [plain.tokens.spans[index] for index in plain.chosen] if plain else []
        if plain and [(start + plain.offset, end + plain.offset) for start, end in spans] == [query.span]:
            yield plain
        else:
            yield _around_blank(tokenizer, text, query.span, options, context)
        return
    if tokenizer.scores_spaces and needs_space(context, text.strip()):
        context += " "
    seen = tokenizer.encode(context, segmented=options.segmented) if context else None
    for start, end in sentence_spans(text) if options.sentences else [trim(text, 0, len(text))]:
        stretch = text[start:end]
        tokens = tokenizer.encode(stretch, segmented=options.segmented, after_space=needs_space(context, stretch))
        if ending is not None:
            tokens = tokens.followed_by(_single("", ending, "</s>"))
        chosen = range(len(tokens.ids)) if query.span is None else _overlapping(tokens, query.span, start)
        if chosen:
            yield Passage(seen, tokens, start, chosen, query.together)


def _single(text: str, token: int, label: str) -> Tokens:
    return Tokens(text, [token], [label], [(0, len(text))], [None])


def _around_blank(tokenizer: Tokenizer, text: str, span: Span, options: Options, context: str) -> Passage:
    before, after = text[: span[0]].lstrip(), text[span[1] :].rstrip()
    before = context + " " * needs_space(context, before or "a") + before
    left = tokenizer.encode(before if tokenizer.scores_spaces else before.rstrip(), segmented=options.segmented)
    # Any known token will do, since the model does not see the one that it predicts.
    blank = _single(text[slice(*span)], next(iter(tokenizer.vocabulary.words.values())), "___")
    return Passage(left, blank.followed_by(tokenizer.encode(after, segmented=options.segmented)), span[0], range(1))


def _overlapping(tokens: Tokens, span: Span, offset: int) -> range:
    low, high = span[0] - offset, span[1] - offset
    inside = [i for i, (start, end) in enumerate(tokens.spans) if start < high and max(end, start + 1) > low]
    return range(inside[0], inside[-1] + 1) if inside else range(0)
