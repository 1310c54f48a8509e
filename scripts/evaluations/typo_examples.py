"""The mixture of sentences that the weights of `check` are fitted on: synthetic typos in open text, and real typos."""

import random
from collections.abc import Iterator
from pathlib import Path

import polib
import regex
from lxml import html

from pppl.tasks.check import Checking
from pppl.tasks.check.lexicon import is_listed
from pppl.tasks.check.ranking import Draft
from pppl.text.language import Language
from pppl.text.sentences import sentence_spans
from scripts.evaluations import typo_manuals, typo_sets
from scripts.evaluations.typo_sets import ARRANGEMENT, CHINESE_CHARACTERS, ENGLISH_WORDS, Example, Pair
from scripts.measuring import sentences

RESEARCH_ONLY = ("native", "learners")
"""The terms of these sources allow only a handful of constants to be fitted on them."""
MANUALS = ("fixes", "pages")

# How much a sound sentence of a manual counts, since nearly every other example is faulty. In Chinese, the real typos
# set the bias instead.
_SOUND_MANUALS: dict[Language, float] = {"zh": 1, "en": 5}
_CORRUPTIONS = ARRANGEMENT | CHINESE_CHARACTERS | ENGLISH_WORDS
_COUNTS: dict[Language, dict[str, int]] = {
    "zh": {
        "dropped": 400,
        "doubled": 120,
        "added": 250,
        "swapped": 200,
        "same sound": 450,
        "near sound": 250,
        "similar shape": 200,
        "any character": 100,
        "traditional form": 60,
        "word with one other character": 300,
        "word with two other characters": 300,
        "two characters that make no word": 100,
        "particle": 200,
    },
    "en": {
        "dropped": 400,
        "doubled": 100,
        "added": 300,
        "swapped": 250,
        "keystroke": 250,
        "known misspelling": 150,
        "misspelt rare word": 250,
        "common misspelling": 300,
        "spelled by ear": 200,
        "regular ending": 100,
        "shorthand": 150,
        "vowels left out": 50,
        "drawn out": 40,
        "no apostrophe": 60,
        "confusion": 300,
        "contraction left out": 300,
        "contraction put in": 120,
        "keystroke that gives a word": 250,
        "doubled small word": 120,
        "wrong form": 120,
        "ending left out": 300,
        "disagreement": 60,
        "run together": 100,
        "split": 60,
        "split compound": 200,
    },
}
_PLAIN_SENTENCE: dict[Language, str] = {
    "zh": r"\p{Han}[\p{Han}，、；：]{10,44}[。！？]",
    "en": r"[A-Z][A-Za-z ,;:'’()-]{25,130}[.!?]",
}
# Transcribed speech has these, and counting their corrections as wrong would teach that `the the` is sound.
_STUTTER = regex.compile(r"(?i)\b(the|a|of|for|as|is|I|it|they|this is) \1\b")


def _plain_sentences(paragraphs: Iterator[str], language: Language) -> list[str]:
    found = {text[start:end] for text in paragraphs for start, end in sentence_spans(text)}
    plain = sorted(text for text in found if regex.fullmatch(_PLAIN_SENTENCE[language], text))
    return random.Random(0).sample(plain, len(plain))


def _handbook(root: Path, language: Language) -> dict[str, str]:
    """Sentences, each with the page that it stands on."""
    found: dict[str, str] = {}
    for file in sorted(
        root.glob(f"usr/share/doc/debian-handbook/html/{'zh-CN' if language == 'zh' else 'en-US'}/*.html")
    ):
        paragraphs = [" ".join(each.text_content().split()) for each in html.parse(file).getroot().find_class("para")]
        found |= dict.fromkeys(_plain_sentences(iter(paragraphs), language), "\n\n".join(paragraphs))
    return {text: found[text] for text in random.Random(0).sample(sorted(found), len(found))}


def _stories(root: Path, language: Language) -> list[str]:
    catalogs = root.glob("usr/share/games/wesnoth/*/locale/zh_CN/LC_MESSAGES/wesnoth-*.mo")
    messages = (entry for path in catalogs for entry in polib.mofile(str(path)))
    return _plain_sentences((each.msgstr if language == "zh" else each.msgid for each in messages), language)


def _has_unlisted_word(text: str) -> bool:
    return not all(is_listed(word.lower()) for word in regex.findall(r"\b[A-Za-z]{3,}\b(?!['’])", text))


def examples(data: Path, root: Path, language: Language, task: Checking) -> list[Example]:
    """`root` holds the files of Debian's packages debian-handbook and wesnoth-1.16."""
    sound, handbook = typo_sets.sound(data, language, "tune"), _handbook(root, language)
    found = [Example("sound", text, text) for text in sound]
    for pair in typo_manuals.fixes(data, language, "tune"):
        found += [each._replace(importance=2) for each in typo_manuals.segments(task, "fixes", pair, language)]
    for page in typo_manuals.pages(data, "tune"):
        own = typo_manuals.segments(task, "pages", Pair(page, page), language)
        found += [each._replace(importance=_SOUND_MANUALS[language]) for each in own]
    if language == "zh":
        found += [Example("native", *pair) for pair in typo_sets.native_chinese(data, "tune")]
        found += [Example("learners", *pair, importance=0.4) for pair in typo_sets.learners_chinese(data, "tune")]
        texts = [*sound, *sound, *handbook, *_stories(root, language)[:2500]]
    else:
        # The other marked sentences are from GUM, which is not for commercial use.
        from_ewt = set(sentences(data, language))
        marked = typo_sets.marked_english(data, "tune")
        found += [Example("marked", text, text, 2, typos) for text, typos in marked.items() if text in from_ewt]
        # Names and terms are what a misspelling must be told from.
        found += [
            Example("terms", text, text, _SOUND_MANUALS[language])
            for text in list(filter(_has_unlisted_word, handbook))[:700]
        ]
        reviews = _plain_sentences(iter((data / "informal.en.txt").read_text("utf-8").splitlines()), language)
        texts = [*sound, *reviews, *list(handbook)[:2000], *_stories(root, language)[:2000]]
    for name, count in _COUNTS[language].items():
        pairs = typo_sets.corrupted(random.Random(name).sample(texts, len(texts)), _CORRUPTIONS[name], count, seed=1)
        found += [Example(name, *pair) for pair in pairs]
    found = [case for case in found if not _STUTTER.search(case.right)]
    found = [_on_its_page(case, handbook[case.right]) if case.right in handbook else case for case in found]
    return [case._replace(marked=[*case.marked, *_unmarked_typos(case)]) for case in found]


def _on_its_page(case: Example, page: str) -> Example:
    return case._replace(draft=Draft(case.written, document=page.replace(case.right, case.written)))


def _unmarked_typos(case: Example) -> list[Pair]:
    """Counting their corrections as wrong would make every confidence too low."""
    known = {wrong.lower() for wrong, _ in case.marked}
    return [typo for typo in typo_sets.listed_typos(case.right) if typo.written.lower() not in known]
