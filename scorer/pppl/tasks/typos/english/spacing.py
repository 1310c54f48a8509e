"""Two words that are run together, and one that is written as two."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from pppl.score import TokenScore
from pppl.tasks.typos.english.lexicon import COMMON, commonness, is_listed, plain
from pppl.tasks.typos.slips import Candidate, Features, Probe, Unit, likelihood_features, logprob_of
from pppl.text.edits import Edit


def splits(unit: Unit, state: Features) -> Iterator[Candidate]:
    for cut in range(1, len(unit.text)):
        parts = unit.text[:cut], unit.text[cut:]
        rarer, commoner = sorted(commonness(plain(part)) for part in parts)
        if rarer > COMMON and all(is_listed(plain(part)) for part in parts):
            meant = " ".join("I" if part == "i" else part for part in parts)
            features = {**state, "commonness": rarer, "commonness, other": commoner}
            yield Candidate(Edit(unit.start, unit.end, meant), "spacing", "split", features)


def joining_probes(first: Unit, second: Unit) -> Iterator[Probe]:
    """Each part makes the other look right, so their own scores cannot show whether to look."""
    # A doubled letter is often single in a compound: `already`, `careful`.
    for meant in dict.fromkeys(map("".join, product(*map(_with_single_ending, (first.text, second.text))))):
        if second.text.islower() and is_listed(plain(meant)):
            yield Probe((first.start, second.end), True, partial(_joined, first, second, meant))


def _with_single_ending(word: str) -> list[str]:
    return [word, word[:-1]] if word[-2:] == 2 * word[-1] else [word]


def _joined(first: Unit, second: Unit, meant: str, blank: Sequence[TokenScore]) -> Iterator[Candidate]:
    parts, logprob = (plain(first.text), plain(second.text)), logprob_of(meant, blank[0])
    rarer, commoner = sorted(map(commonness, parts))
    features = {
        **({"several tokens": 1} if logprob is None else likelihood_features(logprob, first.logprob + second.logprob)),
        "a part is no word": not all(map(is_listed, parts)),
        "commonness": commonness(plain(meant)),
        "commonness, rarer part": rarer,
        "commonness, other part": commoner,
    }
    yield Candidate(Edit(first.start, second.end, meant), "spacing", "joined", features)
