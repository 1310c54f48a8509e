"""A few lines of a document, the prose that they hold, and the way from an edit of the prose to edits of the lines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

from rapidfuzz.distance import Hamming, Levenshtein

from pppl.text.characters import HAN, VISIBLE
from pppl.text.edits import Edit, EditedText
from pppl.types import Span

PARAGRAPH_BREAK = "\n\n"
CHANGED_MEANWHILE = "It changed while it was being checked. Run the same command again."
Changes = Mapping[int, tuple[str, str]]
"""By the number of a line: what stands at its start, and what is to stand there. A table's row may be several lines."""


class Piece(NamedTuple):
    """A part of the prose. Only a piece that reads exactly as it is written can be edited."""

    text: str
    line: int = 0
    start: int | None = None
    """Where in its line it stands; None if it cannot be edited."""
    is_code: bool = False


@dataclass(frozen=True)
class Block:
    """In a Word file, a paragraph counts as a line."""

    lines: Mapping[int, str]
    """By number, as they are written, without their line ends."""
    pieces: Sequence[Piece]

    @cached_property
    def prose(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @cached_property
    def code(self) -> tuple[Span, ...]:
        """The spans of the prose that are there only as context."""
        ends = accumulate(len(piece.text) for piece in self.pieces)
        return tuple(
            (end - len(piece.text), end) for piece, end in zip(self.pieces, ends, strict=True) if piece.is_code
        )

    @cached_property
    def _places(self) -> list[tuple[int, int] | None]:
        """The line and the index of each character of the prose."""
        return [
            None if piece.start is None else (piece.line, piece.start + index)
            for piece in self.pieces
            for index in range(len(piece.text))
        ]

    def place(self, edit: Edit) -> dict[int, Edit]:
        """The same edit, as one for each line that it changes. Empty if it would damage the markup or the lines."""
        if not edit.replacement:
            return self._deletion(edit)
        if whole := self._unbroken(edit):
            return dict([whole])
        parts = [self._unbroken(part) for part in character_edits(self.prose, edit)]
        if None in parts:
            return {}
        by_line = groupby(filter(None, parts), key=lambda part: part[0])
        return {line: _merged(self.lines[line], [edit for _, edit in some]) for line, some in by_line}

    def _place_at(self, index: int) -> tuple[int, int] | None:
        return self._places[index] if 0 <= index < len(self._places) else None

    def _unbroken(self, edit: Edit) -> tuple[int, Edit] | None:
        """The edit in its line, if no markup or line end lies inside it."""
        start, end, replacement = edit
        if start == end and (before := self._place_at(start - 1)):
            return before[0], Edit(before[1] + 1, before[1] + 1, replacement)
        if not (first := self._place_at(start)):
            return None
        line, index = first
        if any(self._places[at] != (line, index + at - start) for at in range(start, end)):
            return None
        return line, Edit(index, index + end - start, replacement)

    def _deletion(self, edit: Edit) -> dict[int, Edit]:
        """Several spans may give the same prose, as either `the` of `the the` does. One that leaves text beside it is
        taken, since an empty line or an empty pair of emphasis marks would change the document's structure."""
        length = edit.end - edit.start
        for shift in 0, -1, 1, -length, length:
            start, end = edit.start + shift, edit.end + shift
            low, high = min(start, edit.start), max(start, edit.start)
            same = low >= 0 and self.prose[low:high] == self.prose[low + length : high + length]
            wider = Edit(start - 1, end, ""), Edit(start, end + 1, "")
            if same and any(each.end <= len(self.prose) and self._unbroken(each) for each in wider):
                return dict(filter(None, [self._unbroken(Edit(start, end, ""))]))
        return {}


def character_edits(text: str, edit: Edit) -> Iterator[Edit]:
    """The changes of single characters that come to the same as `edit`. As many characters as can be stay in place."""
    old, new = text[edit.start : edit.end], edit.replacement
    steps = Levenshtein.editops(old, new)
    if len(old) == len(new) and Hamming.distance(old, new) == len(steps):
        steps = Hamming.editops(old, new)
    for step in steps:
        start = edit.start + step.src_pos
        yield Edit(start, start + (step.tag != "insert"), "" if step.tag == "delete" else new[step.dest_pos])


def _merged(line: str, edits: Sequence[Edit]) -> Edit:
    start, end = edits[0].start, edits[-1].end
    return Edit(start, end, EditedText(line[:end], edits).text[start:])


def line_join(before: str, after: str) -> Piece:
    """What a line end inside a paragraph reads as. Chinese is wrapped with no space."""
    return Piece("" if HAN.search(before[-2:]) or HAN.match(after) else " ")


def blocks_of(lines: Mapping[int, str], pieces: Iterable[Piece]) -> Iterator[Block]:
    """One block with the lines that the pieces come from, or none if they hold nothing to check."""
    pieces = list(pieces)
    if any(piece.start is not None and VISIBLE.search(piece.text) for piece in pieces):
        yield Block({piece.line: lines[piece.line] for piece in pieces if piece.start is not None}, pieces)
