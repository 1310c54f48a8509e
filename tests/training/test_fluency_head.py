import math
import pickle
import random
import shutil
from dataclasses import replace
from itertools import product

import pytest
import torch
from safetensors.torch import load_file

import pppl
from pppl.training.labels import GrammarCorrupter
from tests import tiny

SOUND = [
    f"{first} {who} {did} on {second} {what}."
    for first, who, did, second, what in product(
        ["the", "a", "their"], ["cat", "dog", "cats"], ["sat", "ran", "played"], ["the", "a"], ["mat", "desk", "book"]
    )
]


def train(command, folder, base, *flags):
    (folder / "corpus.txt").write_text("\n".join(SOUND))
    ran = command(
        "train", "fluency", folder / "corpus.txt", "-m", base, "--no-check-head", "-o", folder / "head", *flags
    )
    assert ran.status == 0, ran.err
    return pppl.load(folder / "head", check_head=False)


@torch.no_grad()
def plain_fluency(base, head, text):
    model, tokenizer = tiny.stock(base)
    weights = load_file(head / "weights.safetensors")
    states = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states[2][0]
    hidden = (states - weights["mean"]) / weights["spread"] @ weights["by_token.0.weight"].T + weights[
        "by_token.0.bias"
    ]
    token, prose, sound = (
        torch.nn.functional.gelu(hidden) @ weights["by_token.2.weight"].T + weights["by_token.2.bias"]
    ).T
    cues = [sound.mean(), -(-token).exp().sum().log(), math.log(len(states)), 1]
    wording = weights["calibration"] @ torch.tensor(cues)
    return min(prose.mean().sigmoid(), wording.sigmoid()).item()


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_head_from_unlabelled_text_rates_as_a_plain_loop_does(command, folder_of, tmp_path, kind):
    scorer = train(command, tmp_path, folder_of(kind))
    texts = [SOUND[0], "mat the on sat the cat.", "a dog"]
    expected = [plain_fluency(folder_of(kind), tmp_path / "head", text) for text in texts]
    assert [score.fluency for score in scorer.score_many(texts)] == pytest.approx(expected, abs=1e-4)
    assert [each.fluency for each in pickle.loads(pickle.dumps(scorer)).rate_many(texts)] == pytest.approx(
        expected, abs=1e-4
    )
    assert expected[0] > expected[1]
    assert 0 < scorer.score("the cat sat " * tiny.LONGEST).fluency < 1


def test_given_labels_are_learnt(command, folder_of, tmp_path):
    faulty, menus = [text.replace(" on ", " is ") for text in SOUND], [f"{n} | x | y {n}" for n in range(60)]
    (tmp_path / "pairs.tsv").write_text("good\tbad\n" + "\n".join(map("\t".join, zip(SOUND, faulty, strict=True))))
    (tmp_path / "menus.txt").write_text("\n".join(menus))
    flags = "--pairs", tmp_path / "pairs.tsv", "--not-prose", tmp_path / "menus.txt", "--steps", 300
    sound, wrong, menu = train(command, tmp_path, folder_of("bert"), *flags).rate_many([SOUND[0], faulty[0], menus[7]])
    assert sound.fluency > wrong.fluency and menu.flaw == "not prose"


def test_a_head_is_refused_once_its_base_has_changed(command, folder_of, tmp_path):
    train(command, tmp_path, base := shutil.copytree(folder_of("bert"), tmp_path / "base"), "--steps", 20)
    tiny.bert(base, num_hidden_layers=4)
    with pytest.raises(pppl.PpplError, match="has changed"):
        pppl.load(tmp_path / "head", check_head=False)


def test_a_student_gives_its_teachers_fluency(command, folder_of, tmp_path):
    teacher = train(command, tmp_path, folder_of("bert"), "--steps", 20)
    flags = "-m", folder_of("bert"), "--no-check-head", "--tokens", 500, "-o", tmp_path / "student"
    assert command("train", "distill", tmp_path / "corpus.txt", *flags).status == 0
    student = pppl.load(tmp_path / "student", precision="fp32")
    student = student.with_model(replace(student.model, head=teacher.model.head))
    assert student.score(SOUND[0]).fluency == pytest.approx(teacher.score(SOUND[0]).fluency, abs=0.005)


def test_a_corpus_without_sentences_is_refused(command, bert_flags, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(map(str, range(30))))
    ran = command("train", "fluency", tmp_path / "corpus.txt", *bert_flags, "-o", tmp_path / "head")
    assert ran.status == 2 and "too few sentences" in ran.err


def test_damage_changes_endings_and_moves_whole_chinese_words():
    corrupter = GrammarCorrupter([*SOUND, "the cats plays.", "我们今天去公园散步。"], random.Random(0))
    assert "the cats played." in {corrupter.damaged("the cats plays.") for _ in range(200)}
    assert "今天我们去公园散步。" in {corrupter.damaged("我们今天去公园散步。") for _ in range(200)}
