import pytest

from pppl.tasks.typos.sounds import differences


@pytest.mark.parametrize(
    ("written", "word", "index", "expected"),
    [
        ("坐", "让座", 1, []),
        ("因", "应该", 0, ["merged final"]),
        ("市", "师", 0, ["other tone"]),
        ("持", "迟", 0, []),
        ("跑", "饱", 0, ["near initial"]),
        ("航", "银行", 1, []),
        ("得", "地", 0, []),
        ("猫", "鱼", 0, ["other tone", "other initial", "other final"]),
    ],
)
def test_how_two_characters_differ_in_sound(written, word, index, expected):
    assert differences(written, word, index) == expected
