import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl import Query
from tests import tiny

PIECES = st.sampled_from(["the", "cats", "unhappy", "playing", "今天", "图书馆", "。", ",", "zebra", "a"])
MASKINGS = st.sampled_from(["token", "word", "whole-word"])


def texts(most):
    return st.lists(PIECES, min_size=1, max_size=most).map(" ".join)


def hidden(scorer, text, **options):
    plan = scorer.using(**options).plan(Query(text, (0, len(text))))  # A span asks for no second look at repeats.
    return [(list(one.hide), list(one.read)) for one in plan.passes]


def test_each_masking_hides_what_it_says(bert):
    assert hidden(bert, "a playing") == [([1], [1]), ([2], [2]), ([3], [3])]
    assert hidden(bert, "a playing", masking="word") == [([1], [1]), ([2, 3], [2]), ([3], [3])]
    assert hidden(bert, "a playing", masking="whole-word") == [([1], [1]), ([2, 3], [2, 3])]


@given(st.lists(texts(6), min_size=2, max_size=6), MASKINGS)
def test_neighbours_in_a_batch_change_nothing(bert, many, masking):
    for text, together in zip(many, bert.score_many(many, masking=masking), strict=True):
        assert tiny.logprobs(together) == pytest.approx(tiny.logprobs(bert.score(text, masking=masking)), abs=1e-4)


@given(texts(60), MASKINGS, st.integers(4, 60), st.sampled_from(["", "the dog sat on the mat . " * 9]))
def test_windows_score_every_token_once_and_fit(bert, text, masking, window, context):
    options = {"masking": masking, "window": window, "context": context}
    score = bert.score(text, **options)
    assert [(token.start, token.end) for token in score.tokens] == list(bert.model.tokenizer.encode(text).spans)
    passes = bert.using(**options).plan(Query(text, (0, len(text)))).passes
    assert sum(len(one.read) for one in passes) == score.length
    assert max(len(one.ids) for one in passes) <= min(window, tiny.LONGEST)


@given(st.integers(6, 30))
def test_windows_keep_words_whole(bert, window):
    passes = bert.using(window=window).plan(Query("unhappy cats playing " * 20)).passes
    for one in passes:
        assert len(one.ids) % 2 == 0
        assert not tiny.VOCABULARY[one.ids[1]].startswith("##")


def test_a_text_that_just_fits_is_exact(bert, folder_of):
    text = " ".join((["the", "cat", "sat", "on", "a"] * 10)[: tiny.LONGEST - 2])
    assert tiny.logprobs(bert.score(text)) == pytest.approx(
        tiny.plain_loop(*tiny.stock(folder_of("bert")), text), abs=1e-4
    )


@pytest.mark.parametrize(("kind", "space"), [("bert", ""), ("roberta", " ")])
def test_context_is_seen_but_not_scored(tiny_model, folder_of, kind, space):
    score = tiny_model(kind).score("the cat sat", context="on the mat")
    expected = tiny.plain_loop(*tiny.stock(folder_of(kind)), f"{space}the cat sat", "on the mat")
    assert tiny.logprobs(score) == pytest.approx(expected, abs=1e-4)
    assert (score.tokens[0].start, score.tokens[-1].end) == (0, 11)


def test_sentences_are_scored_apart_in_one_record(bert):
    score = bert.score("The cat sat.  今天很好。我们去。", sentences=True)
    apart = [
        value for one in bert.score_many(["The cat sat.", "今天很好。", "我们去。"]) for value in tiny.logprobs(one)
    ]
    assert tiny.logprobs(score) == pytest.approx(apart, abs=1e-4)
    assert score.text[score.tokens[4].start] == "今"


def test_an_unknown_token_gets_its_share_of_unk(bert, folder_of):
    score = bert.score("今龘天")
    as_unk = tiny.plain_loop(*tiny.stock(folder_of("bert")), "今龘天")[1]
    assert score.tokens[1].logprob == pytest.approx(as_unk - math.log(len(tiny.VOCABULARY)), abs=1e-4)
    assert [token.get("unknown") for token in score.to_dict()["tokens"]] == [None, True, None]


@pytest.mark.parametrize("text", ["", "  \t", "\u200b\ufeff", "a\ud800b", "\0", None, math.nan])
def test_a_text_that_cannot_be_scored_keeps_its_place(bert, text):
    first, failed, last = bert.score_many(["the cat", text, "a dog"])
    assert first.ppl and last.ppl
    assert failed.error and failed.to_dict()["ppl"] is None
    failed.text.encode()


