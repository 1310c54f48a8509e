import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.training.ngram import train_ngram
from pppl.training.options import NgramOptions
from tests import textbook

SENTENCES = st.lists(st.sampled_from("abcd"), min_size=1, max_size=6).map(" ".join)
CORPORA = st.lists(SENTENCES, min_size=1, max_size=6)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    def train(texts, **options):
        folder = tmp_path_factory.mktemp("ngram")
        train_ngram(texts, folder, NgramOptions(**options))
        return pppl.load(folder)

    return train


@pytest.mark.parametrize(
    ("k", "expected"),
    [
        (0, [1.7354, 1.8640, math.inf, 1.6227, math.inf]),
        (0.1, [2.3718, 2.6512, 3.6829, 2.2002, 25.2457]),
        (1, [5.7175, 6.2551, 6.7685, 5.3925, 13.2630]),
    ],
)
def test_the_textbook_bigram_table(trained, k, expected):
    scorer = trained(textbook.WORDS, smoothing="add-k", k=k)
    corpus = list(scorer.score_many(textbook.WORDS))
    pooled = math.exp(-sum(score.logprob for score in corpus) / sum(score.length for score in corpus))
    tests = ["el gato come carne", "la niña come en la cama", "el perro come pescado", "pescado come el perro"]
    assert [pooled, *(score.ppl for score in scorer.score_many(tests))] == pytest.approx(expected, abs=5e-5)


def test_the_uniform_models_perplexity_is_its_vocabulary(trained):
    assert trained(textbook.WORDS, smoothing="uniform").score("perro el").ppl == pytest.approx(13)


def test_the_textbook_character_bigram(trained):
    training, validation = textbook.characters()
    scorer = trained([training], unit="char", smoothing="add-k", boundaries=False)
    assert scorer.score(pppl.Query(validation, (4, len(validation)))).ppl == pytest.approx(4.271, abs=5e-4)


def test_without_smoothing_the_record_shows_the_unseen_pair(trained):
    record = trained(textbook.WORDS, smoothing="none").score("la niña come en la cama").to_dict()
    assert (record["ppl"], "error" in record) == (None, False)
    assert [(token["token"], token["logprob"]) for token in record["tokens"] if not token["prob"]] == [("en", None)]


def slow_kneser_ney(corpus, order, discount, history, word):
    padded = [["<s>"] * (order - 1) + text.split() + ["</s>"] for text in corpus]
    grams = [tuple(words[i : i + order]) for words in padded for i in range(len(words) - order + 1)]

    def probability(context):
        size = len(context) + 1
        counts = Counter(grams if size == order else (gram[1:] for gram in {gram[-size - 1 :] for gram in grams}))
        following = {gram[-1]: count for gram, count in counts.items() if gram[:-1] == context}
        total = sum(following.values())
        if not context:
            return following[word] / total
        lower = probability(context[1:])
        return (
            (max(following.get(word, 0) - discount, 0) + discount * len(following) * lower) / total if total else lower
        )

    return probability(tuple((["<s>"] * order + history)[len(history) + 1 :]))


@given(CORPORA, SENTENCES, st.integers(1, 4), st.floats(0.1, 1))
def test_kneser_ney_equals_its_definition(trained, corpus, text, order, discount):
    corpus, words = [*corpus, "a b c d"], [*text.split(), "</s>"]
    expected = [slow_kneser_ney(corpus, order, discount, words[:i], word) for i, word in enumerate(words)]
    assert [
        token.prob for token in trained(corpus, order=order, discount=discount).score(text).tokens
    ] == pytest.approx(expected)


@pytest.mark.parametrize("smoothing", ["kneser-ney", "add-k", "uniform", "none"])
@given(CORPORA, SENTENCES, st.integers(1, 4), st.booleans(), st.sampled_from(["word", "char"]))
def test_distributions_sum_to_one_and_unknown_words_lie_below(
    trained, smoothing, corpus, text, order, boundaries, unit
):
    scorer = trained(corpus, order=order, smoothing=smoothing, boundaries=boundaries, unit=unit, k=0.3)
    # Without smoothing, only a context that was seen has a distribution.
    text = corpus[0] if smoothing == "none" else f"{text} z {text}"
    tokens = scorer.score(pppl.Query(text, distributions=True)).tokens
    probs = np.exp([token.distribution.logprobs for token in tokens])
    assert probs.sum(1) == pytest.approx(1, abs=1e-5)
    assert all(50 * token.prob < probs[probs > 0].min() for token in tokens if token.unknown)
    assert smoothing == "none" or any(token.unknown for token in tokens)


def test_a_long_text_is_as_exact_as_a_short_one(trained):
    scorer = trained(textbook.WORDS, order=3)
    probs = [token.prob for token in scorer.score("el gato come " * 1500).tokens]
    assert probs[3:-1] == pytest.approx(probs[3:6] * 1499)


def test_chinese_is_segmented_and_text_keeps_its_offsets(trained):
    score = trained(["我们在图书馆学习。", "It's 3.5 Cafés"]).score(" 我们学习 IT’S  3.5 cafe\u0301s")
    assert [(token.token, token.start, token.unknown) for token in score.tokens] == [
        ("我们", 1, False),
        ("学习", 3, False),
        ("it's", 6, False),
        ("3.5", 12, False),
        ("cafés", 16, False),
        ("</s>", 22, False),
    ]


def test_a_character_models_words_include_their_spaces(trained):
    score = trained(textbook.WORDS, unit="char").score("el  gato, come")
    assert [word.word for word in score.words] == ["el", "gato", ",", "come", "</s>"]
    assert sum(word.logprob for word in score.words) == pytest.approx(score.logprob)


@pytest.mark.parametrize("options", [{"masking": "word"}, {"fast": True}, {"window": 8}, {"precision": "half"}])
def test_options_that_make_no_sense_get_a_plain_message(trained, options):
    with pytest.raises(pppl.PpplError, match="does not apply"):
        trained(["a"]).score("a", **options)
