"""Words or characters as tokens, for models that learn their vocabulary from a corpus."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

import regex

from pppl.text.characters import HAN, needs_space
from pppl.text.tokens import Tokens, segment_chinese
from pppl.types import Vocabulary

Unit = Literal["word", "char"]
START, UNKNOWN, END = range(3)
CONTROL = ("<s>", "<unk>", "</s>")

_INVISIBLE = r"\p{Cc}\p{Default_Ignorable_Code_Point}"
_MARK = rf"[^\s{_INVISIBLE}]\p{{M}}*"
_LETTERS = r"[\w--[\p{Han}\p{Cf}]]+"
_WORD = regex.compile(rf"\p{{Han}}+|{_LETTERS}(?:(?:['’]|(?<=\d)[.,](?=\d)){_LETTERS})*|{_MARK}", regex.V1)
_ASCII_WORD = regex.compile(r"\w+(?:(?:'|(?<=\d)[.,](?=\d))\w+)*|[!-~]", regex.ASCII)
_USERS_WORD = regex.compile(r"[^\s\p{P}\p{S}](?:\S*[^\s\p{P}\p{S}])?|\S")
_CHARACTER = regex.compile(rf"\s+|{_MARK}")
_CLOSING, _OPENING = ".,;:!?%)]}”’", "([{“‘"


@dataclass(frozen=True)
class Splitter:
    unit: Unit
    lowercase: bool

    def pieces(self, text: str, segmented: bool = False) -> list[str]:
        """As they stand in the text."""
        if self.unit == "char":
            found: list[str] = _CHARACTER.findall(text)
            if segmented:
                sides = zip(["", *found], found, [*found[1:], ""], strict=False)
                found = [piece for left, piece, right in sides if not piece.isspace() or needs_space(left, right)]
            return found
        if segmented or text.isascii():
            return list((_USERS_WORD if segmented else _ASCII_WORD).findall(text))
        return [word for run in _WORD.findall(text) for word in (segment_chinese(run) if HAN.match(run) else [run])]

    def label(self, piece: str) -> str:
        """As the vocabulary holds it."""
        if piece.isspace():
            return " "
        piece = piece.lower() if self.lowercase else piece
        return piece if piece.isascii() else unicodedata.normalize("NFC", piece).replace("’", "'")


class PlainTokenizer:
    unknown_id: int | None = UNKNOWN

    def __init__(self, splitter: Splitter, labels: Sequence[str]) -> None:
        """`labels` begin with `CONTROL`."""
        self.splitter = splitter
        self.scores_spaces = splitter.unit == "char"
        self._labels = labels
        self._ids = {label: index for index, label in enumerate(labels) if index >= len(CONTROL)}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self._labels, range(len(CONTROL)), self._ids)

    def encode(self, text: str, *, segmented: bool = False, after_space: bool = False) -> Tokens:
        pieces = self.splitter.pieces(text, segmented)
        spans, end = [], 0
        for piece in pieces:
            start = text.index(piece, end)
            spans.append((start, end := start + len(piece)))
        labels = list(map(self.splitter.label, pieces))
        words = list(accumulate(label == " " for label in labels)) if self.scores_spaces else None
        return Tokens(text, [self._ids.get(label, UNKNOWN) for label in labels], labels, spans, words, segmented)

    def decode(self, ids: Sequence[int]) -> str:
        text = ""
        for label in (self._labels[index] for index in ids):
            spaced = needs_space(text, label) and label not in _CLOSING and text[-1] not in _OPENING
            text += " " * (spaced and not self.scores_spaces) + label
        return text