def test_score_many_is_lazy(bert):
    endless = (f"the cat {number}" for number in itertools.count())
    assert [score.text for score in itertools.islice(bert.score_many(endless), 2)] == [
        "the cat 0",
        "the cat 1",
    ]


def test_a_repeated_text_is_scored_once(bert):
    rows = []

    def counting(engine, passes):
        rows.append(len(passes))
        return engine.run(passes)

    assert len(list(bert.through(counting).score_many(["the cat"] * 10_000))) == 10_000
    assert rows == [2]


@pytest.mark.parametrize("fast", [False, True])
def test_progress_adds_up_to_the_stated_work(bert, fast):
    many, heard = ["the cat " * 100, "", "a dog"], []
    list(bert.using(fast=fast).watched(heard.append).score_many(many))
    assert sum(heard) == pytest.approx(sum(map(bert.using(fast=fast).work, many)), rel=0.2)


def test_a_scorer_can_be_shared_between_threads(bert):
    many = [f"the cat {number} 今天" for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        shared = [score.logprob for score in pool.map(lambda text: bert.score(text, masking="word"), many)]
    assert shared == pytest.approx([score.logprob for score in bert.score_many(many, masking="word")], abs=1e-3)


def test_a_query_scores_a_span_and_keeps_distributions(bert):
    whole, part = bert.score_many(["the cat sat", Query("the cat sat", (4, 7), distributions=True)])
    (token,) = part.tokens
    assert token.logprob == pytest.approx(whole.tokens[1].logprob, abs=1e-4) == token.distribution.logprob("cat")
    top = token.distribution.top(1000)
    assert top == sorted(top, key=lambda pair: -pair[1])
    assert len(top) == len(tiny.VOCABULARY) - 5


def test_the_signature_changes_with_whatever_changes_the_numbers(bert):
    changes = [
        {},
        {"masking": "word"},
        {"window": 9},
        {"context": "a"},
        {"sentences": True},
        {"segmented": True},
        {"passes": 3},
        *({"precision": precision} for precision in bert.model.precisions.formats if precision != "fp32"),
    ]
    assert len({bert.score("the cat", **options).signature for options in changes}) == len(changes)


@pytest.mark.parametrize("options", [{"masking": "words"}, {"window": 1}, {"maskin": "word"}, {"context": "\ud800"}])
def test_a_wrong_option_is_refused_at_once(bert, options):
    with pytest.raises(pppl.PpplError):
        bert.score_many(["the cat"], **options)


def test_a_span_can_be_hidden_all_at_once(bert):
    together = bert.score(pppl.Query("今天天气很好", (1, 3), together=True))
    as_a_word = bert.score("今 天天 气 很 好", masking="whole-word", segmented=True)
    assert tiny.logprobs(together) == pytest.approx(tiny.logprobs(as_a_word)[1:3], abs=1e-5)


@pytest.mark.parametrize("options", [{"context": None}, {"passes": "3"}, {"window": 7.5}, {"fast": "no"}])
def test_an_option_of_the_wrong_type_is_named(bert, options):
    with pytest.raises(pppl.PpplError, match=f"{min(options)}` must be "):
        bert.score("the cat", **options)


def test_a_notebook_shows_the_heat_map_with_the_text_as_text(bert):
    shown = bert.score("the <b>cat")._repr_html_()
    assert shown.count("probability") == bert.score("the <b>cat").length and "<b>" not in shown
    assert "The text is empty." in bert.score("")._repr_html_()


@pytest.mark.parametrize("text", [["the cat", "a dog"], b"the cat"])
def test_what_is_no_text_is_named(bert, text):
    with pytest.raises(pppl.PpplError, match="must be a string"):
        bert.score(text)


def test_bits_per_character_is_the_surprisal_over_the_length(bert):
    score = bert.score(" the cat ")
    assert score.bits_per_character == pytest.approx(-score.logprob / math.log(2) / 7)


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_sentences_see_the_end_of_a_long_context_as_a_whole_text_does(tiny_model, kind):
    scorer = tiny_model(kind).using(context="the unhappy cats sat on a mat playing " * 30, window=8)
    alone, by_sentence = scorer.score("A cat sat."), scorer.score("A cat sat.", sentences=True)
    assert tiny.logprobs(by_sentence) == pytest.approx(tiny.logprobs(alone), abs=1e-5)
