"""Folders as other tools leave them."""

import io
import json
import shutil

import pytest
import sentencepiece
import torch
import transformers
from safetensors.torch import load_file, save_file

import pppl
from tests import tiny

TEXT = "the cat sat on the mat"


def changed_copy(folder, tmp_path, change):
    copy = shutil.copytree(folder, tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    change(weights)
    save_file(weights, copy / "model.safetensors")
    return copy


def logprobs(folder, **options):
    return tiny.logprobs(pppl.load(folder, check_head=False, **options).score(TEXT))


@pytest.mark.parametrize(("kind", "decoder"), [("bert", "cls.predictions.decoder"), ("distilbert", "vocab_projector")])
def test_a_stored_decoder_is_used_even_if_the_configuration_ties_it(tiny_model, folder_of, tmp_path, kind, decoder):
    matrix = torch.randn(len(tiny.VOCABULARY), 32, generator=torch.Generator().manual_seed(0))
    folder = changed_copy(folder_of(kind), tmp_path, lambda weights: weights.update({f"{decoder}.weight": matrix}))
    assert logprobs(folder) == pytest.approx(tiny.plain_loop(*tiny.stock(folder), TEXT), abs=1e-4)
    assert logprobs(folder) != pytest.approx(tiny.logprobs(tiny_model(kind).score(TEXT)), abs=0.1)


def test_a_tied_model_saved_with_only_its_decoder_scores_the_same(folder_of, tmp_path):
    def rename(weights):
        weights["lm_head.decoder.weight"] = weights.pop("roberta.embeddings.word_embeddings.weight")

    assert logprobs(changed_copy(folder_of("roberta"), tmp_path, rename)) == logprobs(folder_of("roberta"))


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_a_configuration_may_hold_infinity(folder_of, tmp_path, kind):
    folder = shutil.copytree(folder_of(kind), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"time_step_limit": [0.0, float("inf")]}))
    assert logprobs(folder) == logprobs(folder_of(kind))


@torch.no_grad()
def test_the_text_half_of_a_model_that_also_sees_is_scored(tmp_path):
    tokenizer = tiny.byte_level(transformers.GPT2Tokenizer, ["<|endoftext|>"])
    text = tiny.SHAPE | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 8}
    vision = tiny.SHAPE | {"image_size": 8, "patch_size": 4}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    tiny.save(tmp_path, transformers.Gemma3ForConditionalGeneration, config, tokenizer)
    ids = [0, *tokenizer(TEXT).input_ids]
    logits = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)(torch.tensor([ids[:-1]])).logits[0]
    assert logprobs(tmp_path) == pytest.approx(logits.log_softmax(-1)[range(len(logits)), ids[1:]].tolist(), abs=1e-4)


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_weights_are_computed_in_fp32(folder_of, tmp_path, kind, dtype):
    auto_class = transformers.AutoModelForCausalLM if kind == "gpt2" else transformers.AutoModelForMaskedLM
    model, tokenizer = tiny.stock(folder_of(kind), auto_class)
    model.to(dtype).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    widened = logprobs(model.float(), tokenizer=tokenizer)
    assert logprobs(tmp_path) == widened
    assert logprobs(tmp_path, precision="half") == pytest.approx(widened, abs=0.1)


def sentencepiece_model():
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([TEXT, "a dog ran to the desk"] * 5),
        model_writer=model,
        vocab_size=20,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    return model.getvalue()


def test_t5_needs_only_its_sentencepiece_file(tmp_path):
    config = transformers.T5Config(vocab_size=128, d_model=32, d_kv=8, d_ff=48, num_layers=1, decoder_start_token_id=0)
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path)
    (tmp_path / "spiece.model").write_bytes(model := sentencepiece_model())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model).encode(TEXT)
    assert len(logprobs(tmp_path)) == len(pieces)


@pytest.mark.filterwarnings("ignore:Recommended")
def test_marian_is_refused_for_its_tokenizer(tmp_path):
    config = transformers.MarianConfig(
        vocab_size=3, d_model=16, encoder_layers=1, decoder_layers=1, pad_token_id=2, decoder_start_token_id=2
    )
    transformers.MarianMTModel(config).save_pretrained(tmp_path)
    (tmp_path / "vocab.json").write_text(json.dumps({"</s>": 0, "<unk>": 1, "<pad>": 2}))
    for name in "source.spm", "target.spm":
        (tmp_path / name).write_bytes(sentencepiece_model())
    with pytest.raises(pppl.PpplError, match="MarianTokenizer, cannot report where tokens lie"):
        pppl.load(tmp_path)
