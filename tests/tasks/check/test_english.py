import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl.tasks.check.lexicon import differences, inflection, is_listed, keys_beside, shorthand, sounding_alike

words = st.text("asdeq", min_size=1, max_size=5)


def test_keys_are_beside_those_that_they_touch():
    assert (set(keys_beside("s")), set(keys_beside("p")), keys_beside("'")) == (set("weadzx"), set("ol"), [])
    assert all(one in keys_beside(other) for one in string.ascii_lowercase for other in keys_beside(one))


@given(words, words)
def test_a_slip_onto_the_next_key_is_one_that_a_typist_can_make(written, meant):
    slips = {
        meant[:at] + keys + meant[at + 1 :]
        for at, letter in enumerate(meant)
        for stray in keys_beside(letter)
        for keys in (stray, stray + letter, letter + stray)
    }
    assert written in slips or not differences(written, meant)["next key"]


@pytest.mark.parametrize(("written", "hit"), [("eady", True), ("easty", True), ("eamy", False), ("eay", False)])
def test_the_next_key_is_told_from_other_slips(written, hit):
    assert differences(written, "easy")["next key"] == hit


def test_a_word_is_found_by_its_sound_however_far_its_spelling():
    assert "certificate" in sounding_alike("sertifikat")


def test_a_form_is_told_by_its_ending():
    found = [inflection(word) for word in "are bus sing has cats was took going".split()]
    assert found == ["plain", "plain", "plain", "s", "s", "past", "past", "ing"]


def test_shorthand_stands_for_real_words():
    assert [word for meanings in shorthand().values() for word in meanings if not is_listed(word)] == []
