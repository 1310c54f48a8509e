"""What a student learns from: a sample of texts, some damaged, and its teacher's log-probability of each token."""

import random
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import NamedTuple

from pppl.jobs.workspace import Journal
from pppl.query import Query
from pppl.score import Score
from pppl.scorer import Scorer

_HAN = "\u3400-\u9fff"
# A Chinese character, a word of another script, or a mark, with the white space before it.
_UNIT = re.compile(rf"\s*(?:[^\W{_HAN}]+|\S)")
_SHUFFLED_SHARE = 0.2
_TYPO_COUNTS = (1, 1, 2, 3)


def corrupt(text: str, corpus: Sequence[str], rng: random.Random) -> str:
    """`text` shuffled, or with a few typos. Wrong words and characters come from the other texts of `corpus`."""
    units = _units(text)
    if rng.random() < _SHUFFLED_SHARE:
        rng.shuffle(units)
    else:
        for _ in range(rng.choice(_TYPO_COUNTS)):
            _add_typo(units, rng.choice(_units(rng.choice(corpus))), rng)
    return "".join(units).strip()


def _units(text: str) -> list[str]:
    """The first word gets a space too, so that it stays a word when it is moved."""
    return _UNIT.findall(f" {text}" if " " in text else text)


def _add_typo(units: list[str], stray: str, rng: random.Random) -> None:
    at = rng.randrange(len(units))
    match rng.choice(["misspell", "misspell", "replace", "swap", "drop", "insert"]):
        case "misspell" if len(units[at].strip()) > 1:
            units[at] = _misspell(units[at], stray, rng)
        case "swap" if at:
            units[at - 1], units[at] = units[at], units[at - 1]
        case "drop" if len(units) > 1:
            del units[at]
        case "insert":
            units.insert(at, rng.choice([stray, units[at]]))
        case _:
            units[at] = stray


def _misspell(word: str, stray: str, rng: random.Random) -> str:
    """Swaps two letters, or drops, doubles or replaces one."""
    at = rng.randrange(len(word) - len(word.lstrip()), len(word) - 1)
    first, second = word[at], word[at + 1]
    changed = rng.choice([second + first, first, first + first + second, first + rng.choice(stray.strip())])
    return word[:at] + changed + word[at + 2 :]


_LONGEST_TEXT = 800
_EXCERPT_CHARACTERS = 300
_CORRUPTED_SHARES = (0.25, 1.0)
"""For each round through the corpus. A small corpus is gone through twice."""


def sample_corpus(texts: Iterable[str], most: int, seed: int) -> list[str]:
    """At most `most` texts, drawn evenly from a corpus of any size. A long text counts as several excerpts."""
    rng, kept = random.Random(seed), list[str]()
    for count, text in enumerate(chain.from_iterable(map(_excerpts, texts))):
        if count < most:
            kept.append(text)
        elif (slot := rng.randrange(count + 1)) < most:
            kept[slot] = text
    return kept


def _excerpts(text: str) -> Iterator[str]:
    if len(text) <= _LONGEST_TEXT:
        yield text
        return
    # textwrap takes quadratic time on a run with no spaces, such as Chinese, so it gets a bounded part at a time.
    step = 100 * _EXCERPT_CHARACTERS
    for start in range(0, len(text), step):
        yield from textwrap.wrap(text[start : start + step], _EXCERPT_CHARACTERS)


def training_texts(corpus: list[str], seed: int) -> Iterator[str]:
    """The corpus in random order, with some texts corrupted. A longer sample begins with the shorter one."""
    rng = random.Random(seed)
    distinct = list(dict.fromkeys(corpus))
    for share in _CORRUPTED_SHARES:
        for text in rng.sample(distinct, len(distinct)):
            yield corrupt(text, distinct, rng) if rng.random() < share else text


_TEXTS_AT_ONCE = 32


class Labelled(NamedTuple):
    text: str
    logprobs: list[float]


def whole(text: str) -> Query:
    """Scores every token once. A bare text would also get passes for its repeats."""
    return Query(text, (0, len(text)))


def own_logprobs(scorer: Scorer, score: Score) -> list[float]:
    """What the model itself gave each token, before an unknown one paid for the characters that it hides."""
    cost = scorer.model.for_text(score.text).tokenizer.unknown_logprob
    return [
        round(token.logprob - (cost(score.text[token.start : token.end]) if token.unknown else 0), 3)
        for token in score.tokens
    ]


class Labeller:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._replaying = journal, True

    def label(self, teacher: Scorer, texts: Iterable[str], tokens: int) -> Iterator[Labelled]:
        """Labels texts until `tokens` tokens have labels. Texts that the teacher cannot read are left out."""
        remaining = iter(texts)
        while tokens > 0 and (some := list(islice(remaining, _TEXTS_AT_ONCE))):
            for text, logprobs in zip(some, self._logprobs(teacher, some), strict=True):
                tokens -= len(logprobs)
                if logprobs:
                    yield Labelled(text, logprobs)

    def _logprobs(self, teacher: Scorer, texts: list[str]) -> list[list[float]]:
        stored = takewhile(bool, map(self._journal.replay, texts)) if self._replaying else ()
        found = [record["logprobs"] for record in stored if record]
        if missing := texts[len(found) :]:
            self._replaying = False
            for text, score in zip(missing, teacher.score_many(map(whole, missing)), strict=True):
                found.append(own_logprobs(teacher, score))
                self._journal.add(text, {"logprobs": found[-1]})
            self._journal.save()
        return found
