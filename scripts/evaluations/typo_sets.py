"""The sentences that `check` is fitted and measured on. Each set has a `tune` part and a `report` part."""

import json
import math
import random
import re
import string
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

import rjieba
from jellyfish import metaphone
from pypinyin import lazy_pinyin
from rapidfuzz.distance import OSA, Hamming
from wordfreq import get_frequency_dict

from pppl.tasks.check.chinese import character_commonness
from pppl.tasks.check.hanzi import entry, is_traditional, likeness, sound_distance
from pppl.tasks.check.lexicon import commonness, confused_with, is_listed, keys_beside, lemma, regular_forms, shorthand
from pppl.tasks.check.ranking import Draft
from pppl.text.characters import HAN, is_chinese
from pppl.text.edits import Edit, EditedText
from pppl.types import Span
from scripts.measuring import sentences

Part = Literal["tune", "report"]
Corruption = Callable[[str, random.Random], str | None]
"""Puts one typo in a sound sentence, if it can."""

_LEARNERS_TUNED = 300
_WORD = re.compile(r"(?<![^\s-])[A-Za-z][a-z']*(?=[,.!?]?(?:\s|$)|-[a-z])")


class Pair(NamedTuple):
    written: str
    right: str


class Example(NamedTuple):
    source: str
    written: str
    right: str
    importance: float = 1.0
    marked: Sequence[Pair] = ()
    """Where only the wrong words are known, and not the right sentence."""
    draft: Draft | None = None
    """Where it comes from a document."""

    def is_mended_by(self, edit: Edit) -> bool:
        after = EditedText(self.written, [edit]).text
        if is_chinese(self.written):
            left = OSA.distance(self.written, self.right) - OSA.distance(self.written, after)
            return OSA.distance(after, self.right) == left
        # Of a word that was split in two, only the first part is marked.
        changed = self.written[edit.start : edit.end].lower().partition(" ")[0], edit.replacement.lower()
        return after == self.right or any(changed == (wrong.lower(), right.lower()) for wrong, right in self.marked)

    def is_faulty_only_in(self, span: Span) -> bool:
        before, after = self.written[: span[0]], self.written[span[1] :]
        return self.written != self.right and self.right.startswith(before) and self.right.endswith(after)


def _tabbed(path: Path) -> list[Pair]:
    return [Pair(*line.split("\t")) for line in path.read_text("utf-8").splitlines()]


def native_chinese(data: Path, part: Part) -> list[Pair]:
    return _tabbed(data / "typos.native.zh.tsv")[part == "report" :: 2]


def learners_chinese(data: Path, part: Part) -> list[Pair]:
    """The file starts with beginners' letters and goes on to essays, so tuning needs some of the later lines too."""
    pairs = _tabbed(data / "typos.zh.tsv")
    first, later = pairs[:_LEARNERS_TUNED], pairs[_LEARNERS_TUNED:]
    return first + later[::2] if part == "tune" else later[1::2]


def marked_english(data: Path, part: Part | None = None) -> dict[str, list[Pair]]:
    """Sentences, each with the words that its annotators marked."""
    records = list(map(json.loads, (data / "typos.en.jsonl").read_text("utf-8").splitlines()))
    some = records if part is None else records[part == "report" :: 2]
    return {record["text"]: [Pair(*typo) for typo in record["typos"]] for record in some}


def sound(data: Path, language: str, part: Part) -> list[str]:
    """Edited or web text with no marked typo. Some of it has unmarked ones."""
    marked = marked_english(data)
    return [text for text in sentences(data, language, part) if text not in marked]


def corrupted(texts: Sequence[str], corrupt: Corruption, count: int, seed: int = 0) -> list[Pair]:
    """The first sentences that suit the corrupt, each with one typo."""
    chance, pairs = random.Random(seed), list[Pair]()
    for text in texts:
        if len(pairs) < count and len(_units(text)) >= 6:
            written = corrupt(text, chance)
            pairs += [Pair(written, text)] if written and written != text else []
    return pairs


