"""A tiny random model of each common architecture, against transformers' own forward pass."""

import pytest
import torch
import transformers

import pppl
from tests import tiny

LONGEST = 24
COMMON = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2, "max_position_embeddings": LONGEST}
WIDE = {"intermediate_size": 48}
GROUPED = WIDE | {"num_key_value_heads": 2, "head_dim": 8}
OFFSET = WIDE | {"max_position_embeddings": LONGEST + 2, "pad_token_id": 1}
UNLIMITED = {"max_position_embeddings": None}
EXPERTS = GROUPED | {"num_local_experts": 4, "num_experts_per_tok": 2}
BART = {"decoder_layers": 2, "decoder_attention_heads": 4, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
T5 = UNLIMITED | {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2}

MASKED = {
    "albert": WIDE | {"embedding_size": 16},
    "bert": WIDE,
    "camembert": OFFSET,
    "convbert": WIDE | {"embedding_size": 32},
    "data2vec-text": OFFSET,
    "deberta": WIDE | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "deberta-v2": WIDE | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_buckets": 8},
    "distilbert": {"hidden_dim": 48},
    "electra": WIDE | {"embedding_size": 16},
    "ernie": WIDE,
    "longformer": OFFSET | {"attention_window": 8},
    "megatron-bert": WIDE,
    "mobilebert": WIDE | {"embedding_size": 16, "intra_bottleneck_size": 16},
    "modernbert": WIDE | {"local_attention": 8},
    "mpnet": OFFSET,
    "roberta": OFFSET,
    "roformer": WIDE,
    "xlm-roberta": OFFSET,
}
CAUSAL = {
    "bloom": UNLIMITED,
    "cohere": GROUPED,
    "falcon": {},
    "gemma2": GROUPED | {"final_logit_softcapping": 2.0, "sliding_window": 12},
    "gemma3_text": GROUPED | {"sliding_window": 12},
    "gpt2": {},
    "gpt_bigcode": {},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 12},
    "gpt_neox": WIDE,
    "gptj": {"rotary_dim": 4},
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
    "llama": GROUPED,
    "mamba": UNLIMITED | {"state_size": 4},
    "mamba2": UNLIMITED | {"state_size": 4, "num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 8},
    "mistral": GROUPED | {"sliding_window": 12},
    "mixtral": EXPERTS,
    "mpt": UNLIMITED | {"max_seq_len": LONGEST},
    "olmo2": GROUPED,
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 16},
    "phi": WIDE,
    "phi3": GROUPED,
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "roberta": OFFSET | {"is_decoder": True},
    "xglm": {"ffn_dim": 48},
}
SEQ2SEQ = {"bart": BART, "m2m_100": BART, "mbart": BART, "mt5": T5, "pegasus": BART, "t5": T5}

FULL = " ".join(["the cat sat on a mat"] * 4).split()
TEXTS = ["the cat sat on a dog", "the cat sat on their book", "the cat ran", "a", "there is a book on the desk"]


def save(folder, auto_class, kind, settings):
    # The first two ids are swapped, since some architectures take 1 to be padding whatever they are told.
    vocabulary = ["[UNK]", "[PAD]", *tiny.VOCABULARY[2:]]
    tokenizer = transformers.BertTokenizer(vocab={token: index for index, token in enumerate(vocabulary)})
    ids = {"pad_token_id": 1, "bos_token_id": 2, "eos_token_id": 3, "decoder_start_token_id": 3}
    settings = {name: value for name, value in (COMMON | ids | settings).items() if value is not None}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(vocabulary), **settings)
    tiny.save(folder, auto_class.from_config, config, tokenizer)
    return auto_class.from_pretrained(folder).eval(), tokenizer, pppl.load(folder, check_head=False)


@torch.no_grad()
def next_token_logprobs(forward, ids):
    logprobs = forward(torch.tensor([ids[:-1]])).logits[0].log_softmax(-1)
    return logprobs[range(len(ids) - 1), ids[1:]].tolist()


