"""Chinese slips: a character that sounds or looks like the right one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import regex
import rjieba
from pypinyin import Style, pinyin
from rapidfuzz.distance import OSA

from pppl.options import Masking
from pppl.tasks.typos.slips import Slip, Suspect
from pppl.types import Distribution, Span, TokenScore

masking: Masking = "token"
stretch = 96
reach = 2
weights: Mapping[str, float] = {
    "any slip": -1.63,
    "gain": 0.25,
    "confidence": 0.37,
    "neighbours": 0.04,
    "same sound": 0.65,
    "other tone": 0.88,
    "near sound": 0.38,
    "far sound": -2.08,
    "unrelated": -5.09,
    "similar shape": 1.63,
    "makes a word": 0.06,
    "breaks a word": -0.67,
    "in a name": -1.45,
    "particle": 0.62,
    "numeral": -3.37,
    "opposite": 0.0,  # Not fitted: learners seldom make this slip.
}

_CANDIDATES = 30
_ALL_HAN = regex.compile(r"\p{Han}+")
_NUMERALS = set("〇零一二三四五六七八九十百千万亿两壹贰叁肆伍陆柒捌玖拾佰仟")
# One sentence seldom shows which of these was meant.
_UNDECIDABLE = (set("他她它牠祂"), set("你妳您"), _NUMERALS)
# A writer may reach for a word and get its opposite: 低考 for 高考.
_ANTONYMS = "高低 大小 上下 左右 前后 内外 多少 长短 新旧 进出 开关 买卖 升降 增减 正负 强弱 快慢 冷热 轻重"
_OPPOSITES = [set(pair) for pair in _ANTONYMS.split()]
_NAME_TAGS = ("nr", "ns", "nt", "nz")
# Sounds that many accents merge.
_MERGED = re.compile(r"(?<=^[zcs])h|(?<=n)g$")


class _Shape(NamedTuple):
    phonetic: frozenset[str] = frozenset()
    """Classes of characters that share a phonetic component."""
    cangjie: str = ""
    variants: str = ""


@cache
def _shapes() -> dict[str, _Shape]:
    lines = files(__package__).joinpath("unihan.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {character: _Shape(frozenset(classes.split()), *rest) for character, classes, *rest in rows}


@cache
def _sounds(character: str) -> tuple[set[str], set[str], set[str]]:
    """Its commoner readings: with tones, without, and with merged sounds."""
    toned = set(pinyin(character, Style.TONE3, heteronym=True)[0][:3])
    plain = {reading.rstrip("1234") for reading in toned}
    return toned, plain, {re.sub("^[nr]", "l", _MERGED.sub("", reading)).replace("v", "u") for reading in plain}


def _sound(written: str, meant: str) -> str:
    ours, theirs = _sounds(written), _sounds(meant)
    for name, one, other in zip(("same sound", "other tone", "near sound"), ours, theirs, strict=True):
        if one & other:
            return name
    return "far sound" if any(OSA.distance(a, b) == 1 for a in ours[2] for b in theirs[2]) else "unrelated"


def _look_alike(one: _Shape, other: _Shape) -> bool:
    close_codes = min(len(one.cangjie), len(other.cangjie)) >= 3 and OSA.distance(one.cangjie, other.cangjie) <= 1
    return close_codes or bool(one.phonetic & other.phonetic)


@lru_cache(maxsize=256)
def _tagged(text: str) -> list[tuple[str, str]]:
    """For each character, the word that it is in and that word's part of speech."""
    return [(word, tag) for word, tag in rjieba.tag(text) for _ in word]


def _in_known_word(text: str, position: int) -> bool:
    word, _ = _tagged(text)[position]
    return len(word) > 1 and bool(rjieba.has_word(word))


def suspects(text: str, tokens: Sequence[TokenScore]) -> Iterator[Suspect]:
    for token in tokens:
        if _ALL_HAN.fullmatch(text, token.start, token.end):
            yield Suspect((token.start, token.end), token.logprob, token.distribution)


def slips(text: str, span: Span, expected: Distribution) -> Iterator[Slip]:
    source = text[slice(*span)]
    for label, logprob in expected.top(_CANDIDATES):
        if len(candidate := label.strip()) != len(source) or not _ALL_HAN.fullmatch(candidate):
            continue
        changed = [index for index in range(len(source)) if source[index] != candidate[index]]
        if len(changed) != 1:
            continue
        at, written, meant = span[0] + changed[0], source[changed[0]], candidate[changed[0]]
        shape = _shapes().get(written, _Shape())
        if meant in shape.variants or any({written, meant} <= group for group in _UNDECIDABLE):
            continue
        breaks, makes = _in_known_word(text, at), _in_known_word(text[:at] + meant + text[at + 1 :], at)
        opposite = makes and not breaks and {written, meant} in _OPPOSITES
        traits = {
            "opposite" if opposite else _sound(written, meant): True,
            "similar shape": _look_alike(shape, _shapes().get(meant, _Shape())),
            "breaks a word": breaks,
            "makes a word": makes,
            "in a name": _tagged(text)[at][1].startswith(_NAME_TAGS),
            "numeral": written in _NUMERALS,
            "particle": {written, meant} <= set("的地得"),
        }
        yield Slip((at, at + 1), meant, logprob, tuple(name for name, holds in traits.items() if holds))
