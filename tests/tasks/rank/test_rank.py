import json
import math
from pathlib import Path

import pytest

import pppl
from pppl.tasks.rank.groups import Group, word_errors
from pppl.tasks.rank.ranked import Ranked

ARPA = Path(__file__).parents[2] / "data" / "arpa" / "small.arpa"
GPT2 = "openai-community/gpt2"


def write(path, groups):
    path.write_text("".join(json.dumps(group) + "\n" for group in groups))
    return path


def ranked(scorer, *candidates, **options):
    listed = [each if isinstance(each, str) else {"text": each[0], "score": each[1]} for each in candidates]
    return next(pppl.rank(scorer, [{"candidates": listed}], **options)).to_dict()["candidates"]


def test_upper_case_hypotheses_are_reranked_with_the_default_model(command, tmp_path):
    candidates = [{"text": "SHE READ THE HOLE BOOK", "score": -1.0}, {"text": "SHE READ THE WHOLE BOOK", "score": -1.3}]
    groups = [
        {"id": "a", "candidates": candidates, "reference": "She read the whole book."},
        {"candidates": ["天汽很好", "天气很好"]},
    ]
    status, out, err = command("rank", write(tmp_path / "in.jsonl", groups), "--format", "json")
    result = json.loads(out)
    assert [(group["id"], group["candidates"][0]["text"]) for group in result["groups"]] == [
        ("a", "SHE READ THE WHOLE BOOK"),
        (2, "天气很好"),
    ]
    assert (status, result["wer_before"], result["wer_after"], "20.00% before" in err) == (0, 0.2, 0, True)


@pytest.mark.parametrize(
    ("model", "loser", "winner"),
    [
        ("en", "I DON'T KNOW EYE DOUGH NO", "I DON'T KNOW I DON'T KNOW"),
        ("en", ("KNOW NO NO", -20), ("NO NO NO NO", -1)),
        ("zh", ("休息修习", -20), ("休息休息", -1)),
        ("en", ("the", -30), ("", -0.1)),
        (GPT2, "AND IT WAS GLAD", "AND I WAS GLAD"),
        (GPT2, "and it was glad", "and i was glad"),
        ("en", "green table sleeps of quickly. " * 3, "The traveler lost the souvenir."),
        ("en", ("THANK YOU FOR COMING" + " THANK YOU FOR COMING" * 4, -2), ("THANK YOU FOR COMING", -2)),
        (GPT2, ("THANK YOU FOR COMING" + " THANK YOU FOR COMING" * 4, -2), ("THANK YOU FOR COMING", -2)),
    ],
)
def test_real_repeats_and_silence_win_and_loops_lose(real, model, loser, winner):
    assert [each["index"] for each in ranked(real(model), loser, winner)] == [1, 0]


def test_capitals_are_scored_as_a_writer_would_put_them(real):
    candidates = ranked(real(GPT2), "AND I WAS GLAD", "AND <unk> WAS GLAD")
    assert (candidates[0]["text"], candidates[0]["logprob"]) == ("AND I WAS GLAD", pytest.approx(-22.067, abs=1e-3))


@pytest.mark.parametrize("silence", ["", "  ", "[NOISE]", "<sil> [laughter]"])
def test_the_prior_decides_for_silence_and_a_tie_goes_against_it(bert, silence):
    def order(prior):
        candidates = ranked(bert, (silence, prior), ("the cat", -2), ("a dog ran on the mat", -2), weights=weights)
        assert not any("error" in each for each in candidates)
        return [each["index"] for each in candidates]

    weights = pppl.Weights(length=-1)
    assert (order(-1.9), order(-2)) == ([0, 1, 2], [1, 0, 2])


def test_a_group_of_silence_alone_is_no_failure(command, tmp_path):
    groups = [{"reference": "", "candidates": [{"text": "", "score": -2}, {"text": " ", "score": -1}]}]
    status, out, _ = command("rank", write(tmp_path / "in.jsonl", groups), "-m", ARPA)
    assert (status, [each["total"] for each in json.loads(out)["candidates"]]) == (0, [-1, -2])


