"""The sentences that `check` is fitted and measured on. Each set has a `tune` part and a `report` part."""

import json
import random
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

import rjieba
from pypinyin import lazy_pinyin
from rapidfuzz.distance import OSA

from pppl.tasks.typos.lexicon import commonness, is_listed, lemma
from pppl.text.characters import HAN
from pppl.text.edits import Edit, EditedText
from pppl.text.language import is_chinese
from scripts.measuring import sentences

Part = Literal["tune", "report"]
Slipper = Callable[[str, random.Random], str | None]
"""Puts one slip in a sound sentence, if it can."""

_LEARNERS_TUNED = 300
_HOMOPHONES = (
    "their/there they're/their to/too than/then your/you're its/it's hear/here know/no right/write weather/whether "
    "by/buy of/off were/where week/weak meet/meat lose/loose affect/effect accept/except a/an you/your two/to"
)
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
    document: str = ""

    def is_mended_by(self, edit: Edit) -> bool:
        after = EditedText(self.written, [edit]).text
        if is_chinese(self.written):
            left = OSA.distance(self.written, self.right) - OSA.distance(self.written, after)
            return OSA.distance(after, self.right) == left
        change = self.written[edit.start : edit.end].lower(), edit.replacement.lower()
        return after == self.right or any(change == (wrong.lower(), right.lower()) for wrong, right in self.marked)


def _tabbed(path: Path) -> list[Pair]:
    return [Pair(*line.split("\t")) for line in path.read_text("utf-8").splitlines()]


def native_chinese(data: Path, part: Part) -> list[Pair]:
    return _tabbed(data / "typos.native.zh.tsv")[part == "report" :: 2]


def learners_chinese(data: Path, part: Part) -> list[Pair]:
    pairs = _tabbed(data / "typos.zh.tsv")
    return pairs[:_LEARNERS_TUNED] if part == "tune" else pairs[_LEARNERS_TUNED:]


def marked_english(data: Path, part: Part | None = None) -> dict[str, list[Pair]]:
    """Sentences, each with the words that its annotators marked."""
    records = list(map(json.loads, (data / "typos.en.jsonl").read_text("utf-8").splitlines()))
    some = records if part is None else records[part == "report" :: 2]
    return {record["text"]: [Pair(*typo) for typo in record["typos"]] for record in some}


def sound(data: Path, language: str, part: Part) -> list[str]:
    """Edited or web text with no marked typo. Some of it has unmarked ones."""
    marked = marked_english(data)
    return [text for text in sentences(data, language, part) if text not in marked]


def slipped(texts: Sequence[str], slipper: Slipper, count: int, seed: int = 0) -> list[Pair]:
    """The first sentences that suit the slipper, each with one slip."""
    chance, pairs = random.Random(seed), list[Pair]()
    for text in texts:
        if len(pairs) < count and len(_units(text)) >= 6:
            written = slipper(text, chance)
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


ARRANGEMENT: dict[str, Slipper] = {"dropped": dropped, "doubled": doubled, "added": added, "swapped": swapped}


def particle(text: str, chance: random.Random) -> str | None:
    """的 for 地 or 得 or, less often, one of those two for the other."""
    words = rjieba.cut(text)
    if not (places := [at for at, word in enumerate(words) if word in ("地", "得")]):
        return None
    at = chance.choice(places)
    words[at] = chance.choice("的的的" + "地得".replace(words[at], ""))
    return "".join(words)


def homophone_among(texts: Sequence[str]) -> Slipper:
    """Takes another word of these texts with the same pinyin, as an input method offers it."""
    counts = Counter(word for text in texts for word in rjieba.cut(text) if len(word) == 2 and HAN.match(word))
    spellings = {word: " ".join(lazy_pinyin(word)) for word, count in counts.items() if count > 1}
    by_spelling = defaultdict(list)
    for word, spelling in spellings.items():
        by_spelling[spelling].append(word)

    def slipper(text: str, chance: random.Random) -> str | None:
        words = rjieba.cut(text)
        choices = [(at, other) for at, word in enumerate(words) for other in by_spelling[spellings.get(word, "")]]
        if not (choices := [(at, other) for at, other in choices if other != words[at]]):
            return None
        at, other = chance.choice(choices)
        return "".join([*words[:at], other, *words[at + 1 :]])

    return slipper


def _one_word(choices: Callable[[str], Sequence[str]]) -> Slipper:
    """Replaces one word by one of its `choices`."""

    def slipper(text: str, chance: random.Random) -> str | None:
        if not (words := [word for word in _WORD.finditer(text) if choices(word[0].lower())]):
            return None
        word = chance.choice(words)
        wrong = chance.choice(choices(word[0].lower()))
        return text[: word.start()] + (wrong.capitalize() if word[0].istitle() else wrong) + text[word.end() :]

    return slipper


def _keystrokes(word: str) -> list[str]:
    found = []
    for at in range(len(word)):
        letter = random.Random(f"{word}{at}").choice(string.ascii_lowercase)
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
    """The words that codespell knows for misspellings. Web text has many that no annotator marked."""
    return [
        Pair(word, right)
        for word in re.findall("[A-Za-z']+", text)
        for right in _corrections().get(word.lower(), ())[:1]
    ]


def _homophones(word: str) -> list[str]:
    pairs = [pair.split("/") for pair in _HOMOPHONES.split()]
    return [other for pair in pairs if word in pair for other in pair if other != word]


def _forms(word: str) -> list[str]:
    base = lemma(word)
    forms = {base, f"{base}s", f"{base}es", f"{base}ed"} - {word}
    return sorted(form for form in forms if is_listed(form) and lemma(form) == base and word.isalpha())


def _run_together(text: str, chance: random.Random) -> str | None:
    spaces = [found.start() for found in re.finditer("(?<=[A-Za-z]) (?=[a-z])", text)]
    return text[: (at := chance.choice(spaces))] + text[at + 1 :] if spaces else None


def disagreement(text: str, chance: random.Random) -> str | None:
    """A verb in the present that does not agree with the pronoun before it."""
    verb = re.search(r"\b(?:[Hh]e|[Ss]he|[Ii]t) ([a-z]+s)\b|\b(?:[Ww]e|[Tt]hey) ([a-z]+)\b", text)
    if not verb or verb[1] in ("is", "was") or verb[2] in ("will", "can", "might", "must", "just"):
        return None
    wrong = lemma(verb[1]) if verb[1] else f"{verb[2]}s"
    return text[: verb.start(verb.lastindex or 0)] + wrong + text[verb.end() :] if is_listed(wrong) else None


no_apostrophe = _one_word(lambda word: [word.replace("'", "")] * ("'" in word and is_listed(word)))
keystroke = _one_word(_keystrokes)
homophone = _one_word(_homophones)
misspelling = _one_word(lambda word: _misspellings().get(word, []))
other_word = _one_word(lambda word: [wrong for wrong in _keystrokes(word) if commonness(wrong) > 6])
split = _one_word(lambda word: [f"{word[:at]} {word[at:]}" for at in range(2, len(word) - 1) if is_listed(word[:at])])
ENGLISH_WORDS: dict[str, Slipper] = {
    "keystroke": keystroke,
    "known misspelling": misspelling,
    "homophone": homophone,
    "keystroke that gives a word": other_word,
    "wrong form": _one_word(_forms),
    "run together": _run_together,
    "split": split,
}
