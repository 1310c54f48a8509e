import json
import shutil

import pytest
import torch
import transformers
from fastapi.testclient import TestClient

import pppl
from pppl.options import LoadOptions
from pppl_service.app import create_app
from pppl_service.executing import Service
from pppl_service.settings import Settings


def ranked(command, *words):
    ran = command("rank", *words, "--format", "jsonl")
    return [json.loads(line) for line in ran.out.splitlines()]


@pytest.mark.parametrize("kind", ["gpt2", "bert", "roberta"])
def test_rank_orders_new_groups_by_what_was_learnt(command, reward_of, groups_file, kind):
    folder = reward_of(kind)
    groups = ranked(command, groups_file(count=40, seed=1), "-m", folder)
    ratings = [[each["rating"] for each in group["candidates"]] for group in groups]
    pairs = [a > b for row in ratings for place, a in enumerate(row) for b in row[place:] if a != b]
    assert sum(pairs) / len(pairs) > 0.85

    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for group in groups[:3]:
        for each in group["candidates"]:
            with torch.no_grad():
                stock = model(**tokenizer(f"{group['context']} {each['text']}", return_tensors="pt")).logits.item()
            assert (each["reward"], "logprob" in each) == (pytest.approx(stock, abs=1e-3), False)


def test_it_reads_candidates_as_written_with_or_without_the_flag(command, reward_of, groups_file):
    words = groups_file(count=2), "-m", reward_of("gpt2")
    assert ranked(command, *words, "--as-written") == ranked(command, *words) != []


def test_a_long_context_is_cut_but_a_candidate_is_judged_whole_or_comes_last(command, reward_of, groups_file):
    group = {"context": "the mat " * 100, "candidates": ["cat " * 100, "", "the mat", "cat cat"]}
    (found,) = ranked(command, groups_file([group]), "-m", reward_of("gpt2"))
    assert [(each["index"], "error" in each) for each in found["candidates"]] == [(3, 0), (2, 0), (0, 1), (1, 1)]


@pytest.mark.parametrize(
    "words",
    [["score", "-t", "a cat"], ["check", "-t", "a cat"], ["suggest", "-t", "a ___"], ["words", "-t", "a cat"]],
    ids=lambda words: words[0],
)
def test_commands_that_need_probabilities_refuse_it(command, reward_of, words):
    ran = command(*words, "-m", reward_of("gpt2"))
    assert (ran.status, ran.out, "is a reward model" in ran.err) == (2, "", True)


def test_the_service_ranks_by_it_and_refuses_to_score(reward_of):
    service = Service(Settings(model=[str(reward_of("gpt2"))]), LoadOptions())
    service.models.load()
    group = {"context": "the mat", "candidates": ["sat on", "cat cat"]}
    with TestClient(create_app(service, None), "http://localhost") as client:
        answer = client.post("/v1/rank", json={"groups": [group]}).json()
        refusal = client.post("/v1/score", json={"texts": ["a cat"]})
    best = next(pppl.rank(pppl.load(reward_of("gpt2")), [group])).to_dict()["candidates"][0]
    assert answer["groups"][0]["candidates"][0] == pytest.approx(best, abs=1e-4)
    assert (best["text"], refusal.status_code // 100, "is a reward model" in refusal.text) == ("cat cat", 4, True)


def test_references_serve_as_ratings_and_bad_groups_are_reported(command, reward_of, groups_file, tmp_path):
    groups = [
        {"reference": "the mat", "candidates": ["the mat", "the cat", " "]},
        {"candidates": ["unrated", "both"]},
        {"candidates": 3},
        {"reference": "a", "candidates": ["a", "cat " * 100]},
    ]
    flags = ["-m", reward_of("gpt2"), "-o", tmp_path / "m", "--steps", 30, "--batch", 8, "--learning-rate", 0.01]
    ran = command("train", "reward", groups_file(groups), *flags)
    assert (ran.status, "Left out 2 groups" in ran.err, "1 of the 4 groups" in ran.err) == (1, True, True)
    assert ranked(command, groups_file(groups[:1]), "-m", tmp_path / "m")[0]["candidates"][0]["text"] == "the mat"


def test_groups_with_no_preference_are_refused(command, folder_of, groups_file, tmp_path):
    path = groups_file([{"candidates": [{"text": "a", "rating": 1}, {"text": "b", "rating": 1}, "c"]}])
    ran = command("train", "reward", path, "-m", folder_of("gpt2"), "-o", tmp_path / "m")
    assert (ran.status, "has no pairs" in ran.err) == (2, True)


def test_a_reward_model_may_list_several_end_tokens(command, reward_of, groups_file, tmp_path):
    folder = shutil.copytree(reward_of("gpt2"), tmp_path / "listed")
    config = json.loads((folder / "config.json").read_text()) | {"pad_token_id": None, "eos_token_id": [0, 5]}
    (folder / "config.json").write_text(json.dumps(config))
    groups = groups_file(count=3)
    assert ranked(command, groups, "-m", folder) == ranked(command, groups, "-m", reward_of("gpt2")) != []
