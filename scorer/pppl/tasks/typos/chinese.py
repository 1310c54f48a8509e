"""Chinese slips: a character that sounds or looks like the right one, or two that sound like the right word."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise, product, takewhile
from typing import NamedTuple

import regex
import rjieba

from pppl.distribution import Distribution
from pppl.options import Masking
from pppl.query import Query
from pppl.score import TokenScore
from pppl.tasks.typos.slips import Slip, Suspect
from pppl.tasks.typos.sounds import differences, sound_alike
from pppl.tasks.typos.unihan import entry, look_alike

masking: Masking = "token"
stretch = 96
reach = 2
weights: Mapping[str, float] = {
    "any slip": -0.21,
    "gain": 0.28,
    "confidence": 0.33,
    "neighbours": 0.03,
    "other tone": -0.3,
    "merged final": -0.59,
    "near initial": -1.34,
    "near final": -3.5,
    "other initial": -3.57,
    "other final": -4.25,
    "rare reading": -3.91,
    "similar shape": 1.55,
    "makes a word": 0.14,
    "breaks a word": -0.93,
    "in a name": -1.73,
    "numeral": -2.96,
    "two characters": -1.34,
    "two for a common word": 3.69,
    "opposite": -0.9,  # Not fitted: learners seldom make this slip.
}

_CANDIDATES = 60
_ODD_PAIR = -7.0  # Neighbours that are no word may stand for one if their log-probabilities add up to less.
_COMMON_WORD = 500  # Occurrences, of the 60 million that the segmenter's dictionary counts.
_LONGEST_WORD = 6
_ALL_HAN = regex.compile(r"\p{Han}+")
_NUMERALS = set("〇零一二三四五六七八九十百千万亿两壹贰叁肆伍陆柒捌玖拾佰仟")
# One sentence seldom shows which of these was meant.
_UNDECIDABLE = (set("他她它牠祂"), set("你妳您"), _NUMERALS)
# A writer may reach for a word and get its opposite: 低考 for 高考.
_ANTONYMS = "高低 大小 上下 左右 前后 内外 多少 长短 新旧 进出 开关 买卖 升降 增减 正负 强弱 快慢 冷热 轻重"
_OPPOSITES = [set(pair) for pair in _ANTONYMS.split()]
_NAME_TAGS = ("nr", "ns", "nt", "nz")


class _Place(NamedTuple):
    word: str
    within: int
    tag: str

    @property
    def known(self) -> bool:
        return len(self.word) > 1 and bool(rjieba.has_word(self.word))


@lru_cache(maxsize=256)
def _places(text: str) -> list[_Place]:
    """For each character, the word that it is in and that word's part of speech."""
    return [_Place(word, index, tag) for word, tag in rjieba.tag(text) for index in range(len(word))]


def suspects(text: str, tokens: Sequence[TokenScore]) -> Iterator[Suspect]:
    han = [token for token in tokens if _ALL_HAN.fullmatch(text, token.start, token.end)]
    yield from (Suspect((token.start, token.end), [token]) for token in han)
    # Each half of a wrong word makes the other look right, so they are hidden together.
    for first, second in pairwise(han):
        if first.end == second.start == first.start + 1 == second.end - 1:
            span = first.start, second.end
            if _places(text)[first.start][:2] == (text[slice(*span)], 0) or first.logprob + second.logprob < _ODD_PAIR:
                yield Suspect(span, [first, second], Query(text, span, distributions=True, together=True))


def _rivals(source: str, expected: Distribution, least: float) -> Iterator[tuple[int, str, float]]:
    """Likely tokens that differ from `source` in one character: where, that character, and their log-probability."""
    for label, logprob in takewhile(lambda likely: likely[1] > least, expected.top(_CANDIDATES)):
        if len(candidate := label.strip()) == len(source) and _ALL_HAN.fullmatch(candidate):
            changed = [index for index in range(len(source)) if source[index] != candidate[index]]
            if len(changed) == 1 and _decidable(source[changed[0]], candidate[changed[0]]):
                yield changed[0], candidate[changed[0]], logprob


def _decidable(written: str, meant: str) -> bool:
    return meant not in entry(written).variants and not any({written, meant} <= group for group in _UNDECIDABLE)


def slips(text: str, suspect: Suspect, expected: Sequence[Distribution]) -> Iterator[Slip]:
    start, source = suspect.span[0], text[slice(*suspect.span)]
    if len(expected) == 1:
        for index, meant, logprob in _rivals(source, expected[0], suspect.logprob):
            yield _slip(text, start + index, meant, logprob)
    elif len(expected) == len(source):  # A byte-level model may have more tokens than characters.
        alike = [
            [
                (meant, logprob)
                for _, meant, logprob in _rivals(written, there, suspect.logprob)
                if sound_alike(written, meant)
            ]
            for written, there in zip(source, expected, strict=True)
        ]
        for (first, one), (second, other) in product(*alike):
            if rjieba.has_word(first + second):
                yield _slip(text, start, first + second, one + other)


def _slip(text: str, start: int, meant: str, logprob: float) -> Slip:
    end = start + len(meant)
    written, near = text[start:end], max(0, start - _LONGEST_WORD)
    before = _places(text)[start:end]
    after = _places(text[near:start] + meant + text[end : end + _LONGEST_WORD])[start - near : end - near]
    breaks, makes = before[0].known and before[0].word == before[-1].word, after[0].known
    opposite = makes and not breaks and {written, meant} in _OPPOSITES
    sounds = [name for one, place in zip(written, after, strict=True) for name in differences(one, *place[:2])]
    traits = {
        "opposite": opposite,
        "similar shape": len(meant) == 1 and look_alike(written, meant),
        "breaks a word": breaks,
        "makes a word": makes,
        "in a name": any(place.tag.startswith(_NAME_TAGS) for place in before),
        "numeral": not _NUMERALS.isdisjoint(written),
        "two characters": len(meant) == 2,
        "two for a common word": len(meant) == 2 and rjieba.suggest_freq(meant) > _COMMON_WORD,
    }
    return Slip((start, end), meant, logprob, (*sounds * (not opposite), *filter(traits.get, traits)))