def _units(text: str) -> list[re.Match[str]]:
    return list(re.finditer("[一-鿿]" if HAN.search(text) else r"(?<!\S)[A-Za-z]+(?=[,.!?]?(?:\s|$))", text))


def _space(text: str) -> str:
    return "" if HAN.search(text) else " "


def dropped(text: str, chance: random.Random) -> str:
    unit = chance.choice(_units(text)[1:-1])
    return text[: unit.start() - len(_space(text))] + text[unit.end() :]


def doubled(text: str, chance: random.Random) -> str:
    unit = chance.choice(_units(text)[1:])
    return text[: unit.start()] + unit[0] + _space(text) + text[unit.start() :]


def added(text: str, chance: random.Random) -> str:
    """A character or word from elsewhere in the sentence."""
    unit, other = chance.sample(_units(text)[1:], 2)
    return text[: unit.start()] + other[0].lower() + _space(text) + text[unit.start() :]


def swapped(text: str, chance: random.Random) -> str | None:
    units = _units(text)
    at = chance.randrange(1, len(units) - 1)
    first, second = units[at : at + 2]
    if text[first.end() : second.start()] != _space(text):
        return None
    return text[: first.start()] + second[0] + _space(text) + first[0] + text[second.end() :]


ARRANGEMENT: dict[str, Corruption] = {"dropped": dropped, "doubled": doubled, "added": added, "swapped": swapped}


def particle(text: str, chance: random.Random) -> str | None:
    """的 for 地 or 得 or, less often, one of those two for the other."""
    words = rjieba.cut(text)
    if not (places := [at for at, word in enumerate(words) if word in ("地", "得")]):
        return None
    at = chance.choice(places)
    words[at] = chance.choice("的的的" + "地得".replace(words[at], ""))
    return "".join(words)


def _is_common(character: str) -> bool:
    """GB 2312 lists its 3,755 commonest characters first."""
    return any(b"" < form.encode("gb2312", "ignore") < b"\xd8" for form in character + entry(character).variants)


@cache
def _characters() -> list[str]:
    return [each for each in map(chr, range(0x4E00, 0xA000)) if _is_common(each) and not is_traditional(each)]


def _one_character(chance_of: Callable[[str, str], float]) -> Corruption:
    """Writes another character for one, the more often the commoner it is."""

    @cache
    def chances(meant: str) -> list[float]:
        return [
            0 if c == meant else chance_of(c, meant) * math.exp(0.6 * character_commonness(c)) for c in _characters()
        ]

    def corrupt(text: str, chance: random.Random) -> str | None:
        unit = chance.choice(_units(text))
        if not any(chances(unit[0])):
            return None
        return text[: unit.start()] + chance.choices(_characters(), chances(unit[0]))[0] + text[unit.end() :]

    return corrupt


@cache
def _words_by_pinyin() -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for word, frequency in get_frequency_dict("zh", "small").items():
        if len(word) == 2 and all(map(HAN.match, word)):
            found[" ".join(lazy_pinyin(word))][word] = frequency
    return found


def _same_pinyin(changed: int) -> Corruption:
    """Takes another word with the same pinyin, as an input method offers it. So many of its characters differ."""

    def corrupt(text: str, chance: random.Random) -> str | None:
        words = rjieba.cut(text)
        choices = [
            (at, other, frequency**0.6)
            for at, word in enumerate(words)
            for other, frequency in _words_by_pinyin().get(" ".join(lazy_pinyin(word)), {}).items()
            if Hamming.distance(word, other) == changed
        ]
        if not choices:
            return None
        ((at, other, _),) = chance.choices(choices, [weight for *_, weight in choices])
        return "".join([*words[:at], other, *words[at + 1 :]])

    return corrupt


