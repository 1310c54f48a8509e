"""A sentence's fluency is the lower of two probabilities: that it is prose, and that people accept its wording.

Each is a logistic function of a few features, whose weights `scripts/evaluations/fluency.py` fits.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import orjson
import regex

from pppl.errors import TextError
from pppl.options import Masking
from pppl.planners.planned_passage import PlannedPassage
from pppl.score import NOT_PROSE, OTHER_LANGUAGE, REPEATS_ITSELF
from pppl.text.characters import HAN
from pppl.text.language import Language, language_of, words_by_centibel
from pppl.text.sentences import sentence_spans

WEIGHTS = Path(__file__).with_name("weights.json")
# The models that the weights were fitted for: by their commit on the hub, the digest of a copy's files, or that of
# their weights. A name would not do, since a fine-tuned model may keep it.
_FITTED_FOR: dict[str, Language] = {
    **dict.fromkeys(["86b5e0934494", "5dc9be1795c8", "4b4c48f35642"], "en"),
    **dict.fromkeys(["8f23c25b06e1", "aaa05c142758", "60fc3aff1546"], "zh"),
}
FITTED_VOCABULARY_SIZES = (30522, 21128)
Features = Mapping[str, float]


class Rating(NamedTuple):
    fluency: float
    flaw: str | None
    """What is wrong, where that is more than its wording."""
    tokens: int


class Sentence(NamedTuple):
    text: str
    language: Language
    labels: Sequence[str]
    logprobs: Sequence[float | None]
    """None for a token that says nothing of the sentence's fluency."""
    copies: int

    def features(self) -> tuple[Features, Features]:
        """Of being prose, and of being acceptable."""
        frequencies = [log_frequency(label, self.language) for label in self.labels]
        common = [f > COMMON for label, f in zip(self.labels, frequencies, strict=True) if label[-1].isalnum()]
        judged = [pair for pair in zip(self.logprobs, frequencies, strict=True) if pair[0] is not None]
        logprobs, frequencies = [logprob or 0.0 for logprob, _ in judged], [f for _, f in judged]
        prose = prose_features(self.text, sum(common) / max(1, len(common)))
        return prose, acceptability_features(logprobs, frequencies, self.language)

    def rate(self, prose_weights: Features, acceptability_weights: Features) -> Rating:
        prose, acceptable = map(probability, (prose_weights, acceptability_weights), self.features())
        tokens = max(1, len(self.labels))
        if prose >= 0.5 and not self._is_in_language():
            return Rating(0.0, OTHER_LANGUAGE, tokens)
        return Rating(min(prose, acceptable), NOT_PROSE if prose < 0.5 else None, tokens)

    def _is_in_language(self) -> bool:
        try:
            return language_of(self.text) == self.language
        except TextError:
            return False


def probability(weights: Features, features: Features) -> float:
    logit = weights["constant"] + sum([weights[name] * value for name, value in features.items()])
    return 1 / (1 + math.exp(min(-logit, 700)))


def combined(ratings: Sequence[Rating]) -> Rating:
    """The mean over tokens, with the flaw that most of them share."""
    flaws: Counter[str | None] = Counter()
    for rating in ratings:
        flaws[rating.flaw] += rating.tokens
    mean = math.fsum(rating.fluency * rating.tokens for rating in ratings) / flaws.total()
    return Rating(mean, flaws.most_common(1)[0][0], flaws.total())


def rate_sentences(sentences: Sequence[Sentence], prose_weights: Features, acceptability_weights: Features) -> Rating:
    """A sentence that is all copies has no say. People say a thing twice, so only further copies cost."""
    original = [each for each in sentences if not each.copies or any(x is not None for x in each.logprobs)]
    rating = combined([each.rate(prose_weights, acceptability_weights) for each in original or sentences])
    tokens, copies = sum(len(each.labels) for each in sentences), sum(each.copies for each in sentences)
    unrepeated = min(1, (tokens - copies) / copies) if copies else 1
    return Rating(rating.fluency * unrepeated, REPEATS_ITSELF if unrepeated < 2 / 3 else rating.flaw, max(1, tokens))


@dataclass(frozen=True)
class FluencyScale:
    language: Language
    estimated: bool = False
    """Whether the log-probabilities are a distilled student's, which are smoother than its teacher's."""

    def weights_name(self, masking: Masking) -> str:
        reading = "estimated" if self.estimated else "token masking" if masking == "token" else "word masking"
        return f"{self.language}, {reading}"

    def rate(self, planned: PlannedPassage, masking: Masking) -> Rating:
        prose, acceptability = _weights()["prose"], _weights()[self.weights_name(masking)]
        return rate_sentences(list(self.sentences(planned)), prose, acceptability)

    def sentences(self, planned: PlannedPassage) -> Iterator[Sentence]:
        tokens, scored = planned.passage.tokens, planned.passage.scored
        offset, starts = tokens.spans[scored.start][0], [start for start, _ in tokens.spans]
        text = tokens.text[offset:]
        for start, end in sentence_spans(text) or [(0, len(text))]:
            part = range(*(bisect_left(starts, offset + at, scored.start, scored.stop) for at in (start, end)))
            # The marks that end a sentence are left out, so that it makes no difference whether they were typed.
            last = next((index for index in reversed(part) if tokens.is_word_piece(index)), -1)
            # So are emoji, which the model cannot read.
            judged = {i for i in part if i <= last and (tokens.is_word_piece(i) or not planned.tokens[i].unknown)}
            logprobs = [planned.fluency_logprobs.get(index) if index in judged else None for index in part]
            copies = sum(index in planned.original_of for index in part)
            yield Sentence(text[start:end], self.language, tokens.labels[part.start : part.stop], logprobs, copies)


