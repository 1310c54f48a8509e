"""Words or characters as tokens, for models that learn their vocabulary from a corpus."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, repeat
from typing import Literal

import regex

from pppl.distribution import Vocabulary
from pppl.text.characters import HAN, UNSPACED, joined
from pppl.text.tokens import Tokens, segment_chinese

Unit = Literal["word", "char"]
START, UNKNOWN, END = range(3)
CONTROL = ("<s>", "<unk>", "</s>")
UNKNOWN_DISCOUNT = 100  # An unknown token is this many times less likely than any known one.
_LONGEST_WORD = 20  # That discount covers a word of this many characters.

_INVISIBLE = r"\p{Cc}\p{Default_Ignorable_Code_Point}"
_MARK = rf"[^\s{_INVISIBLE}]\p{{M}}*"
_LETTERS = r"[\w--[\p{Han}\p{Cf}]]+"
_WORD = regex.compile(rf"\p{{Han}}+|{_LETTERS}(?:(?:['’]|(?<=\d)[.,](?=\d)){_LETTERS})*|{_MARK}", regex.V1)
_ASCII_WORD = re.compile(r"\w+(?:(?:'|(?<=\d)[.,](?=\d))\w+)*|[!-~]", re.ASCII)  # `re` is the faster.
_USERS_WORD = regex.compile(r"[^\s\p{P}\p{S}](?:\S*[^\s\p{P}\p{S}])?|\S")
_CHARACTER = regex.compile(rf"\s+|{_MARK}")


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
                found = [piece for left, piece, right in sides if not piece.isspace() or _is_real_space(left, right)]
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


def _is_real_space(left: str, right: str) -> bool:
    """In segmented text, a space beside Chinese only marks a word."""
    return bool(left and right) and not UNSPACED.search(left[-1] + right[0])


class WholeTokenizer:
    unknown_id: int | None = UNKNOWN

    def __init__(self, splitter: Splitter, labels: Sequence[str]) -> None:
        """`labels` begin with `CONTROL`."""
        self.splitter = splitter
        self.scores_spaces = splitter.unit == "char"
        self._labels = labels
        self._ids = {label: index for index, label in enumerate(labels) if index >= len(CONTROL)}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        spaces = [index for label, index in self._ids.items() if label == " "] if self.scores_spaces else None
        return Vocabulary(self._labels, range(len(CONTROL)), self._ids, lambda word: self.encode(word).ids, spaces)

    def encode(self, text: str, *, segmented: bool = False) -> Tokens:
        pieces = self.splitter.pieces(text, segmented)
        spans, end = [], 0
        for piece in pieces:
            start = text.index(piece, end)
            spans.append((start, end := start + len(piece)))
        labels = list(map(self.splitter.label, pieces))
        words = list(accumulate(label == " " for label in labels)) if self.scores_spaces else None
        return Tokens(text, [self._ids.get(label, UNKNOWN) for label in labels], labels, spans, words, segmented)

    def word_ids(self, text: str) -> tuple[list[str], list[int]] | None:
        """The words and the ids that `encode` gives, or None if an unknown one might cost more than its probability."""
        if text.isascii():
            pieces = labels = _ASCII_WORD.findall(text.lower() if self.splitter.lowercase else text)
        else:
            labels = list(map(self.splitter.label, pieces := self.splitter.pieces(text)))
        ids = list(map(self._ids.get, labels, repeat(UNKNOWN)))
        return None if UNKNOWN in ids and max(map(len, pieces)) > _LONGEST_WORD else (pieces, ids)

    def unknown_logprob(self, hidden: str) -> float:
        return -math.log(256) * len(hidden[_LONGEST_WORD:].encode())

    def decode(self, ids: Sequence[int]) -> str:
        labels = [self._labels[index] for index in ids]
        return "".join(labels) if self.scores_spaces else reduce(joined, labels, "")


_SPACED_WORD = re.compile(r"\S+", re.ASCII)  # KenLM splits at ASCII white space only.


class WordIds(dict[str, int]):
    def __missing__(self, word: str) -> int:
        return UNKNOWN


@dataclass(eq=False)
class SpacedWordTokenizer:
    labels: Sequence[str]
    """They begin with `CONTROL`."""
    ids: Mapping[str, int]
    """It answers for every word, with `UNKNOWN` if need be."""
    unknown_id: int | None = UNKNOWN
    scores_spaces: bool = False

    @cached_property
    def vocabulary(self) -> Vocabulary:
        words = {word: index for word, index in self.ids.items() if index >= len(CONTROL)}
        return Vocabulary(self.labels, range(len(CONTROL)), words, lambda word: self.encode(word).ids)

    def encode(self, text: str, *, segmented: bool = False) -> Tokens:
        found = list(_SPACED_WORD.finditer(text))
        words = [word[0] for word in found]
        return Tokens(text, [self.ids[word] for word in words], words, [word.span() for word in found], None)

    def word_ids(self, text: str) -> tuple[list[str], list[int]]:
        """The words and the ids that `encode` gives. The only printable space is ASCII's."""
        words = text.split() if text.isprintable() else _SPACED_WORD.findall(text)
        return words, list(map(self.ids.__getitem__, words))

    def unknown_logprob(self, hidden: str) -> float:
        """Nothing more than `<unk>` costs, so that scores equal KenLM's."""
        return 0.0

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self.labels[index] for index in ids)
