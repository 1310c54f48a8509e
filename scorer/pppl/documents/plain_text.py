"""Plain text, whose paragraphs may be hard-wrapped, or which may hold one text a line."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise

import regex
from rich.cells import cell_len

from pppl.documents.blocks import Block, Piece, blocks_of, line_join
from pppl.text.characters import HAN

ENDS_SENTENCE = regex.compile(r"[.!?:…。！？：][\p{Pe}\p{Pf}\"']*\s*$", regex.REVERSE)
_ITEM = regex.compile(r"\s*(?:[-*+•#|]|\(?\d+[.)、]|[一二三四五六七八九十]+、|[-=_*~]{3,}\s*$|\u3000)")
_QUOTED = regex.compile(r"(?:\s*>)*\s*")
_LINES_AT_ONCE = 1000
_WRAP_WIDTHS = range(24, 133)  # In columns, of which a Chinese character takes two.
_FULL_LINE = 0.75  # Of the paragraph's width.


def blocks(lines: Iterable[tuple[int, str]]) -> Iterator[Block]:
    for has_text, run in groupby(lines, key=lambda line: bool(line[1].strip())):
        while has_text and (some := dict(islice(run, _LINES_AT_ONCE))):
            yield from _unwrapped(some)


def _unwrapped(lines: dict[int, str]) -> Iterator[Block]:
    """Lines with no blank one between them. Those that share a sentence become one block."""
    widths = sorted(cell_len(line.rstrip()) for line in lines.values())
    width = widths[len(widths) * 9 // 10]  # A long address may stick out.
    # Lines of which none ends a sentence are a list, or a corpus without punctuation.
    may_be_wrapped = width < _WRAP_WIDTHS.stop and any(map(ENDS_SENTENCE.search, lines.values()))
    own = [_piece(number, line) for number, line in lines.items()]
    pieces = own[:1]
    for before, after in pairwise(own):
        if may_be_wrapped and _continues(lines[before.line].rstrip(), lines[after.line], after.text, width):
            pieces += [line_join(before.text, after.text), after]
        else:
            yield from blocks_of(lines, pieces)
            pieces = [after]
    yield from blocks_of(lines, pieces)


def _piece(number: int, line: str) -> Piece:
    text = _QUOTED.sub("", line, count=1)
    return Piece(text.rstrip(), number, len(line) - len(text))


def _continues(line: str, next_line: str, next_text: str, width: int) -> bool:
    if not next_text or ENDS_SENTENCE.search(line) or _ITEM.match(next_line):
        return False
    next_word = next_text[0] if HAN.match(next_text) else next_text.split()[0]
    is_full = width in _WRAP_WIDTHS and cell_len(f"{line} {next_word}") >= _FULL_LINE * width
    return is_full or next_text[0].islower() or line.endswith((",", "，", "、"))
