import os
import pickle
import shutil
import subprocess
import sys

import pytest
import torch
import transformers

import pppl
from tests import tiny

TEXT = "the cat sat on a mat"
CLASSES = {
    "bert": transformers.AutoModelForMaskedLM,
    "distilbert": transformers.AutoModelForMaskedLM,
    "gpt2": transformers.AutoModelForCausalLM,
}


@pytest.mark.parametrize("kind", CLASSES)
def test_a_model_in_memory_scores_as_its_folder_and_is_left_alone(tiny_model, folder_of, kind):
    model, tokenizer = tiny.stock(folder_of(kind), CLASSES[kind])
    model.train()
    layers, weights = repr(model), {name: tensor.clone() for name, tensor in model.state_dict().items()}
    tokens = tokenizer("The [MASK] <|endoftext|>").input_ids
    scorer = pppl.load(model, tokenizer=tokenizer, check_head=False)
    assert scorer.score(TEXT).tokens == tiny_model(kind).score(TEXT).tokens
    scorer.score(TEXT, precision="half")
    assert (repr(model), model.training, tokenizer("The [MASK] <|endoftext|>").input_ids) == (layers, True, tokens)
    assert all(torch.equal(weights[name], tensor) for name, tensor in model.state_dict().items())
    assert all(parameter.requires_grad for parameter in model.parameters())


def test_training_a_model_further_changes_only_new_scorers(folder_of):
    model, tokenizer = tiny.stock(folder_of("bert"))
    scorer = pppl.load(model, tokenizer=tokenizer, check_head=False)
    before = scorer.score(TEXT)
    for parameter in model.parameters():
        parameter.data.mul_(1.5)
    after = pppl.load(model, tokenizer=tokenizer, check_head=False).score(TEXT)
    assert scorer.score(TEXT) == before == pickle.loads(pickle.dumps(scorer)).score(TEXT)
    assert after.signature != before.signature and after.logprob != before.logprob


def test_a_model_in_memory_needs_a_tokenizer_and_a_head(folder_of):
    model, tokenizer = tiny.stock(folder_of("bert"))
    for given, options, message in [
        (model, {}, "tokenizer"),
        (folder_of("bert"), {"tokenizer": tokenizer}, "tokenizer"),
        (model, {"tokenizer": "bert"}, "tokenizer"),
        (model.bert, {"tokenizer": tokenizer}, "no language-model head"),
        (torch.nn.Sequential(model), {"tokenizer": tokenizer}, "unwrap"),
    ]:
        with pytest.raises(pppl.PpplError, match=message):
            pppl.load(given, **options)


@pytest.mark.parametrize("folder", ["bert", "gpt2"])
def test_a_pickle_holds_how_to_load_a_scorer(folder_of, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(folder_of(folder).parent)
    scorer = pppl.load(folder_of(folder).name, check_head=False, window=8)
    fresh = pickle.dumps(scorer)
    score = scorer.watched(lambda rows: None).score(TEXT)
    assert pickle.dumps(scorer.watched(lambda rows: None)) == fresh  # `datasets` names its cache by these bytes.
    assert len(fresh) < 1000
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickle.dumps(pickle.loads(fresh))).score(TEXT) == score


def test_a_pickle_of_auto_loads_no_model():
    assert pickle.loads(pickle.dumps(pppl.load(fast=True))).options == pppl.load().using(fast=True).options


def test_weights_that_changed_are_never_scored_under_the_old_signature(folder_of, tmp_path):
    folder = shutil.copytree(folder_of("bert"), tmp_path / "model")
    scorer = pppl.load(folder, check_head=False)
    before = scorer.score(TEXT)
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.seek(-4000, os.SEEK_END)
        weights.write(bytes(4000))
    assert scorer.score(TEXT) == before
    with pytest.raises(pppl.PpplError, match="changed"):
        scorer.score(TEXT, precision="half")
    with pytest.raises(pppl.PpplError, match="changed"):
        pickle.loads(pickle.dumps(scorer))


@pytest.mark.parametrize("device", ["cpu", "cpu:0", torch.device("cpu")])
def test_any_torch_device_can_be_named(bert, folder_of, device):
    assert pppl.load(folder_of("bert"), check_head=False, device=device).score(TEXT) == bert.score(TEXT)


@pytest.mark.parametrize("device", ["cuda:99", "meta", "gpu"])
def test_a_device_that_cannot_run_gets_a_message(folder_of, device):
    with pytest.raises(pppl.PpplError, match=f"cannot run on the device '{device}'"):
        pppl.load(folder_of("bert"), device=device)


def test_a_scorer_that_has_scored_works_in_forked_processes(folder_of):
    code = f"""
import multiprocessing, pppl
scorer = pppl.load({str(folder_of("bert"))!r}, check_head=False, threads=2)
texts = ["the cat sat on the mat " * 9] * 2
first = scorer.score(texts[0]).ppl
with multiprocessing.get_context("fork").Pool(2) as pool:
    print([round(each.ppl / first, 3) for each in pool.map_async(scorer.score, texts).get(60)])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[1.0, 1.0]\n"


def test_fluency_goes_by_the_weights_and_not_by_the_name():
    name = "google-bert/bert-base-uncased"
    model, tokenizer = (
        transformers.AutoModelForMaskedLM.from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    assert pppl.load(model, tokenizer=tokenizer).has_fluency
    model.bert.encoder.layer[3].output.dense.weight.data *= 1.001
    assert not pppl.load(model, tokenizer=tokenizer).has_fluency