def _two_sounds(text: str, chance: random.Random) -> str | None:
    """Both characters of a word are wrong, and need not make a word."""
    words = rjieba.cut(text)
    if not (places := [at for at, word in enumerate(words) if len(word) == 2 and all(map(HAN.match, word))]):
        return None
    at = chance.choice(places)
    wrong = [_same_sound(character, chance) or "" for character in words[at]]
    return "".join([*words[:at], *wrong, *words[at + 1 :]]) if all(wrong) else None


_same_sound = _one_character(lambda written, meant: {0: 1, 0.3: 0.5}.get(sound_distance(written, meant), 0))


def _traditional_form(text: str, chance: random.Random) -> str | None:
    unit = chance.choice(_units(text))
    forms = [form for form in entry(unit[0]).variants if is_traditional(form)]
    return text[: unit.start()] + chance.choice(forms) + text[unit.end() :] if forms else None


CHINESE_CHARACTERS: dict[str, Corruption] = {
    "same sound": _same_sound,
    "near sound": _one_character(
        lambda written, meant: 4**-far if 0.3 < (far := sound_distance(written, meant)) < 5 else 0
    ),
    "similar shape": _one_character(lambda written, meant: likeness(written, meant) ** 3),
    "any character": _one_character(lambda written, meant: 1),
    "traditional form": _traditional_form,
    "word with one other character": _same_pinyin(1),
    "word with two other characters": _same_pinyin(2),
    "two characters that make no word": _two_sounds,
    "particle": particle,
}


def _one_word(choices: Callable[[str], Sequence[str]]) -> Corruption:
    """Replaces one word by one of its `choices`."""

    def corrupt(text: str, chance: random.Random) -> str | None:
        if not (words := [word for word in _WORD.finditer(text) if choices(word[0].lower())]):
            return None
        word = chance.choice(words)
        wrong = chance.choice(choices(word[0].lower()))
        return text[: word.start()] + (wrong.capitalize() if word[0][0].isupper() else wrong) + text[word.end() :]

    return corrupt


def _keystrokes(word: str) -> list[str]:
    found = []
    for at in range(len(word)):
        # Half of the stray letters come from the next key.
        chance = random.Random(f"{word}{at}")
        letter = chance.choice(chance.choice([keys_beside(word[at]), ()]) or string.ascii_lowercase)
        before, own, after = word[:at], word[at], word[at + 1 :]
        found += [before + after, before + letter + after, before + own + letter + after]
        found.append(before + after[:1] + own + after[1:])
    return [wrong for wrong in found if wrong != word] if len(word) > 2 and word.isalpha() else []


@cache
def _corrections() -> dict[str, list[str]]:
    """Of the misspellings that people have made, as codespell lists them."""
    lines = files("codespell_lib").joinpath("data/dictionary.txt").read_text("utf-8").splitlines()
    return {wrong: right.replace(", ", ",").split(",") for wrong, right in (line.split("->") for line in lines)}


@cache
def _misspellings() -> dict[str, list[str]]:
    found = defaultdict(list)
    for wrong, (right, *others) in _corrections().items():
        if not others:
            found[right].append(wrong)
    return found


def listed_typos(text: str) -> list[Pair]:
    """The words that codespell knows for misspellings, and contractions with no apostrophe. Web text has many that no
    annotator marked."""
    words = re.findall("[A-Za-z']+", text)
    found = {word: right for word in words for right in _corrections().get(word.lower(), ())[:1]}
    for word in words:
        contracted = re.sub(r"(?<=\w)(?=(?:t|m|ve|re|ll|s)$)", "'", word.lower(), count=1)
        if not is_listed(word.lower()) and "'" in contracted and commonness(contracted) > commonness(word.lower()) + 2:
            found[word] = contracted
    return list(map(Pair._make, found.items()))


def _forms(word: str) -> list[str]:
    base = lemma(word)
    forms = {base, f"{base}s", f"{base}es", f"{base}ed"} - {word}
    return sorted(form for form in forms if is_listed(form) and lemma(form) == base and word.isalpha())


def _without_ending(word: str) -> list[str]:
    return [lemma(word)] if word.isalpha() and word.endswith(("s", "ed")) and word.startswith(lemma(word)) else []


