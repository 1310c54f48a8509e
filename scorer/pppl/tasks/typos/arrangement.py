"""Slips that both languages share: a character or word too many, one too few, or two in the wrong order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from pppl.score import TokenScore
from pppl.tasks.typos.slips import (
    Features,
    Kind,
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
from pppl.text.edits import Edit

# A slip of arrangement makes its place unlikely. These log-probabilities say where one is worth looking for.
_ODD_UNIT = -3.0
_ODD_SIDE = -1.0
_LOWEST_SIDE = -12.0  # Anything lower is a rare word or a typo of its own, and says no more about a gap.
_FILLERS = 4


@dataclass(frozen=True)
class Arrangement:
    screened: ScreenedText
    space: str
    """What stands between two units."""
    odd_pair: float
    """Two neighbours are probed if their log-probabilities add up to less."""
    is_unit: Callable[[str], object]
    lexical_features: Callable[[Edit], Features]
    """What else the language's rules say of an edit."""

    def propose(self, units: Sequence[Unit]) -> Iterator[Slip | Probe]:
        padded = [None, *units, None]
        for before, unit, after in zip(padded, units, padded[2:], strict=False):
            yield from self._extra(
                before if self.adjoin(before, unit) else None, unit, after if self.adjoin(unit, after) else None
            )
        pairs = [pair for pair in pairwise(units) if self.adjoin(*pair)]
        for (first, second), (third, fourth) in zip(pairs, pairs[2:], strict=False):
            if self.adjoin(second, third) and (first.text.lower(), second.text) == (third.text.lower(), fourth.text):
                yield self._slip(Edit(second.end, fourth.end, ""), "extra", {"two units": 1}, "doubled")
        for first, second in pairs:
            if sum(sides := _sides(first, second)) < self.odd_pair and max(sides) < _ODD_SIDE:
                yield Probe((first.end, first.end), True, partial(self._missing, first, second))
                if first.text != second.text and len(first.tokens) == len(second.tokens) == 1:
                    yield Probe((first.start, second.end), False, partial(self._swapped, first, second))

    def adjoin(self, first: Unit | None, second: Unit | None) -> bool:
        gap = first and second and self.screened.text[first.end : second.start].replace("\xa0", " ")
        return gap == self.space

    def _slip(self, edit: Edit, kind: Kind, features: Features, group: str = "") -> Slip:
        return Slip(edit, kind, group or kind, {**features, **self.lexical_features(edit)})

    def _extra(self, before: Unit | None, unit: Unit, after: Unit | None) -> Iterator[Slip]:
        doubled = bool(before and before.text.lower() == unit.text.lower())
        if not doubled and (unit.tokens[0].logprob > _ODD_UNIT or unit.text[0].isupper()):
            return
        if before:
            edit = Edit(before.end, unit.end, "")
        elif after:
            edit = Edit(unit.start, after.start, "")
        else:
            return
        beside = [other.tokens[at] for other, at in ((before, -1), (after, 0)) if other]
        features = {
            "written": total(unit.tokens[:1]),
            "written, unmasked": surprise(total(unit.unmasked)),
            "beside": total(beside),
            "several tokens": len(unit.tokens) > 1,
            "at an edge": len(beside) < 2,
        }
        yield self._slip(edit, "extra", features, "doubled" if doubled else "extra")

    def _missing(self, first: Unit, second: Unit, gap: Sequence[TokenScore]) -> Iterator[Slip]:
        for filler, logprob in likeliest(gap[0], _FILLERS):
            if self.is_unit(filler) and filler not in (first.text.lower(), second.text.lower()):
                features = {
                    "likelihood": logprob,
                    "surprise": surprise(logprob),
                    "likelier side": max(_sides(first, second)),
                    "other side": min(_sides(first, second)),
                    "several tokens beside": len(first.tokens) > 1 or len(second.tokens) > 1,
                    "beside, unmasked": surprise(total([first.unmasked[-1], second.unmasked[0]])),
                }
                yield self._slip(Edit(first.end, first.end, self.space + filler), "missing", features)

    def _swapped(self, first: Unit, second: Unit, hidden: Sequence[TokenScore]) -> Iterator[Slip]:
        one, other = logprob_of(second.text, hidden[0]), logprob_of(first.text, hidden[-1])
        if one is not None and other is not None and one + other > total(hidden):
            features = likelihood_features(one + other, total(hidden)) | {"beside": sum(_sides(first, second))}
            yield self._slip(Edit(first.start, second.end, second.text + self.space + first.text), "order", features)


def _sides(first: Unit, second: Unit) -> list[float]:
    """The log-probabilities of the two tokens that meet between two units."""
    return [max(token.logprob, _LOWEST_SIDE) for token in (first.tokens[-1], second.tokens[0])]
