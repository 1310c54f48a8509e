"""Where a paragraph's sentences are."""

from collections.abc import Iterator

import sentencex

from pppl.text.characters import VISIBLE, trim
from pppl.types import Span

_BLOCK_CHARACTERS = 8000  # The splitter's time grows with the square of what it is given.


def sentence_spans(text: str) -> list[Span]:
    spans, start, searched = [], 0, 0
    for end in _ends(text):
        if VISIBLE.search(text, searched, end):
            spans.append(trim(text, start, end))
            start = end
        searched = end
    return spans


def _ends(text: str) -> Iterator[int]:
    """Near a block's edge the splitter cannot see what follows, so that part is read again with the next block."""
    start = 0
    while start < len(text):
        block, settled = text[start : start + _BLOCK_CHARACTERS], _BLOCK_CHARACTERS * 3 // 4
        # The English rules end sentences at Chinese marks too, and know `Dr.` as the Chinese ones do not.
        ends = sorted({found["end_index"] for found in sentencex.get_sentence_boundaries("en", block)})
        if start + len(block) == len(text):
            yield from (start + end for end in ends)
            break
        ends = [end for end in ends if 0 < end <= settled]
        yield from (start + end for end in ends)
        start += ends[-1] if ends else settled
    yield len(text)
