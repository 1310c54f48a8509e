"""Where a text's sentences are, and which of its lines are hard-wrapped."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import regex
import sentencex
from rich.cells import cell_len

from pppl.text.characters import HAN, VISIBLE, trim
from pppl.types import Span

_BLOCK_CHARACTERS = 8000  # The splitter's time grows with the square of what it is given.
ENDS_SENTENCE = regex.compile(r"[.!?:…。！？：][\p{Pe}\p{Pf}\"']*\s*$", regex.REVERSE)
LINE = regex.compile(r"[^\S\r\n]*+(?:>[^\S\r\n]*+)*+(?<text>(?:[^\S\r\n]*+\S++)*+)[^\r\n]*+(?:\r\n|\r|\n|\Z)")
"""Its `text` is without the marks of a quoted email, and without spaces at its ends."""
_ITEM = regex.compile(r"\s*(?:[-*+•#|]|\(?\d+[.)、]|[一二三四五六七八九十]+、|[-=_*~]{3,}\s*$|\u3000)")
_WRAP_WIDTHS = range(24, 133)  # In columns, of which a Chinese character takes two.
_FULL_LINE = 0.75  # Of the paragraph's width.


def document_sentences(text: str) -> list[Span]:
    """A line break ends a sentence too, unless the text is hard-wrapped."""
    lines = line_spans(text) if "\n" in text or "\r" in text else [(0, len(text))]
    return [(at + start, at + end) for at, stop in lines for start, end in sentence_spans(text[at:stop])]


def line_spans(text: str) -> list[Span]:
    """The lines that are not blank, each with its line break. A hard-wrapped sentence counts as one."""
    return [(lines[0].start(), lines[-1].end()) for lines in unwrapped_lines(text)]


def unwrapped_lines(text: str) -> Iterator[list[regex.Match[str]]]:
    """The matches of `LINE` that have text, in groups that only wrapping has parted."""
    for has_text, paragraph in groupby(LINE.finditer(text), lambda line: bool(line["text"])):
        if has_text:
            lines = list(paragraph)
            group, width = lines[:1], _wrap_width([line[0].rstrip() for line in lines])
            for before, after in pairwise(lines):
                if not (width and _continues(before[0].rstrip(), after[0], after["text"], width)):
                    yield group
                    group = []
                group.append(after)
            yield group


def _wrap_width(lines: Sequence[str]) -> int | None:
    widths = sorted(map(cell_len, lines))
    width = widths[len(widths) * 9 // 10]  # A long address may stick out.
    # A web page has a few whole paragraphs among many short lines.
    too_wide = sum(each for each in widths if each >= _WRAP_WIDTHS.stop)
    if width >= _WRAP_WIDTHS.stop or too_wide > sum(widths) / 4:
        return None
    # Lines of which none ends a sentence are a list, or a corpus without punctuation.
    return width if any(map(ENDS_SENTENCE.search, lines)) else None


def _continues(line: str, next_line: str, next_text: str, width: int) -> bool:
    if ENDS_SENTENCE.search(line) or _ITEM.match(next_line):
        return False
    next_word = next_text[0] if HAN.match(next_text) else next_text.split()[0]
    is_full = width in _WRAP_WIDTHS and cell_len(f"{line} {next_word}") >= _FULL_LINE * width
    return is_full or next_text[0].islower() or line.endswith((",", "，", "、"))


def sentence_spans(text: str) -> list[Span]:
    """Those of one paragraph."""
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