@cache
def _weights() -> Mapping[str, Features]:
    weights: dict[str, Features] = orjson.loads(WEIGHTS.read_bytes())
    return weights


def scale_for(digest: str, estimated: bool = False) -> FluencyScale | None:
    return FluencyScale(_FITTED_FOR[digest], estimated) if digest in _FITTED_FOR else None


_RARITY_ALLOWANCE = 0.5
_LEAST_LOGPROB = -20.0  # One unknown character must not outweigh a whole sentence.
_SHORT_SENTENCE = {"en": 10, "zh": 14}  # In tokens. A longer sentence's sums are scaled down to this length.
COMMON = -7.0
"""The log-frequency of words such as `the` and `的`, which carry the grammar."""


def acceptability_features(
    logprobs: Sequence[float], log_frequencies: Sequence[float], language: Language
) -> dict[str, float]:
    logprobs = [max(logprob, _LEAST_LOGPROB) for logprob in logprobs]
    misfits = [max(0, _RARITY_ALLOWANCE * f - logprob) for logprob, f in zip(logprobs, log_frequencies, strict=True)]
    of_common = [misfit for misfit, f in zip(misfits, log_frequencies, strict=True) if f > COMMON]
    length = max(1, len(logprobs))
    share = min(1, _SHORT_SENTENCE[language] / length)
    return {
        "misfit": math.log1p(share * sum(misfits)),
        "misfit of common words": math.log1p(share * sum(of_common)),
        "misfit of neighbours": math.log1p(share * sum(first * second for first, second in pairwise(misfits))),
        "misfit for each token": min(5, sum(misfits) / length),
        "surprisal for each token": min(8, -sum(logprobs) / length),
        "length": math.log(share * length),
    }


_WORD = regex.compile(r"\p{Han}|[\p{L}--\p{Han}]+(?:['’][\p{L}--\p{Han}]+)?", regex.V1)
_LETTER = regex.compile(r"\p{L}")
# Symbols, `user.name` and `getName`, but not `e.g.`, `iPhone` or `McDonald`.
_CODE = regex.compile(r"[<>{}\[\]=_|\\/#@*^~+`【】／｜·•]|\p{Ll}{2}[.:(]\p{L}|\b\p{Ll}{2,}\p{Lu}")
# What parts the items of a list. In Chinese, a space does.
_SEPARATOR = regex.compile(r"(?:[,;:|/>·•，、；：／｜\t]|\s-\s|(?<=\p{Han})[\s_-]|\s(?=\p{Han}))+")
_SAID_TWICE = regex.compile(r"(?<!\S)((?:\S++ ){1,4}?)\1")  # People double a phrase; spam scatters its keywords.
# A reply may be one word, as a menu item is, but only the reply ends as a sentence does.
_CLOSED_WORD = regex.compile(r"(?:\p{L}{2}|\p{Han})[.!?。！？…]+\W*$")
_SHORT_ITEM = 3  # In words.


def prose_features(sentence: str, common_share: float) -> dict[str, float]:
    """`common_share` is that of the language's commonest tokens, such as `the` and `的`, among its words' tokens."""
    words = _WORD.findall(sentence)
    spelt = [word for word in words if not HAN.match(word)]
    size = _size(words)
    items = [length for item in _SEPARATOR.split(sentence) if (length := _size(_WORD.findall(item)))] or [0]
    short_items = sum(length < _SHORT_ITEM for length in items[1:])
    visible = len("".join(sentence.split()))
    capitalised = sum(word[0].isupper() for word in spelt[1:]) * (not sentence.isupper())
    said_once = _SAID_TWICE.sub(r"\1", " ".join([*words, ""]).lower()).split()
    terms = [word for word in said_once if len(word) > 3] + _han_pairs(said_once)
    return {
        "letters": len(_LETTER.findall(sentence)) / max(1, visible),
        "under two words": 0 if size >= 2 or _CLOSED_WORD.search(sentence) else 2 - size,
        "code marks": math.sqrt(min(1, len(_CODE.findall(sentence)) / max(1, size))),
        "common words": min(common_share, 0.2),
        "longest item": math.log(min(1 + max(items), 9)),
        "short items": math.log1p(min(6, short_items)) * len(items) / (len(items) + size),
        "capitals": capitalised / max(2, size),
        "repeated words": 1 - len(set(terms)) / len(terms) if 0 < len(terms) <= 20 else 0,
    }


def _size(words: list[str]) -> float:
    """In words, of which a Chinese character is about two thirds."""
    return sum(2 / 3 if HAN.match(word) else 1 for word in words)


def _han_pairs(words: list[str]) -> list[str]:
    return [first + second for first, second in pairwise(words) if HAN.match(first)]


_RARE = -14.0  # Just under the rarest listed word. The pieces of a word, and [UNK], get it too.
_MARK = -5.0


@cache
def _log_frequencies(language: Language) -> dict[str, float]:
    groups = enumerate(words_by_centibel(language))
    frequencies: dict[str, float] = {word: 10 ** (-place / 100) for place, group in groups for word in group}
    if language == "zh":  # Its tokens are characters.
        counts: dict[str, float] = defaultdict(float)
        for word, frequency in frequencies.items():
            for character in word:
                counts[character] += frequency
        total = sum(counts.values())
        frequencies = {character: count / total for character, count in counts.items()}
    return {token: math.log(frequency) for token, frequency in frequencies.items()}


def log_frequency(token: str, language: Language) -> float:
    return _log_frequencies(language).get(token, _RARE) if any(map(str.isalnum, token)) else _MARK
