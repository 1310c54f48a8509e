import pytest
from hypothesis import given
from hypothesis import strategies as st

from pppl.tasks.check.segments import segments

PARTS = ["今天很好", "，", "。", "the cat sat ", ". ", "\n", "\n\n", "a" * 700, "好" * 250]


def letters(text):
    return "".join(filter(str.isalpha, text))


@given(st.lists(st.sampled_from(PARTS), min_size=1).map("".join))
def test_segments_are_short_and_hold_each_letter_once(text):
    found = segments(text)
    assert letters("".join(text[start:end] for start, end, *_ in found)) == letters(text)
    assert all(0 < end - start <= 600 for start, end, *_ in found)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我很高兴，because I got it.", [("我很高兴，", "zh"), ("because I got it.", "en")]),
        ("So he wrote 明天再见 on it.", [("So he wrote", "en"), ("明天再见", "zh"), ("on it.", "en")]),
        ("我在 Visual Studio 里写代码。", [("我在 Visual Studio 里写代码。", "zh")]),
        ("We flew to 北京 today. It rained.", [("We flew to 北京 today. It rained.", "en")]),
        ("A heading\n\nIts text.", [("A heading", "en"), ("Its text.", "en")]),
    ],
)
def test_a_clause_is_read_in_its_own_language_and_a_name_is_not(text, expected):
    assert [(text[start:end], language) for start, end, language, _ in segments(text)] == expected
