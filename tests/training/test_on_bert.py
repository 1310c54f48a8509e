import shutil

import pytest
from safetensors.torch import load_file

import pppl
from tests import tiny

TEXTS = [
    f"{who} {did} {where} ."
    for who in ("The cat", "a dog", "unhappy cats")
    for did in ("sat", "played")
    for where in ("on a mat", "there")
]


@pytest.fixture
def train(command, bert_flags, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join([*TEXTS, " ".join(TEXTS * 2)]))

    def run(kind, name, *flags):
        schedule = ["--steps", "30", "--batch", "128", "--learning-rate", "0.01"]
        ran = command("train", kind, tmp_path / "corpus.txt", "-o", tmp_path / name, *schedule, *bert_flags, *flags)
        assert (ran.status, "never improved" in ran.err) == (0, False), ran.err
        return tmp_path / name

    return run


@pytest.mark.parametrize("embeddings", ["static", "dynamic"])
def test_an_embedding_model_learns_and_never_sees_later_text(train, embeddings):
    scorer = pppl.load(train("embedding", "m", "--embeddings", embeddings, "--hidden", "16"))
    texts = [
        pppl.Query(text, distributions=True)
        for text in ("The cat sat on a mat .", "the cat book 今天 unhappy dogs ran")
    ]
    one, other = scorer.score_many(texts)
    for position, same in (0, True), (2, True), (3, False):
        ours, theirs = (score.tokens[position].distribution.logprobs for score in (one, other))
        assert (abs(ours - theirs).max() < 1e-4) == same
    assert one.ppl < 12 < other.ppl
    assert scorer.score("the cat " * 100).length == 201
    assert pppl.generate(scorer, "the", temperature=0, max_tokens=1) == "the cat"


def test_an_embedding_model_stands_alone(command, folder_of, tmp_path):
    base = shutil.copytree(folder_of("bert"), tmp_path / "base")
    (tmp_path / "corpus.txt").write_text("\n".join(TEXTS))
    flags = ["--embeddings", "dynamic", "--steps", "1", "--no-check-head"]
    assert command("train", "embedding", tmp_path / "corpus.txt", "-o", tmp_path / "m", "-m", base, *flags).status == 0
    shutil.rmtree(base)
    assert pppl.load(tmp_path / "m").score("the cat").ppl > 1


def test_an_adapted_model_is_an_ordinary_lower_casing_folder(train, bert):
    folder = train("adapt", "m")
    scorer, text = pppl.load(folder, check_head=False), "UNHAPPY cats played there ."
    assert type(scorer.model.engines["fp32"]).__name__ == "TunedEncoder"
    assert scorer.score(text, masking="word").word_ppl < bert.score(text, masking="word").word_ppl / 5
    assert tiny.logprobs(scorer.score(text)) == pytest.approx(tiny.plain_loop(*tiny.stock(folder), text), abs=1e-4)
    assert (train("adapt", "again") / "model.safetensors").read_bytes() == (folder / "model.safetensors").read_bytes()


def test_only_the_top_layers_can_be_trained(train, folder_of):
    before, after = (
        load_file(folder / "model.safetensors") for folder in (folder_of("bert"), train("adapt", "m", "--layers", "1"))
    )
    changed = {name for name in before if not before[name].equal(after[name])}
    assert any("layer.2." in name for name in changed)
    assert all("layer.2." in name or name.startswith("cls.") for name in changed)
