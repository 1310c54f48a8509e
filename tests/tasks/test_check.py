import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.tasks.check import Stretch, stretches
from pppl.tasks.typos.slips import Slip
from pppl.tasks.typos.sounds import differences
from pppl.tasks.typos.weighing import Correction


def checked(scorer, text):
    (result,) = pppl.check(scorer, [text])
    return result


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2016全国低考卷答题模板", "2016全国高考卷答题模板"),
        ("少先队员因该为老人让坐", "少先队员应该为老人让座"),
        ("😀 合同自双方签字之日起生校。", "😀 合同自双方签字之日起生效。"),
        ("患者出现发热、咳嗽等证状。", "患者出现发热、咳嗽等症状。"),
        ("申请人应当办理房屋产权等级手续。", "申请人应当办理房屋产权登记手续。"),
        ("我们要认真得完成作业。", "我们要认真地完成作业。"),
        ("We left our coats over their by the door.", "We left our coats over there by the door."),
        ("I recieved your leter yesterday", "I received your letter yesterday"),
        ("Tomorow we will sign the contract.", "Tomorrow we will sign the contract."),
    ],
)
def test_typos_are_found_and_corrected(real, written, meant):
    result = checked(real("auto"), written)
    assert result.corrected == meant
    assert all(written[f.start : f.end] == f.original and f.suggestions[0].gain > 0 for f in result.findings)


@pytest.mark.parametrize(
    "text",
    [
        "今天天气很好",
        "王小明于1998年在杭州出生。",
        "当事人应当按照约定全面履行自己的义务。",
        "The weather is lovely today",
        "See http://a.example/search?aq=0&oq=crazy+hrose for more.",
        "Dr. Okonkwo prescribed 20 mg of atorvastatin.",
        "My favourite colour is at www.exampel.com/teh.",
    ],
)
def test_correct_text_names_and_numbers_are_left_alone(real, text):
    assert checked(real("auto"), text).findings == []


@given(
    st.lists(st.sampled_from(["今天很好", "，", "。", "the cat ", ". ", "\n", "a" * 700, "好" * 250]), min_size=1).map(
        "".join
    )
)
def test_stretches_are_short_and_cover_the_text(text):
    parts = stretches(f"a{text}")
    assert "".join("".join(part.source for part in parts).split()) == "".join(f"a{text}".split())
    assert all(len(part.source) <= 600 and f"a{text}".startswith(part.source, part.start) for part in parts)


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


def test_a_later_rounds_finding_points_into_the_users_text():
    stretch = Stretch(100, "I recve yor letter")
    for span, meant in ((2, 7), "receive"), ((10, 13), "your"), ((2, 9), "again"):
        stretch.accept([Correction(Slip(span, meant, 0, ()), {"gain": 1, "neighbours": 0}, 1)])
    assert [finding[:3] for finding in stretch.findings] == [(102, 107, "recve"), (108, 111, "yor")]
    assert stretch.current == "I receive your letter."


@pytest.mark.parametrize("kind", ["bert", "roberta", "gpt2"])
def test_any_family_can_check_and_bad_texts_fail_alone(tiny_model, kind):
    results = pppl.check(tiny_model(kind), ["teh cat sta on it's mat", "", "今天在好", "Привет, мир", "a\ud800"])
    assert [bool(result.error) for result in results] == [False, True, False, True, True]


def test_the_command_reads_like_a_linter(command, tmp_path):
    (tmp_path / "a.txt").write_text("It works.\n\nI recieved it.\n")
    assert f"{tmp_path}/a.txt:3:3: recieved → received" in command("check", tmp_path / "a.txt", "--format", "table").out
    _, record = json.loads(command("check", tmp_path / "a.txt", "--format", "json").out)
    assert (record["corrected"], list(record["findings"][0])) == (
        "I received it.",
        ["start", "end", "original", "suggestions"],
    )
    assert list(record["findings"][0]["suggestions"][0]) == ["text", "gain"]
