import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.model import Model
from pppl.training.ngram import train_ngram
from pppl.training.options import NgramOptions

PIECES = [*["the", "cat", "The", " ", " "] * 3, *".,’…\t\x1c\u00a0\u200b\ud800", "我们", "学习", "<s>", "3.5", "x" * 30]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=6)


@pytest.fixture(scope="module", params=[None, {}, {"lowercase": False, "boundaries": False, "smoothing": "none"}])
def scorer(request, tmp_path_factory):
    if request.param is None:
        return pppl.load(Path(__file__).parent / "data/arpa/small.arpa")
    folder = tmp_path_factory.mktemp("ngram")
    train_ngram(["The cat, the cat's 3.5...", "我们学习"], folder, NgramOptions(order=3, **request.param))
    return pppl.load(folder)


@given(TEXTS)
def test_the_short_way_gives_the_records_of_the_usual_way(scorer, texts):
    usual = list(scorer.score_many(map(pppl.Query, texts)))
    for detail in False, True:
        assert [score.to_dict(detail) for score in scorer.score_many(texts)] == [each.to_dict(detail) for each in usual]


def test_tokens_are_made_only_when_read(scorer, monkeypatch):
    usual, planned, make = scorer.score(pppl.Query("the cat sat")), [], Model._tokens
    monkeypatch.setattr(Model, "_tokens", lambda *arguments: planned.append(1) or make(*arguments))
    score = scorer.score("the cat sat")
    assert (score.to_dict(tokens=False), score, planned) == (usual.to_dict(tokens=False), usual, [])
    assert (pickle.loads(pickle.dumps(score)).tokens, score.words, planned) == (usual.tokens, usual.words, [1])


def test_texts_of_any_kind_keep_their_order_across_batches(scorer):
    texts = [*(f"the {number}" for number in range(600)), "a " * 1500, "", "cat " * 1500, "the"]
    assert [(each.text, each.length) for each in scorer.score_many(texts)] == [
        (each.text, each.length) for each in scorer.score_many(map(pppl.Query, texts))
    ]
