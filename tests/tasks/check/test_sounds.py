import pytest

from pppl.tasks.check.hanzi import homophones, likeness, sound_alike, sound_distance


@pytest.mark.parametrize("pair", ["坐座", "持迟", "航行", "得地"])
def test_characters_that_share_a_common_reading_are_no_distance_apart(pair):
    assert sound_distance(*pair) == 0


def test_a_tone_is_nearer_than_a_merged_final_and_that_than_an_initial():
    distances = [sound_distance(*pair) for pair in ("坐座", "市师", "因英", "跑饱", "猫鱼")]
    assert distances == sorted(set(distances))
    assert (sound_alike("跑", "饱"), sound_alike("猫", "鱼")) == (True, False)


@pytest.mark.parametrize(("pair", "alike"), [("己已", True), ("土士", True), ("清晴", True), ("猫山", False)])
def test_characters_look_alike_in_print_or_by_their_parts(pair, alike):
    assert bool(likeness(*pair)) == alike


def test_homophones_are_typed_with_the_same_keys_and_share_no_character():
    assert {"直到", "指导"} <= set(homophones("知道"))
    assert not {"知道", "之道", "迟到"} & set(homophones("知道"))
