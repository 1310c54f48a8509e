"""Words as the user divided them: by the spaces of a text, or by the rows of a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import regex

from pppl.text.characters import PUNCTUATION, UNSPACED, VISIBLE, is_chinese, needs_space
from pppl.text.tokens import segment_chinese
from pppl.types import Span

_BETWEEN_SPACES = regex.compile(r"\S+")
_NO_WORD_ALONE = regex.compile(rf"{PUNCTUATION.pattern}+|['’](?:s|d|m|re|ve|ll)|n['’]t", regex.IGNORECASE)


class DividedText(NamedTuple):
    text: str
    parts: Sequence[Span]
    """Its words or regions, in order. An empty cell has an empty span."""

    @classmethod
    def into_words(cls, text: str, segmented: bool) -> Self:
        """Spaces divide it, so `dressed,` is one word. Unless it is `segmented`, Chinese is cut by a dictionary too."""

        def spans() -> Iterator[Span]:
            for found in _BETWEEN_SPACES.finditer(text):
                words = [found[0]] if segmented or not UNSPACED.search(found[0]) else segment_chinese(found[0])
                yield from pairwise(accumulate(map(len, words), initial=found.start()))

        return cls(text, [span for span in spans() if VISIBLE.search(text, *span)])

    @classmethod
    def of_cells(cls, cells: Iterable[str]) -> Self:
        """The cells as a writer would join them."""
        words = [cell.strip() if VISIBLE.search(cell) else "" for cell in cells]
        chinese, gaps = is_chinese(" ".join(words)), []
        previous, ending, quoting = "", "", False
        for word in words:
            gaps.append(" " if previous and word and _is_spaced(previous, ending, word, chinese, quoting) else "")
            previous, ending = word or previous, (ending + gaps[-1] + word)[-2:]
            quoting ^= word.count('"') % 2 == 1
        return cls._of(gaps, words)

    @classmethod
    def _of(cls, gaps: Sequence[str], parts: Sequence[str]) -> Self:
        pieces = [piece for pair in zip(gaps, parts, strict=True) for piece in pair]
        edges = list(accumulate(map(len, pieces)))
        return cls("".join(pieces), list(zip(edges[::2], edges[1::2], strict=True)))

    def singly_spaced(self, everywhere: bool = False) -> Self:
        """With one space for each run of white space, and with `everywhere` also where two parts touch."""
        gaps = [" " if everywhere or end < start else "" for (_, end), (start, _) in pairwise([(0, 0), *self.parts])]
        return self._of(gaps, [" ".join(self.text[start:end].split()) for start, end in self.parts])

    @property
    def word_ends(self) -> tuple[int, ...]:
        """A region ends a word at each of its own spaces too."""
        return tuple(word.end() for part in self.parts for word in _BETWEEN_SPACES.finditer(self.text, *part))


def _is_spaced(previous: str, ending: str, word: str, chinese: bool, quoting: bool) -> bool:
    """Whether a space goes between two cells. `ending` is that of all the text so far."""
    if UNSPACED.match(previous[-1]) or UNSPACED.match(word):
        return False
    if chinese:
        return previous[-1].isalnum() and word[0].isalnum()
    if word == '"':
        return not quoting and needs_space(ending, "a")
    return not (_NO_WORD_ALONE.fullmatch(previous) or _NO_WORD_ALONE.fullmatch(word)) or needs_space(ending, word)
