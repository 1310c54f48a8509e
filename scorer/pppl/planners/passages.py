"""The parts of a text that a model reads on their own, each tokenized after its context."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise

from pppl.errors import PpplError, TextError
from pppl.options import Options
from pppl.query import Blank, Query
from pppl.text.characters import SURROGATE, VISIBLE, needs_space, trim
from pppl.text.edits import EditedText
from pppl.text.sentences import document_sentences
from pppl.text.tokens import Tokenizer, Tokens
from pppl.types import Span

MAX_CHARACTERS = 4_000_000
_SPARE_TOKENS = 32  # Where a context is cut, its first tokens may change, so those must lie out of the window.


@dataclass(frozen=True)
class Passage:
    tokens: Tokens
    """Those of the context, then those of the text or of one of its sentences."""
    scored: range
    """Which of the tokens are scored."""
    locate: Callable[[Span], Span]
    """From the span of a token to its span in the user's text."""
    together: bool = False
    """Whether the scored tokens are all hidden at once."""
    unmasked: bool = False
    """Whether the model sees the scored tokens."""
    hidden: Sequence[int] = ()
    """Tokens that stand for blanks, and that the model never sees."""
    source: Sequence[int] | None = None
    """The context's tokens, for a model that reads them apart."""
    word_ends: Sequence[int] = ()
    """In the user's text, if the user's words take the place of the tokenizer's."""

    @cached_property
    def cuts(self) -> list[int]:
        """Where each word starts, and where the last one ends."""
        if not self.word_ends:
            return [*(word.start for word in self.tokens.words), len(self.tokens.ids)]
        first, ends = self.scored.start, self.word_ends
        in_context = [word.start for word in self.tokens.words if word.start < first] if first else []
        neighbours = enumerate(pairwise(map(self.locate, self.tokens.spans[first:])), first + 1)
        own = [
            index
            for index, ((start, end), (next_start, _)) in neighbours
            if bisect_right(ends, max(start, end - 1)) < bisect_right(ends, next_start)
        ]
        return [*in_context, first, *own, len(self.tokens.ids)]

    def words_in(self, part: range) -> list[range]:
        """The words that overlap `part`, clipped to it."""
        inner = self.cuts[bisect_right(self.cuts, part.start) : bisect_left(self.cuts, part.stop)]
        return list(map(range, [part.start, *inner], [*inner, part.stop]))


def check_many(texts: object) -> None:
    """Going through a string would give its characters, and through a table the names of its columns."""
    if isinstance(texts, Mapping) or hasattr(texts, "columns") or hasattr(texts, "column_names"):
        raise PpplError('This is a whole table. Give its texts, as in `frame["text"]`.')
    if isinstance(texts, str):
        raise PpplError("This call takes many texts. Put a single one in a list.")


