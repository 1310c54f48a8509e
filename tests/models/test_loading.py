import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

import pppl
from scripts import run_lm_predict
from tests import tiny

TEXT = "The cats sat on a mat."


@pytest.fixture
def folder(folder_of, tmp_path):
    return shutil.copytree(folder_of("bert"), tmp_path / "model")


def rewrite(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "new")
    (folder / "new").replace(folder / "model.safetensors")


def test_an_untrained_head_is_refused(folder):
    with pytest.raises(pppl.PpplError, match=r"untrained.*check_head=False"):
        pppl.load(folder)


@pytest.mark.parametrize("kind", ["bert", "distilbert"])
@pytest.mark.parametrize(("dropped", "message"), [("transform.", "no language-model head"), ("layer.1.", "lack")])
def test_missing_weights_are_refused_whatever_the_options(folder_of, tmp_path, kind, dropped, message):
    folder = shutil.copytree(folder_of(kind), tmp_path / "model")
    rewrite(folder, lambda weights: {name: value for name, value in weights.items() if dropped not in name})
    with pytest.raises(pppl.PpplError, match=message):
        pppl.load(folder, check_head=False)


def test_old_key_names_in_a_pickle_give_the_same_score(bert, folder):
    weights = {
        name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta"): value
        for name, value in load_file(folder / "model.safetensors").items()
    }
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert pppl.load(folder, check_head=False).score(TEXT).logprob == pytest.approx(bert.score(TEXT).logprob)


def test_a_pickle_never_runs_code(folder, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": Payload()}, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(pppl.PpplError):
        pppl.load(folder, check_head=False)
    assert not (tmp_path / "ran").exists()


def test_a_folder_with_only_vocab_txt_gives_the_same_score(bert, folder):
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("\n".join(tiny.VOCABULARY), "utf-8")
    assert pppl.load(folder, check_head=False).score(TEXT).logprob == pytest.approx(bert.score(TEXT).logprob)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: os.truncate(path, 40)])
def test_a_damaged_folder_gets_a_message(folder, name, damage):
    damage(folder / name)
    with pytest.raises(pppl.PpplError, match="Cannot use"):
        pppl.load(folder, check_head=False)


def test_changed_weights_change_the_signature(folder):
    before = pppl.load(folder, check_head=False).score(TEXT).signature
    rewrite(folder, lambda weights: {name: 2 * value for name, value in weights.items()})
    assert pppl.load(folder, check_head=False).score(TEXT).signature != before


def test_a_missing_model_with_no_network_gets_one_line(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "no_proxy": "127.0.0.1"}
        offline = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), **nowhere}
        ran = subprocess.run(
            [sys.executable, "-m", "pppl", "score", "-t", "hi"], env=offline, capture_output=True, text=True
        )
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "HF_ENDPOINT" in ran.stderr


def predict(tmp_path, checkpoint, *flags):
    (tmp_path / "in.tsv").write_text(f"{TEXT}\n\n{'the cat ' * 30}\n", "utf-8")
    words = [
        f"--input_file={tmp_path}/in.tsv",
        f"--output_dir={tmp_path}/out",
        f"--init_checkpoint={checkpoint}",
    ]
    assert (
        run_lm_predict.main([*words, "--max_seq_length=16", "--predict_batch_size=8", "--no-check-head", *flags]) == 0
    )
    return json.loads((tmp_path / "out/test_results.json").read_text("utf-8"))


def test_run_lm_predict_writes_the_original_format(bert, folder, tmp_path):
    first, blank, long = predict(tmp_path, folder)
    score = bert.score(TEXT)
    assert first == {
        "tokens": [{"token": token.token, "prob": pytest.approx(token.prob, rel=1e-4)} for token in score.tokens],
        "ppl": pytest.approx(score.ppl, rel=1e-4),
    }
    assert blank == {"tokens": [], "ppl": None}
    assert len(long["tokens"]) == 60
    assert predict(tmp_path, folder, "--do_lower_case=False")[0]["tokens"][0]["token"] == "[UNK]"


def googles_name(name):
    name = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")
    name = name.replace("embeddings.weight", "embeddings").replace(".weight", ".kernel")
    return name.replace("predictions.bias", "predictions.output_bias").replace("layer.", "layer_").replace(".", "/")


@pytest.mark.extra
def test_googles_tensorflow_checkpoints_open(bert, folder, tmp_path):
    import tensorflow.compat.v1 as tf

    google = tmp_path / "chinese_L-3_H-32_A-4"
    with tf.Graph().as_default(), tf.Session() as session:
        for name, value in load_file(folder / "model.safetensors").items():
            name = googles_name(name)
            tf.Variable((value.T if name.endswith("kernel") else value).numpy(), name=name)
        tf.Variable(7, name="global_step")
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(google / "bert_model.ckpt"))
    config = {**tiny.SHAPE, "vocab_size": len(tiny.VOCABULARY), "max_position_embeddings": tiny.LONGEST}
    (google / "bert_config.json").write_text(json.dumps(config))
    (google / "vocab.txt").write_text("\n".join(tiny.VOCABULARY), "utf-8")

    expected = pytest.approx(bert.score(TEXT).ppl, rel=1e-4)
    assert pppl.load(google, check_head=False).score(TEXT).ppl == expected
    moved = (google / "vocab.txt").rename(tmp_path / "words.txt")
    assert predict(tmp_path, google / "bert_model.ckpt", f"--vocab_file={moved}")[0]["ppl"] == expected
