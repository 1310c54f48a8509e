import json
import math
from collections import Counter

import pytest

import pppl
from pppl.training.ngram import train_ngram
from pppl.training.options import NgramOptions
from tests import textbook


@pytest.fixture(scope="module")
def bigram(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bigram")
    train_ngram(textbook.WORDS, folder, NgramOptions(smoothing="none"))
    return pppl.load(folder)


def test_suggestions_have_probabilities_and_entropy(bigram):
    (found,) = pppl.suggest(bigram, "el")
    assert dict(found.tokens) == pytest.approx({"gato": 0.4, "perro": 0.4, "patio": 0.2})
    assert found.entropy == pytest.approx(-0.8 * math.log(0.4) - 0.2 * math.log(0.2))


def test_temperature_and_top_k_reshape_them(bigram):
    assert pppl.suggest(bigram, "el", temperature=0.5)[0].tokens[2] == ("patio", pytest.approx(1 / 9))
    assert dict(pppl.suggest(bigram, "el ___", top_k=2)[0].tokens) == pytest.approx({"gato": 0.5, "perro": 0.5})
    assert pppl.suggest(bigram, "come", temperature=0)[0][2:4] == ([("pescado", 1)], 0)


@pytest.mark.parametrize(
    ("model", "text", "expected"),
    [
        ("auto", "The capital of France is ___.", "paris"),
        ("auto", "今天天___很好。", "气"),
        pytest.param("FacebookAI/roberta-base", "The capital of France is ___.", " Paris", marks=pytest.mark.extra),
        pytest.param("google-t5/t5-small", "Thank you very ___ for coming.", " much", marks=pytest.mark.extra),
        ("openai-community/gpt2", "The United States of ", " America"),
    ],
)
def test_real_models_fill_the_blank(real, model, text, expected):
    assert pppl.suggest(real(model), text)[0].tokens[0][0] == expected


def test_a_masked_model_needs_a_blank_and_cannot_generate(bert):
    with pytest.raises(pppl.PpplError, match="Put ___"):
        pppl.suggest(bert, "the cat")
    with pytest.raises(pppl.PpplError, match="cannot continue"):
        pppl.generate(bert, "the cat")


def test_sampling_follows_the_distribution_and_repeats_under_a_seed(bigram):
    samples = [pppl.generate(bigram, "el", max_tokens=1, seed=seed) for seed in range(600)]
    shares = {text: count / 600 for text, count in Counter(samples).items()}
    assert shares == pytest.approx({"el gato": 0.4, "el perro": 0.4, "el patio": 0.2}, abs=0.06)
    assert pppl.generate(bigram, seed=5) == pppl.generate(bigram, seed=5)


def test_the_commands_work_with_a_trained_model(command, bigram):
    generated = command("generate", "-m", bigram.name, "-t", "El", "--temperature", "0", "--format", "table")
    assert generated.out == "El gato come pescado\n"
    assert (
        json.loads(command("suggest", "-m", bigram.name, "-t", "la niña come").out)["suggestions"][0]["token"]
        == "pescado"
    )
    status, _, err = command("suggest", "-m", bigram.name, "-t", "zebra")
    assert (status, "never seen" in err) == (2, True)


def test_a_span_that_is_one_token_gets_the_distribution_that_scored_it(bert):
    token = bert.score(pppl.Query("the unhappy cat", distributions=True)).tokens[1]
    (found,) = pppl.suggest(bert, "the unhappy cat", (token.start, token.end))
    assert [label for label, _ in found.tokens] == [label for label, _ in token.distribution.top(10)]
