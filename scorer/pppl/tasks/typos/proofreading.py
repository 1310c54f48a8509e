"""Proofreading segments of one language, in rounds, since one typo can hide another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pppl.tasks.typos.findings import Finding, Suggestion, applied
from pppl.tasks.typos.ranking import Correction, Draft, Ranker, are_rivals, corrections
from pppl.tasks.typos.weights import RankerWeights, evidence
from pppl.text.edits import Edit
from pppl.types import Span

_ROUNDS = 3
_RUNNER_UP = 0.1  # The least confidence of a second suggestion.
_SURELY_WRONG = 0.7  # Suggestions for one span that have this much between them are a finding, whichever is right.
_DOUBTFUL = 0.05  # A candidate with this much confidence may become a finding once another is mended.
_SUSPECTED = -1.0  # So may one with this much evidence from screening.


@dataclass
class Proof:
    """A segment's text, and what has been found in it so far."""

    written: str
    protected: Sequence[Span] = ()
    document: str = ""
    context: str = ""
    findings: list[Finding] = field(default_factory=list)
    error: str | None = None

    def draft(self) -> Draft:
        mended = applied(self.written, self.findings)
        return Draft(mended.text, list(map(mended.edited_span, self.protected)), self.document, self.context)

    def accept(self, ranked: Sequence[Correction], least_confidence: float, suspected: Iterable[Edit] = ()) -> bool:
        """Takes the corrections of the latest draft, best first. Returns whether another round may find more.

        A sure correction crowds out the candidates beside it, so those that screening `suspected` count as doubts too.
        """
        mended, earlier = applied(self.written, self.findings), list(self.findings)
        taken: list[Correction] = []
        for best in ranked:
            edit = best.candidate.edit
            start, end = mended.original_span(edit[:2])
            # Of two rivals, the weaker waits for the next round. What has been corrected once stays.
            waits = any(are_rivals(edit, other.candidate.edit) for other in taken)
            is_new = self.written[start:end] == mended.text[edit.start : edit.end] and not any(
                _collide((start, end), (found.start, found.end)) for found in earlier
            )
            first, *rest = (each for each in ranked if each.candidate.edit[:2] == edit[:2])
            if best is not first:
                continue
            others = [best, *(each for each in rest if each.confidence > _RUNNER_UP)]
            is_surely_wrong = sum(each.confidence for each in others) >= max(_SURELY_WRONG, least_confidence)
            if (best.confidence >= least_confidence or is_surely_wrong) and is_new and not waits:
                suggestions = [Suggestion(each.candidate.edit.replacement, each.gain) for each in others]
                self.findings.append(
                    Finding(start, end, self.written[start:end], suggestions, best.confidence, best.candidate.kind)
                )
                taken.append(best)
        doubts = [*suspected, *(each.candidate.edit for each in ranked if each.confidence > _DOUBTFUL)]
        return bool(taken) and not all(
            any(_collide(doubt[:2], t.candidate.edit[:2]) for t in taken) for doubt in doubts
        )


def _collide(one: Span, other: Span) -> bool:
    """An insertion collides with whatever it touches."""
    overlap = min(one[1], other[1]) - max(one[0], other[0])
    return overlap > 0 or (overlap == 0 and (one[0] == one[1] or other[0] == other[1]))


def proofread(proofs: Sequence[Proof], ranker: Ranker, weights: RankerWeights) -> None:
    waiting = list(proofs)
    for _ in range(_ROUNDS):
        drafts = [proof.draft() for proof in waiting]
        confirmed = ranker.confirm(drafts, ranker.screen(drafts, weights), weights)
        read, waiting = waiting, []
        for proof, draft, some in zip(read, drafts, confirmed, strict=True):
            proof.error = draft.error
            suspected = (
                s.edit for s in draft.candidates if evidence(weights.screening, s.group, s.features) > _SUSPECTED
            )
            if proof.accept(corrections(some, weights), weights.least_confidence, suspected) and not proof.error:
                waiting.append(proof)
