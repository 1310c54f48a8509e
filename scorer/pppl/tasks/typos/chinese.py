"""Chinese slips: a character that sounds or looks like the right one, or two that sound like the right word."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise, product
from typing import NamedTuple

import regex
import rjieba

from pppl.options import Masking
from pppl.score import TokenScore
from pppl.tasks.typos.arrangement import Arrangement
from pppl.tasks.typos.slips import (
    LIKELY_ENOUGH,
    Features,
    Probe,
    ScreenedText,
    Slip,
    Unit,
    likeliest,
    likelihood_features,
    logprob_of,
    surprise,
    total,
)
from pppl.tasks.typos.sounds import are_slight, differences, sound_alike
from pppl.tasks.typos.unihan import entry, is_common, is_simplified, is_traditional, look_alike, share_corners
from pppl.text.characters import HAN
from pppl.text.edits import Edit

masking: Masking = "token"

_CANDIDATES = 60
_UNMASKED_CANDIDATES = 10
_SURE_CANDIDATE = -2.0  # A character that neither sounds nor looks alike is proposed only if it is this likely.
# Below these log-probabilities, two characters are probed: as a word, as any pair, and for a gap or a swap.
_ODD_WORD, _ODD_PAIR, _ODD_ARRANGEMENT = -3.0, -8.0, -6.0
_LONGEST_WORD = 6
_DICTIONARY_TOTAL = 60e6  # The occurrences that the segmenter's dictionary counts.
_NUMERALS = set("〇零一二三四五六七八九十百千万亿两壹贰叁肆伍陆柒捌玖拾佰仟")
# One sentence seldom shows which of these was meant.
_UNDECIDABLE = (set("他她它牠祂"), set("你妳您"), _NUMERALS)
_PARTICLES = set("的地得")
_PARTICLE_MARGIN = -2.0  # Another particle is proposed even if it is this much less likely.
_NAME_TAGS = ("nr", "ns", "nt", "nz")
_ALL_HAN = regex.compile(r"\p{Han}+")


class _Place(NamedTuple):
    """A character's word, and that word's part of speech."""

    word: str
    within: int
    tag: str

    @property
    def known(self) -> bool:
        return len(self.word) > 1 and bool(rjieba.has_word(self.word))


@lru_cache(maxsize=256)
def _places(text: str) -> list[_Place]:
    return [_Place(word, index, tag) for word, tag in rjieba.tag(text) for index in range(len(word))]


@lru_cache(maxsize=1 << 16)
def _log_frequency(word: str) -> float:
    return math.log((rjieba.suggest_freq(word) if rjieba.has_word(word) else 1) / _DICTIONARY_TOTAL)


@lru_cache(maxsize=256)
def _unigram_logprob(text: str) -> float:
    return sum(map(_log_frequency, rjieba.cut(text, False)))


def propose(screened: ScreenedText) -> Iterator[Slip | Probe]:
    text = screened.text
    units = screened.units(found.span() for found in HAN.finditer(text))
    in_simplified = sum(map(is_simplified, text)) > 2 * sum(map(is_traditional, text))
    for unit in units:
        if len(unit.tokens) == 1:  # A byte-level model may have several tokens for a character.
            yield from _other_characters(text, unit, in_simplified)
            yield from _other_particles(text, unit) if unit.text in _PARTICLES else ()
    arrangement = Arrangement(screened, "", _ODD_ARRANGEMENT, HAN.fullmatch, partial(_lexical_features, text))
    yield from arrangement.propose(units)
    # Each half of a wrong word makes the other look right, so they are hidden together.
    for first, second in pairwise(units):
        is_word = _places(text)[first.start][:2] == (first.text + second.text, 0)
        if first.end == second.start and first.logprob + second.logprob < (_ODD_WORD if is_word else _ODD_PAIR):
            yield Probe((first.start, second.end), False, partial(_other_words, text, first.start))


def _other_characters(text: str, unit: Unit, in_simplified: bool) -> Iterator[Slip]:
    written, (token,), (unmasked,) = unit.text, unit.tokens, unit.unmasked
    variants = entry(written).variants
    stray = in_simplified and is_traditional(written)
    candidates = list(variants) if stray else []
    if unit.logprob < LIKELY_ENOUGH:
        likely = likeliest(token, _CANDIDATES) + likeliest(unmasked, _UNMASKED_CANDIDATES)
        candidates += [meant for meant, _ in likely if meant not in variants and _is_rival(written, meant)]
    for meant in dict.fromkeys(candidates):
        logprob = logprob_of(meant, token)
        if logprob is None or meant == written or (logprob < unit.logprob - 1 and meant not in variants):
            continue
        if logprob > _SURE_CANDIDATE or sound_alike(written, meant) or look_alike(written, meant):
            features = {
                **likelihood_features(logprob, unit.logprob),
                "likelihood, unmasked": logprob_of(meant, unmasked) or 0,
                "written, unmasked": surprise(total([unmasked])),
                "similar shape": look_alike(written, meant),
                "traditional form": meant in variants,
                "rare character": not is_common(written),
            }
            yield _respelt(text, Edit(unit.start, unit.end, meant), features)


def _other_particles(text: str, unit: Unit) -> Iterator[Slip]:
    """The model has often read 的 for 地 and 得, so the parts of speech on each side have a say too."""
    before, after = (_places(part) for part in _surroundings(text, Edit(unit.start, unit.end, "")))
    head, follower = before[-1].tag[0] if before else "", after[0].tag[0] if after else ""
    fits = {
        "的": follower in "nxmr",
        "地": head in "adzbil" and follower in "vp",
        "得": head in "vab" and follower in "advz",
    }
    for meant in sorted(_PARTICLES - {unit.text}):
        if (logprob := logprob_of(meant, unit.tokens[0])) is not None and logprob > unit.logprob + _PARTICLE_MARGIN:
            features = likelihood_features(logprob, unit.logprob) | {
                "fits": fits[meant],
                "written fits": fits[unit.text],
                "in a word": _places(text)[unit.start].known,
                "to 的": meant == "的",
            }
            yield Slip(Edit(unit.start, unit.end, meant), "form", "particle", features)


def _other_words(text: str, start: int, hidden: Sequence[TokenScore]) -> Iterator[Slip]:
    if len(hidden) != 2:
        return
    alike = [
        [
            (meant, logprob)
            for meant, logprob in likeliest(token, _CANDIDATES)
            if _is_rival(written, meant) and meant not in entry(written).variants and sound_alike(written, meant)
        ]
        for written, token in zip(text[start : start + 2], hidden, strict=True)
    ]
    for (first, one), (second, other) in product(*alike):
        if one + other > total(hidden) and rjieba.has_word(first + second):
            features = likelihood_features(one + other, total(hidden))
            yield _respelt(text, Edit(start, start + 2, first + second), features | {"two characters": 1})


def _is_rival(written: str, meant: str) -> bool:
    """The particles have a rule of their own."""
    decidable = not any(written in group and meant in group for group in (*_UNDECIDABLE, _PARTICLES))
    return meant != written and decidable and bool(HAN.fullmatch(meant))


def _surroundings(text: str, edit: Edit) -> tuple[str, str]:
    return text[max(0, edit.start - _LONGEST_WORD) : edit.start], text[edit.end : edit.end + _LONGEST_WORD]


def _new_places(text: str, edit: Edit) -> list[_Place]:
    """Of the replacement or, after a deletion, of the character that follows."""
    before, after = _surroundings(text, edit)
    return _places(before + edit.replacement + after)[len(before) :][: len(edit.replacement) or 1]


def _respelt(text: str, edit: Edit, features: Features) -> Slip:
    written = text[edit.start : edit.end]
    pairs = zip(written, _new_places(text, edit), strict=True)
    sounds = Counter(name for one, place in pairs for name in differences(one, place.word, place.within))
    channel: Features = {**sounds, "same sound": not sounds}
    if len(written) == 1 and not are_slight(list(sounds)):
        # The slip was of the hand or the eye, so the differences of sound do not add up.
        channel = {
            "other sound": 1,
            "other sound, gain": features["gain"],
            "same initial": not sounds["near initial"] and not sounds["other initial"],
            "same final": not sounds["near final"] and not sounds["other final"],
            "same corners": share_corners(written, edit.replacement),
            "rare reading": sounds["rare reading"],
        }
    return Slip(edit, "spelling", "character", {**features, **channel, **_lexical_features(text, edit)})


def _lexical_features(text: str, edit: Edit) -> Features:
    start, end, meant = edit
    (before, after), written = _surroundings(text, edit), text[start:end]
    old, new = _places(text)[start : max(end, start + 1)], _new_places(text, edit)
    return {
        "breaks a word": old[0].known and old[0].word == old[-1].word and bool(written or old[0].within),
        "makes a word": bool(new) and new[0].known and bool(meant or new[0].within),
        "unigram gain": _unigram_logprob(before + meant + after) - _unigram_logprob(before + written + after),
        "in a name": any(place.tag.startswith(_NAME_TAGS) for place in old),
        "numeral": not _NUMERALS.isdisjoint(written),
    }


def recurring_forms(text: str, slip: Slip) -> Iterator[str]:
    """Each run of three characters that holds the slip."""
    start, end, _ = slip.edit
    for first in range(max(0, max(end, start + 1) - 3), min(start, end - 1) + 1):
        if len(written := text[first : first + 3]) == 3 and _ALL_HAN.fullmatch(written):
            yield written
