"""Proofreading segments of one language, in rounds, since one typo can hide another."""

from collections.abc import Iterable, Sequence

from pppl.tasks.check.findings import SURE, Finding, Suggestion
from pppl.tasks.check.ranking import Correction, Draft, Ranker, RankerWeights, are_rivals, corrections, evidence
from pppl.text.edits import Edit
from pppl.types import Span

_ROUNDS = 3
_LIKELY = 0.5  # The least confidence of a finding, unless the user says otherwise.
_RUNNER_UP = 0.1  # The least confidence of a second suggestion.
_SURELY_WRONG = 0.7  # Suggestions for one span that have this much between them are a finding, whichever is right.
_DOUBTFUL = 0.05  # A candidate with this much confidence may become a finding once another is mended.
_SUSPECTED = -1.0  # So may one with this much evidence from screening.


def proofread(drafts: Sequence[Draft], ranker: Ranker, weights: RankerWeights, least: float | None = None) -> None:
    """Gives each draft its findings, with at least this confidence."""
    for _ in range(_ROUNDS):
        confirmed = ranker.confirm(drafts, ranker.screen(drafts, weights), weights)
        unfinished = []
        for draft, some in zip(drafts, confirmed, strict=True):
            ranked = corrections(some, weights)
            taken = accept(draft, ranked, least)
            # A confident correction lowers the odds of the edits next to it, which may hide a second typo.
            doubts = [c.edit for c in draft.candidates if evidence(weights.screening, c.group, c.features) > _SUSPECTED]
            doubts += [each.candidate.edit for each in ranked if each.confidence > _DOUBTFUL]
            if not draft.error and needs_another_round(taken, doubts):
                unfinished.append(draft)
        drafts = unfinished


def accept(draft: Draft, ranked: Sequence[Correction], least: float | None = None) -> list[Correction]:
    """Takes a round's corrections, best first, and returns those that became findings."""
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
    return taken


def needs_another_round(taken: Sequence[Correction], doubts: Iterable[Edit]) -> bool:
    """Whether the text has changed, and some doubt lies elsewhere than in a finding."""
    is_changed = any(each.confidence >= SURE for each in taken)
    return is_changed and any(not any(_collide(doubt[:2], t.candidate.edit[:2]) for t in taken) for doubt in doubts)


def _collide(one: Span, other: Span) -> bool:
    """An insertion collides with whatever it touches."""
    overlap = min(one[1], other[1]) - max(one[0], other[0])
    return overlap > 0 or (overlap == 0 and (one[0] == one[1] or other[0] == other[1]))
