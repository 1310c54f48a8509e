"""Proofreading segments of one language, in rounds, since one typo can hide another."""

from collections.abc import Sequence

from pppl.tasks.check.findings import Finding, Suggestion
from pppl.tasks.check.ranking import Correction, Draft, Ranker, RankerWeights, are_rivals, corrections
from pppl.types import Span

_ROUNDS = 3
_LIKELY = 0.5  # The least confidence of a finding, unless the user says otherwise.
_RUNNER_UP = 0.1  # The least confidence of a second suggestion.
_SURELY_WRONG = 0.7  # Suggestions for one span that have this much between them are a finding, whichever is right.


def proofread(drafts: Sequence[Draft], ranker: Ranker, weights: RankerWeights, least: float | None = None) -> None:
    """Gives each draft its findings, with at least this confidence."""
    for _ in range(_ROUNDS):
        confirmed = ranker.confirm(drafts, ranker.screen(drafts, weights), weights)
        before = [draft.mended.text for draft in drafts]
        for draft, some in zip(drafts, confirmed, strict=True):
            accept(draft, corrections(some, weights), least)
        drafts = [draft for draft, old in zip(drafts, before, strict=True) if draft.mended.text != old]


def accept(draft: Draft, ranked: Sequence[Correction], least: float | None = None) -> None:
    """Takes a round's corrections, best first."""
    mended, earlier = draft.mended, list(draft.findings)
    taken: list[Correction] = []
    for best in ranked:
        edit = best.candidate.edit
        first, *rest = (each for each in ranked if each.candidate.edit[:2] == edit[:2])
        choices = [best, *(each for each in rest if each.confidence > _RUNNER_UP)]
        is_likely = best.confidence >= _LIKELY or sum(each.confidence for each in choices) >= _SURELY_WRONG
        if best is not first or not (is_likely if least is None else best.confidence >= least):
            continue
        # Of two rivals, the weaker waits for the next round. What has been found once stays.
        start, end = mended.original_span(edit[:2])
        waits = any(are_rivals(edit, other.candidate.edit) for other in taken)
        is_as_written = draft.written[start:end] == mended.text[edit.start : edit.end]
        if is_as_written and not waits and not any(_collide((start, end), found.edit[:2]) for found in earlier):
            suggestions = [Suggestion(each.candidate.edit.replacement, each.gain) for each in choices]
            original = draft.written[start:end]
            draft.findings.append(Finding(start, end, original, suggestions, best.confidence, best.candidate.kind))
            taken.append(best)


def _collide(one: Span, other: Span) -> bool:
    """An insertion collides with whatever it touches."""
    overlap = min(one[1], other[1]) - max(one[0], other[0])
    return overlap > 0 or (overlap == 0 and (one[0] == one[1] or other[0] == other[1]))
