"""A sentence's fluency is the lower of two probabilities: that it is prose, and that people accept its wording.

Each is a logistic function of a few features, whose weights `scripts/evaluations/fluency.py` fits.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import orjson

from pppl.errors import TextError
from pppl.fluency.acceptability import COMMON, acceptability_features
from pppl.fluency.frequencies import log_frequency
from pppl.fluency.prose import prose_features
from pppl.options import Masking
from pppl.planners.planned_passage import PlannedPassage
from pppl.score import NOT_PROSE, OTHER_LANGUAGE, REPEATS_ITSELF
from pppl.text.language import Language, language_of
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