def test_each_group_has_its_own_context_and_sums_are_ranked(bert):
    groups = [{"candidates": ["a dog ran .", "cats ."], "context": context} for context in ("", "the mat", "the mat")]
    for group, result in zip(groups, pppl.rank(bert, groups), strict=True):
        scores = bert.score_many(group["candidates"], context=group["context"])
        expected = sorted((score.logprob for score in scores), reverse=True)
        assert [each.logprob for each in result.candidates] == pytest.approx(expected, abs=1e-3)


def test_the_total_weighs_each_score_and_model(bert):
    arpa, group = pppl.load(ARPA), {"candidates": [{"text": "the cat .", "score": -1, "scores": {"am": -10, "lm": 3}}]}
    weights = pppl.Weights(2, 0.5, -1, scores={"am": 0.1, "lm": 7})
    (record,) = next(pppl.rank([bert, arpa], [group], weights, masking="word")).to_dict()["candidates"]
    logprobs = {bert.name: bert.score("the cat .", masking="word").logprob, arpa.name: arpa.score("the cat .").logprob}
    assert record["logprobs"] == pytest.approx(logprobs)
    assert record["total"] == pytest.approx(-2 - 1 + 21 + 0.25 * sum(logprobs.values()) - 2)


def test_an_option_that_no_model_takes_is_refused():
    with pytest.raises(pppl.PpplError, match="does not apply"):
        pppl.rank(pppl.load(ARPA), [], masking="word")


def test_groups_and_candidates_keep_their_own_fields(command, tmp_path):
    group = {"id": 7, "speaker": "A", "candidates": [{"text": "sat", "times": [0, 1.5], "index": "x"}, "the cat"]}
    record = json.loads(command("rank", write(tmp_path / "in.jsonl", [group]), "-m", ARPA).out)
    own = next(each for each in record["candidates"] if each["text"] == "sat")
    assert (record["speaker"], own["times"], own["index"], own["input_index"]) == ("A", [0, 1.5], 0, "x")


def test_what_a_job_stores_is_enough_to_rank_again(bert):
    group = Group.of({"reference": "a", "candidates": ["the cat", "", "a", "\ud800"]})
    result = next(pppl.rank([bert, pppl.load(ARPA)], [group]))
    stored = json.loads(json.dumps(result.to_stored(), allow_nan=False))
    assert Ranked.from_stored(group, stored).by(result.weights) == result
    assert (result.candidates[-1].position, result.candidates[-1].total) == (3, -math.inf)


def test_bad_groups_fail_alone(command, bert_flags, tmp_path):
    uneven = [{"text": "a", "scores": {"am": 1}}, "b"]
    groups = [{"candidates": each} for each in (["a"], [], [{"text": "a", "score": "high"}], uneven)] + [[1]]
    status, out, _ = command("rank", write(tmp_path / "in.jsonl", groups), *bert_flags)
    first, *others = map(json.loads, out.splitlines())
    assert (status, first["candidates"][0]["text"]) == (1, "a")
    assert [other["error"][:6] for other in others] == ["Line 2", "Line 3", "Line 4", "Line 5"]


def test_failures_keep_their_place_in_a_table(command, tmp_path):
    groups = [{"candidates": ["Привет, мир"]}, {"id": "b", "candidates": []}]
    status, out, _ = command("rank", write(tmp_path / "in.jsonl", groups), "--format", "tsv")
    header, *rows = (line.split("\t") for line in out.splitlines())
    assert (status, header[-1], [(row[0], bool(row[-1])) for row in rows]) == (1, "error", [("1", True), ("b", True)])


def test_errors_count_words_and_chinese_characters():
    assert word_errors("IT'S a hat", "It’s the cat, no?") == 3
    assert word_errors("今天天汽好", "今天天气很好。") == 2


def test_tags_and_markers_are_no_words_in_routing_or_counting(real):
    tags = "<|zh|><|NEUTRAL|><|Speech|><|woitn|>"
    groups = [
        {"candidates": [f"{tags}号的", f"{tags}好的"], "reference": "好的"},
        {
            "candidates": ["[noise] please close the door", "please <unk> the door"],
            "reference": "please close the door",
        },
    ]
    chinese, english = (each.to_dict()["candidates"] for each in pppl.rank(real("auto"), groups))
    assert [(each["text"][-2:], each["errors"]) for each in chinese] == [("好的", 0), ("号的", 1)]
    assert [each["errors"] for each in english] == [0, 1]