def _by_ear(word: str) -> list[str]:
    """Known misspellings that are more than a keystroke away, but sound much the same."""
    far = (wrong for wrong in _misspellings().get(word, []) if OSA.distance(wrong, word) > 1)
    return [wrong for wrong in far if OSA.distance(metaphone(wrong), metaphone(word)) <= (len(word) > 7)]


def _regular_ending(word: str) -> list[str]:
    """Only those that people write on the web."""
    return [wrong for wrong in regular_forms(word) if commonness(wrong) and not is_listed(wrong)]


def _compound_parts(word: str) -> list[str]:
    cuts = [(word[:at], word[at:]) for at in range(2, len(word) - 2)]
    return [" ".join(parts) for parts in cuts if all(is_listed(part) and commonness(part) > 8 for part in parts)]


def _drawn_out(word: str) -> list[str]:
    places = [at for at, letter in enumerate(word) if letter in "aeiouy" and len(word) < 7]
    return [word[:at] + word[at] * more + word[at:] for at in places for more in (2, 3, 4)]


def _run_together(text: str, chance: random.Random) -> str | None:
    spaces = [found.start() for found in re.finditer("(?<=[A-Za-z]) (?=[a-z])", text)]
    return text[: (at := chance.choice(spaces))] + text[at + 1 :] if spaces else None


def _disagreement(text: str, chance: random.Random) -> str | None:
    """A verb in the present that does not agree with the pronoun before it."""
    verb = re.search(r"\b(?:[Hh]e|[Ss]he|[Ii]t) ([a-z]+s)\b|\b(?:[Ww]e|[Tt]hey) ([a-z]+)\b", text)
    if not verb or verb[1] in ("is", "was") or verb[2] in ("will", "can", "might", "must", "just"):
        return None
    wrong = lemma(verb[1]) if verb[1] else f"{verb[2]}s"
    return text[: verb.start(verb.lastindex or 0)] + wrong + text[verb.end() :] if is_listed(wrong) else None


keystroke = _one_word(_keystrokes)
ENGLISH_WORDS: dict[str, Corruption] = {
    "keystroke": keystroke,
    "known misspelling": _one_word(lambda word: _misspellings().get(word, [])),
    "common misspelling": _one_word(
        lambda word: [wrong for wrong in _misspellings().get(word, []) if commonness(wrong)]
    ),
    "spelled by ear": _one_word(_by_ear),
    "regular ending": _one_word(_regular_ending),
    "shorthand": _one_word(lambda word: [short for short, meanings in shorthand().items() if word in meanings]),
    "vowels left out": _one_word(lambda word: [re.sub("(?<=.)[aeiou]", "", word)] if commonness(word) > 10 else []),
    "drawn out": _one_word(_drawn_out),
    "no apostrophe": _one_word(lambda word: [word.replace("'", "")] if "'" in word and is_listed(word) else []),
    "confusion": _one_word(lambda word: sorted(other for other in confused_with(word) if "'" not in word + other)),
    "contraction left out": _one_word(lambda word: sorted(confused_with(word)) if "'" in word else []),
    "contraction put in": _one_word(lambda word: sorted(other for other in confused_with(word) if "'" in other)),
    "misspelt rare word": _one_word(lambda word: _misspellings().get(word, []) if commonness(word) < 6 else []),
    "keystroke that gives a word": _one_word(
        lambda word: [w for w in _keystrokes(word) if commonness(w) > 8 and is_listed(w)]
    ),
    "doubled small word": _one_word(lambda word: [f"{word} {word}"] if commonness(word) > 13.5 else []),
    "wrong form": _one_word(_forms),
    "ending left out": _one_word(_without_ending),
    "disagreement": _disagreement,
    "run together": _run_together,
    "split compound": _one_word(_compound_parts),
    "split": _one_word(
        lambda word: [f"{word[:at]} {word[at:]}" for at in range(2, len(word) - 1) if is_listed(word[:at])]
    ),
}
