import json

import numpy as np
import pytest
import scipy.optimize

import pppl
from pppl.tasks.error_rate import word_errors
from pppl.tasks.statistics import fit_logistic


def write(path, groups):
    path.write_text("".join(json.dumps(group) + "\n" for group in groups))
    return path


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


def test_each_group_has_its_own_context_and_sums_are_ranked(bert):
    groups = [{"candidates": ["a dog ran .", "cats ."], "context": context} for context in ("", "the mat", "the mat")]
    for group, ranked in zip(groups, pppl.rank(bert, groups), strict=True):
        expected = sorted(
            (s.logprob for s in bert.score_many(group["candidates"], context=group["context"])), reverse=True
        )
        assert [each.logprob for each in ranked.candidates] == pytest.approx(expected, abs=1e-3)


def test_weights_are_fitted_to_ratings_saved_and_reused(command, bert_flags, tmp_path):
    texts = ["a", "the cat", "a dog ran", "the cat sat on"]
    tune = write(tmp_path / "tune.jsonl", [{"candidates": [{"text": t, "rating": len(t.split())} for t in texts]}])
    source, saved = write(tmp_path / "in.jsonl", [{"candidates": texts}]), tmp_path / "w.json"
    fitted = command("rank", source, "--fit", tune, "--save-weights", saved, *bert_flags)
    assert [each["text"] for each in json.loads(fitted.out)["candidates"]] == texts[::-1]
    assert command("rank", source, "--weights", saved, *bert_flags).out == fitted.out
    status, _, err = command("rank", source, "--weights", saved, "--masking", "word", *bert_flags)
    assert (status, "were fitted with" in err) == (2, True)
    assert "Nothing to fit" in command("rank", source, "--fit", source, *bert_flags).err


def test_bad_groups_fail_alone(command, bert_flags, tmp_path):
    groups = [{"candidates": ["", "a"]}, {"candidates": []}, [1], {"candidates": [{"text": "a", "score": "high"}]}]
    status, out, _ = command("rank", write(tmp_path / "in.jsonl", groups), *bert_flags)
    first, *others = map(json.loads, out.splitlines())
    assert (status, [each["text"] for each in first["candidates"]]) == (1, ["a", ""])
    assert [other["error"][:6] for other in others] == ["Line 2", "Line 3", "Line 4"]


def test_errors_count_words_and_chinese_characters():
    assert word_errors("IT'S a hat", "It’s the cat, no?") == 3
    assert word_errors("今天天汽好", "今天天气很好。") == 2


def test_the_fit_minimises_the_logistic_loss():
    chance = np.random.default_rng(0)
    rows, importance = chance.normal(0.3, 1, (200, 3)) * [1, 50, 0.1], chance.random(200)
    expected = scipy.optimize.minimize(
        lambda weights: importance @ np.logaddexp(0, -rows @ weights), np.zeros(3), tol=1e-9
    ).x
    assert fit_logistic(rows, importance, 1e-9) == pytest.approx(expected, rel=1e-3)


def test_a_looping_hypothesis_does_not_win_by_looking_fluent(real):
    candidates = ["green table sleeps of quickly. " * 3, "The traveler lost the souvenir."]
    (ranked,) = pppl.rank(real("en"), [{"candidates": candidates}])
    sound, looping = ranked.to_dict()["candidates"]
    assert (sound["index"], looping["logprob"] > sound["logprob"], looping["repetition"] > 0.6) == (1, True, True)