def check_text(text: str, may_be_empty: bool = False, name: str = "text") -> None:
    if len(text) > MAX_CHARACTERS:
        raise TextError(f"The {name} is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
    if not text.isascii() and (found := SURROGATE.search(text)):
        raise TextError(f"The {name} is not valid Unicode: character {found.start()} is a lone surrogate.")
    if not may_be_empty and not VISIBLE.search(text):
        raise TextError(f"The {name} is empty.")


@dataclass(frozen=True)
class PassageReader:
    tokenizer: Tokenizer
    rewrite: Callable[[str], EditedText] = EditedText
    """Puts marks in the forms that the model knows."""
    end_id: int | None = None
    """A token to score after each passage."""
    context_is_source: bool = False

    def passages(self, query: Query, options: Options) -> Iterator[Passage]:
        text = query.text
        if options.sentences and options.window and not self.context_is_source:
            options = replace(options, context=self._end_of_context(options, 2 * options.window + _SPARE_TOKENS))
        for part in document_sentences(text) if options.sentences else [trim(text, 0, len(text))]:
            passage, place = self._whole(text, part, options)
            tokens = passage.tokens
            if self.end_id is not None:
                tokens = tokens.followed_by(_one_token("", self.end_id, "</s>"))
            scored = range(len(tokens.ids))
            if query.span or (options.context.strip() and not self.context_is_source):
                scored = _overlapping(tokens, place(query.span or (part[0], part[1] + 1)))
            if scored:
                yield Passage(
                    tokens, scored, passage.locate, query.together, source=passage.source, word_ends=query.word_ends
                )

    def _end_of_context(self, options: Options, tokens: int) -> str:
        """A context is tokenized again with each sentence, which would cost more than a small window's passes."""
        spans = self._encode(options.context, options).spans if options.context else ()
        return options.context[spans[-tokens][0] :] if len(spans) > tokens else options.context

    def around_blank(self, blank: Blank, options: Options) -> Passage:
        start, end = trim(blank.text, 0, len(blank.text))
        edges = [start, end, *blank.span]
        passage, place = self._whole(blank.text, (min(edges) if start < end else 0, max(edges)), options)
        tokens, span, others = passage.tokens, place(blank.span), list(map(place, blank.others))
        # A blank that is one token already keeps its neighbours' tokens as they are, `##` and all.
        if others or tokens.spans.count(span) != 1:
            tokens = self._with_blanks(tokens.text, sorted([span, *others]), options)
        index = len(tokens.spans) - 1 - list(tokens.spans)[::-1].index(span)
        hidden = [tokens.spans.index(other) for other in others]
        return replace(passage, tokens=tokens, scored=range(index, index + 1), hidden=hidden)

    def _encode(self, text: str, options: Options) -> Tokens:
        return self.tokenizer.encode(text, segmented=options.segmented)

    def _whole(self, text: str, part: Span, options: Options) -> tuple[Passage, Callable[[Span], Span]]:
        """A part of the text after its context, with nothing yet scored; and the way from a user's span to its own."""
        context, source = options.context.lstrip(), None
        if self.context_is_source and context:
            context, source = "", self._encode(self.rewrite(context.rstrip()).text, options).ids or None
        own, indent = text[slice(*part)], text[: part[0]] if context else ""
        if context and not context[-1].isspace():
            # White space that the user put between the two is kept, as a part of the context.
            if indent.isspace():
                context += indent
            elif needs_space(context, own or "a"):
                context += " "
        edited, shift = self.rewrite(context + own), part[0] - len(context)

        def locate(span: Span) -> Span:
            start, end = edited.original_span(span)
            return max(part[0], start + shift), max(part[0], end + shift)

        def place(span: Span) -> Span:
            return edited.edited_span((max(part[0], span[0]) - shift, max(part[0], span[1]) - shift))

        tokens = self._after_context(edited.text, place(part)[0], options)
        return Passage(tokens, range(0), locate, source=source), place

    def _after_context(self, text: str, start: int, options: Options) -> Tokens:
        """Tokenizes a context and a text as one, as the model met such text, unless a token would span both."""
        tokens = self._encode(text, options)
        if start and any(first < start < last for first, last in tokens.spans):
            return self._encode(text[:start], options).followed_by(self._encode(text[start:], options))
        return tokens

    def _with_blanks(self, text: str, blanks: Sequence[Span], options: Options) -> Tokens:
        # Any known token can stand for a blank, since the model never sees it.
        stand_in, pieces, done = next(iter(self.tokenizer.vocabulary.words.values())), [], 0
        for start, end in blanks:
            before = text[done:start]
            # The space before a word is a part of that word's token, so it is the blank's to predict.
            visible = before if self.tokenizer.scores_spaces else before.rstrip(" ")
            pieces.append(replace(self._encode(visible, options), text=before))
            pieces.append(_one_token(text[start:end], stand_in, "___"))
            done = end
        return reduce(Tokens.followed_by, [*pieces, self._encode(text[done:], options)])


def _one_token(text: str, token: int, label: str) -> Tokens:
    return Tokens(text, [token], [label], [(0, len(text))], [None])


def _overlapping(tokens: Tokens, span: Span) -> range:
    """A token of white space has an empty span. A space belongs to the word after it, and a line break does not."""
    low, high = span
    after_line_break = tokens.text[low - 1 : low] in ("\n", "\r", "\t")
    inside = [
        index
        for index, (start, end) in enumerate(tokens.spans)
        if start < high and (end > low or (start == low and not after_line_break))
    ]
    return range(inside[0], inside[-1] + 1) if inside else range(0)
