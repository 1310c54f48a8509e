import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl.tasks.typos.findings import applied
from pppl.tasks.typos.proofreading import Proof
from pppl.tasks.typos.ranking import Confirmed, Correction, corrections
from pppl.tasks.typos.recurrence import count_places
from pppl.tasks.typos.slips import Candidate
from pppl.tasks.typos.weights import RankerWeights
from pppl.text.edits import Edit, EditedText


def candidate(*edit):
    return Candidate(Edit(*edit), "spelling", "any", {})


def test_a_later_rounds_finding_points_into_the_users_text():
    proof = Proof("I recve yor letter")
    for edit in (2, 7, "receive"), (10, 13, "your"), (2, 9, "again"):
        proof.accept([Correction(candidate(*edit), 1, 1)], 0.5)
    assert [finding[:3] for finding in proof.findings] == [(2, 7, "recve"), (8, 11, "yor")]
    assert proof.draft().written == "I receive your letter"


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2), st.sampled_from(["", "X", "YZ"])), max_size=6))
def test_the_findings_of_all_rounds_give_the_last_draft(rounds):
    proof = Proof(expected := "abcdefghijkl")
    for start, length, replacement in rounds:
        count, edit = len(proof.findings), Edit(start, start + length, replacement)
        if edit.end <= len(expected) and (length or replacement):
            proof.accept([Correction(candidate(*edit), 1, 1)], 0.5)
            expected = EditedText(expected, [edit] * (len(proof.findings) - count)).text
    assert applied(proof.written, proof.findings).text == expected


def test_rivals_share_their_odds_and_distant_candidates_do_not():
    weights = RankerWeights({}, {}, {"any": {"bias": 0, "gain": 1}}, 0.5)
    odds = {(0, 1, "a"): 6, (1, 1, "b"): 3, (9, 10, "c"): 3}
    found = corrections([Confirmed(candidate(*edit), {"gain": math.log(n)}) for edit, n in odds.items()], weights)
    assert {each.candidate.edit.replacement: each.confidence for each in found} == pytest.approx(
        {"a": 0.6, "b": 0.3, "c": 0.75}
    )


def test_a_form_recurs_only_as_a_whole_word_in_other_surroundings():
    assert count_places(["Tolk"], "We met Tolk today. " * 5 + "Tolkien wrote.") == 1
    assert count_places(["Tolk"], "We met Tolk today. Then Tolk left.") == 2


def test_a_form_that_stands_in_two_places_has_half_the_odds():
    weights = RankerWeights({}, {}, {"any": {"bias": math.log(4)}}, 0.5)
    confidences = [
        corrections([Confirmed(candidate(0, 1, "a"), {}, places)], weights)[0].confidence for places in (1, 2)
    ]
    assert confidences == pytest.approx([4 / 5, 2 / 3])


def test_a_findings_confidence_is_that_of_its_first_suggestion():
    for shares, found in ([0.55, 0.12, 0.06], []), ([0.55, 0.2, 0.06], [0.55]):
        (proof := Proof("abc")).accept([Correction(candidate(0, 1, str(share)), 1, share) for share in shares], 0.6)
        assert [finding.confidence for finding in proof.findings] == found


def test_a_candidate_that_a_sure_neighbour_crowded_out_gets_another_round():
    sure = [Correction(candidate(2, 5, "please"), 1, 1)]
    assert Proof("u pls").accept(sure, 0.5, [Edit(0, 1, "you")])
    assert not Proof("u pls").accept(sure, 0.5, [Edit(2, 5, "plus")])