@pytest.mark.parametrize("kind", MASKED)
def test_a_masked_model_scores_as_in_transformers(tmp_path, kind):
    model, tokenizer, scorer = save(tmp_path, transformers.AutoModelForMaskedLM, kind, MASKED[kind])
    texts = [*TEXTS[1:4], " ".join(FULL[: LONGEST - 2])]
    for text, score in zip(texts, scorer.score_many(texts), strict=True):
        assert tiny.logprobs(score) == pytest.approx(tiny.plain_loop(model, tokenizer, text), abs=2e-4)
    assert f"window:{LONGEST}|" in scorer.signature
    assert scorer.score(" ".join(2 * FULL)).length == 2 * len(FULL)


@pytest.mark.parametrize("kind", CAUSAL)
def test_a_causal_model_scores_as_in_transformers(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("pppl.engines.stock.causal._WORTH_CACHING_BESIDE_TREES", 8)
    model, tokenizer, scorer = save(tmp_path, transformers.AutoModelForCausalLM, kind, CAUSAL[kind])
    for texts in TEXTS[:3], [*TEXTS, " ".join(FULL)]:
        for text, score in zip(texts, scorer.score_many(texts), strict=True):
            expected = next_token_logprobs(model, tokenizer(text).input_ids[:-1])
            assert tiny.logprobs(score) == pytest.approx(expected, abs=2e-4)
    assert scorer.score(" ".join(2 * FULL)).length == 2 * len(FULL)
    context = " ".join(FULL[:14])
    for texts in TEXTS[:4], TEXTS[4:], TEXTS[2:4]:
        for text, score in zip(texts, scorer.score_many(texts, context=context), strict=True):
            expected = next_token_logprobs(model, tokenizer(f"{context} {text}").input_ids[:-1])
            assert tiny.logprobs(score) == pytest.approx(expected[14:], abs=2e-4)
    engine = scorer.model.engines["fp32"]
    ids = tokenizer(TEXTS[0]).input_ids
    logprobs, _ = engine.step(ids[3:4], engine.step(ids[:3], None)[1])
    assert logprobs[ids[4]] == pytest.approx(next_token_logprobs(model, ids)[3], abs=2e-4)


@pytest.mark.parametrize("kind", SEQ2SEQ)
def test_an_encoder_decoder_scores_as_in_transformers(tmp_path, kind):
    model, tokenizer, scorer = save(tmp_path, transformers.AutoModelForSeq2SeqLM, kind, SEQ2SEQ[kind])
    for sources in [TEXTS[0]] * len(TEXTS), TEXTS[::-1]:
        queries = [pppl.Query(text, context=source) for text, source in zip(TEXTS, sources, strict=True)]
        for query, score in zip(queries, scorer.score_many(queries), strict=True):
            source = torch.tensor([tokenizer(query.context).input_ids])
            ids = [3, *tokenizer(query.text).input_ids]
            expected = next_token_logprobs(lambda seen, source=source: model(source, decoder_input_ids=seen), ids)
            assert tiny.logprobs(score) == pytest.approx(expected[1:], abs=2e-4)


def test_a_model_with_no_position_limit_takes_any_window(tmp_path):
    *_, scorer = save(tmp_path, transformers.AutoModelForCausalLM, "bloom", CAUSAL["bloom"])
    assert scorer.using(window=5000).signature.endswith("window:5000")


@pytest.mark.parametrize(
    ("auto_class", "kind", "settings", "reason"),
    [
        (transformers.AutoModelForCausalLM, "xlnet", UNLIMITED | {"d_head": 8, "d_inner": 48}, "any order"),
        (transformers.AutoModelForMaskedLM, "bert", WIDE | {"position_embedding_type": "relative_key"}, "relative_key"),
        (transformers.AutoModelForCausalLM, "bert-generation", WIDE, "left to right"),
    ],
)
def test_a_model_that_would_score_wrongly_is_refused(tmp_path, auto_class, kind, settings, reason):
    with pytest.raises(pppl.PpplError, match=reason):
        save(tmp_path, auto_class, kind, settings)
