import json
from itertools import product

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.models.fluency import WEIGHTS, FluencyScale, acceptability_features, prose_features

TALE = (
    "It was the best of times, it was the worst of times, it was the age of wisdom, it was the age of foolishness, "
    "it was the epoch of belief, it was the epoch of incredulity."
)
PROSE = ["Prices rose sharply.", "Dogs bark.", "咱俩明儿个去哪儿溜达？", "研究研究。", "好的好的。", TALE]
PROSE += ["I like McDonald's.", "That cake 🎂 was lovely.", "I don't know. I don't know.", "Thanks!", "谢谢！"]
NOT_PROSE = [
    ".",
    "Home",
    "首页 | 关于我们 | 联系我们",
    "2010, 2011, 2012, 2013.",
    "for (int i = 0; i < n; i++) { total += i; }",
    "https://www.example.com/index.html",
    "cheap flights, cheap hotels, cheap cars.",
]
FRENCH = "Je ne sais pas ce que vous voulez dire."


@pytest.fixture(scope="module")
def auto(real):
    return real("auto")


@pytest.mark.parametrize("fast", [False, True])
def test_prose_is_above_a_half_and_other_text_below(auto, fast):
    assert [score.text for score in auto.score_many(PROSE, fast=fast) if score.fluency < 0.5] == []
    for score in auto.score_many(NOT_PROSE, fast=fast):
        assert (score.text, score.fluency < 0.25, score.flaw) == (score.text, True, "not prose")


@pytest.mark.parametrize("masking", ["token", "word"])
@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        ("She walked to the station in the rain.", "She to walked the in station rain the."),
        ("我们明天去图书馆看书。", "我们书看去明天馆图书。"),
        ("He went to the store.", "Him go store. Him go store."),
        ("Thank you for watching.", "Thank you for watching " * 6),
    ],
)
def test_a_half_divides_sound_from_damaged(auto, sound, damaged, masking):
    sound, damaged = auto.score_many([sound, damaged], masking=masking)
    assert sound.fluency > 0.5 > damaged.fluency


@pytest.mark.parametrize("text", ["Where is the nearest station?", "The bus never came.", "你明天有空吗？"])
def test_a_missing_stop_moves_it_little(auto, text):
    whole, bare = auto.score_many([text, text[:-1]])
    assert bare.ppl > whole.ppl and bare.fluency == pytest.approx(whole.fluency, abs=0.1)


def test_another_language_is_never_fluent(auto, real):
    assert "neither Chinese nor English" in auto.score(FRENCH).error
    assert [(s.fluency, s.flaw) for s in real("en").score_many([FRENCH, "今天天气很好。"])] == [
        (0, "another language")
    ] * 2


def test_sentences_show_the_bad_one(auto):
    good, bad = "The shop opens at nine.", "Him go the market to for buying."
    record = auto.score(f"{good}\n\n{bad}", sentences=True).to_dict()
    first, second = record["sentences"]
    assert [record["text"][each["start"] : each["end"]] for each in (first, second)] == [good, bad]
    assert first["fluency"] > record["fluency"] > second["fluency"]
    assert second["ppl"] == pytest.approx(auto.score(bad).ppl, rel=1e-3)


def test_other_models_have_none_and_say_so(bert, tmp_path):
    assert bert.score("the cat").fluency is None and "fluency" not in bert.score("the cat").to_dict()
    (tmp_path / "in.txt").write_text("the cat\n")
    with pytest.raises(pppl.PpplError, match="has no fluency"):
        pppl.filter_file(bert, tmp_path / "in.txt", tmp_path / "out.txt")


def test_filter_needs_no_limit_and_gives_its_reasons(command, tmp_path):
    rows = [*PROSE[:3], NOT_PROSE[1], FRENCH, "Him go the market to for buying.", "谢谢大家" * 9]
    (tmp_path / "in.tsv").write_text("id\ttext\n" + "".join(f"r{n}\t{text}\n" for n, text in enumerate(rows)), "utf-8")
    ran = command("filter", tmp_path / "in.tsv", "--rejected", tmp_path / "dropped.csv")
    assert ran.status == 0 and "1 another language" in ran.err
    assert [line.split("\t")[1] for line in ran.out.splitlines()[1:]] == PROSE[:3]
    assert pd.read_csv(tmp_path / "dropped.csv")[["id", "reason"]].to_numpy().tolist() == [
        ["r3", "not prose"],
        ["r4", "another language"],
        ["r5", "not fluent enough"],
        ["r6", "repetitive"],
    ]


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ({}, "ac"),
        ({"min_fluency": 0.8}, "c"),
        ({"best": 25}, "c"),
        ({"max_ppl": 30}, "ab"),
        ({"max_ppl": 30, "keep_repetitive": True}, "abd"),
        ({"min_ppl": 3}, "ac"),
    ],
)
def test_each_limit_keeps_its_rows(tmp_path, rule, kept):
    rows = [("a", 9, 0.6), ("b", 2, 0.1), ("c", 40, 0.9), ("d", 1.5, 0.2)]
    report = [{"text": t, "model": "m", "ppl": ppl, "fluency": f, "repetition": 0} for t, ppl, f in rows]
    report[3]["unrepeated_ppl"] = 900
    (tmp_path / "r.json").write_text(json.dumps(report))
    (tmp_path / "in.txt").write_text("a\nb\nc\nd\n")
    pppl.filter_file(tmp_path / "r.json", tmp_path / "in.txt", tmp_path / "out.txt", **rule)
    assert "".join((tmp_path / "out.txt").read_text().split()) == kept


def test_rejected_rows_cannot_replace_the_input(bert, tmp_path):
    (source := tmp_path / "in.txt").write_text("the cat\n")
    with pytest.raises(pppl.PpplError, match="rejected"):
        pppl.filter_file(bert, source, tmp_path / "out.txt", best=0, rejected=source)
    assert source.read_text() == "the cat\n"


@given(st.text(max_size=40), st.lists(st.floats(-1e6, 0), max_size=9))
def test_features_are_finite_for_any_text(text, logprobs):
    features = prose_features(text, 0.2) | acceptability_features(logprobs, [-8.0] * len(logprobs), "en")
    assert all(abs(value) < 50 for value in features.values())


def test_every_way_of_reading_has_its_weights():
    names = {
        FluencyScale(language, estimated).weights_name(masking)
        for language, estimated, masking in product(["en", "zh"], [False, True], ["token", "word", "whole-word"])
    }
    assert set(json.loads(WEIGHTS.read_text())) == {*names, "prose"}
