import pytest
import torch
import transformers

import pppl
from pppl import Query
from pppl.loading import find_checkpoint
from tests import tiny

T5 = "google-t5/t5-small"


@torch.no_grad()
def plain_pass(model, ids):
    logprobs = model(torch.tensor([ids[:-1]])).logits[0].log_softmax(-1)
    return logprobs[range(len(ids) - 1), ids[1:]].tolist()


def test_reproduces_the_published_gpt2_score(real):
    assert real("openai-community/gpt2").score("Hello world!").logprob == pytest.approx(-15.995, rel=1e-4)


@pytest.mark.parametrize("kind", ["gpt2", "gemma2"])
def test_a_padded_batch_equals_plain_passes(tiny_model, folder_of, kind):
    model, tokenizer = tiny.stock(folder_of(kind), transformers.AutoModelForCausalLM)
    texts = ["the cat sat on the mat", "a", "playing 今天!"]
    for text, score in zip(texts, tiny_model(kind).score_many(texts), strict=True):
        assert tiny.logprobs(score) == pytest.approx(plain_pass(model, [0, *tokenizer(text).input_ids]), abs=1e-4)
        assert sum(word.logprob for word in score.words) == pytest.approx(score.logprob)


def test_context_obeys_the_chain_rule(tiny_model):
    scorer = tiny_model("gpt2")
    parts = scorer.score("the cat").logprob + scorer.score("sat on it", context="the cat").logprob
    assert parts == pytest.approx(scorer.score("the cat sat on it").logprob, abs=1e-3)


def test_long_text_is_scored_in_strided_windows(tiny_model, folder_of):
    scorer, text = tiny_model("gpt2"), "the cat sat on a zebra. " * 20
    model, tokenizer = tiny.stock(folder_of("gpt2"), transformers.AutoModelForCausalLM)
    ids, scores = tokenizer(text.strip()).input_ids, tiny.logprobs(scorer.score(text))
    assert len(scores) == len(ids) > 3 * tiny.LONGEST
    assert scores[: tiny.LONGEST] == pytest.approx(plain_pass(model, [0, *ids[: tiny.LONGEST]]), abs=1e-4)
    half = tiny.LONGEST // 2
    last_window = ids[((len(ids) - 1) // half - 1) * half :]
    assert scores[-1] == pytest.approx(plain_pass(model, [0, *last_window])[-1], abs=1e-4)
    assert all(one.read[0] > tiny.LONGEST // 2 for one in scorer.plan(Query(text)).passes[1:])


@pytest.mark.parametrize("options", [{"masking": "word"}, {"passes": 4}])
def test_masked_options_get_a_plain_message(tiny_model, options):
    with pytest.raises(pppl.PpplError, match=f"`{next(iter(options))}` does not apply"):
        tiny_model("gpt2").score("the cat", **options)


def test_greedy_generation_equals_transformers_and_outlasts_the_window(real, tiny_model):
    scorer, prompt = real("openai-community/gpt2"), "The capital of France is"
    model, tokenizer = tiny.stock(find_checkpoint(scorer.name).folder, transformers.AutoModelForCausalLM)
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(prompt).input_ids]])
    expected = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=8, do_sample=False)
    assert pppl.generate(scorer, prompt, temperature=0, max_tokens=8) == tokenizer.decode(expected[0, 1:])
    assert len(pppl.generate(tiny_model("gpt2"), "the", temperature=0, max_tokens=150)) > tiny.LONGEST


@torch.no_grad()
@pytest.mark.extra
def test_t5_scores_a_text_given_its_source_or_fills_in_words(real):
    model, tokenizer = tiny.stock(find_checkpoint(real(T5).name).folder, transformers.AutoModelForSeq2SeqLM)

    def plain(source, labels):
        logits = model(**tokenizer(source, return_tensors="pt"), labels=torch.tensor([labels])).logits[0]
        return logits.log_softmax(-1)[range(len(labels)), labels].tolist()

    source, texts = "translate English to German: The house is wonderful.", ["Das Haus ist wunderbar.", "Ja."]
    for text, score in zip(texts, real(T5).score_many(texts, context=source), strict=True):
        assert tiny.logprobs(score) == pytest.approx(plain(source, tokenizer(text).input_ids), abs=1e-3)
    filled = plain("The <extra_id_0> sleeps", tokenizer("<extra_id_0> aardvark").input_ids[:-1])[1:]
    word = real(T5).score("The aardvark sleeps").words[1]
    assert (word.word, word.logprob) == ("aardvark", pytest.approx(sum(filled), abs=1e-3))
