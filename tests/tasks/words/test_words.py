import math
from itertools import chain, pairwise
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import pppl
from pppl.score import TokenScore
from pppl.tasks.words import pieces_of
from pppl.training.ngram import train_ngram
from pppl.training.options import NgramOptions
from tests import textbook, tiny

FIGURES = ("logprob", "surprisal", "entropy", "pieces")
WORDS = st.lists(st.sampled_from(["the", "cat", "playing", "unhappy,", "(dog)", "3.5", "mat."]), min_size=1, max_size=5)


def column(rows, name):
    return [row[name] for row in rows]


def as_group(scorer, cells, **options):
    return pppl.words(scorer, [{"item": 1, "word": cell} for cell in cells], group_by="item", **options)


def bits(logprobs):
    return -(logprobs.exp() * logprobs).sum().item() / math.log(2)


@pytest.fixture(scope="module")
def plain_gpt2(folder_of):
    """The figures of each word, from one stock forward pass."""
    model, tokenizer = tiny.stock(folder_of("gpt2"), transformers.AutoModelForCausalLM)
    boundary = [0, *(index for piece, index in tokenizer.get_vocab().items() if piece.startswith("Ġ"))]

    @torch.no_grad()
    def figures(words):
        pieces = [tokenizer(" " * bool(place) + word).input_ids for place, word in enumerate(words)]
        expected = model(torch.tensor([[0, *chain(*pieces)]])).logits[0].log_softmax(-1)
        ended, start, rows = expected[:, boundary].logsumexp(1).tolist(), 0, []
        for ids in pieces:
            logprob = sum(expected[start + place, token].item() for place, token in enumerate(ids))
            corrected = logprob + ended[start + len(ids)] - (ended[start] if start else 0)
            rows += [logprob, -corrected / math.log(2), bits(expected[start]), len(ids)]
            start += len(ids)
        return rows

    return figures


def figures(rows):
    return [row[name] for row in rows for name in FIGURES]


@pytest.fixture(scope="module")
def ngram(tmp_path_factory):
    def train(texts=textbook.WORDS, **options):
        train_ngram(texts, folder := tmp_path_factory.mktemp("ngram"), NgramOptions(**options))
        return pppl.load(folder)

    return train


def test_a_words_end_is_charged_to_that_word(real):
    rows = pppl.words(real("openai-community/gpt2"), ["After the doctor left the room turned very dark."])
    room, turned = rows[5:7]
    assert [room["surprisal"], turned["surprisal"]] == pytest.approx([3.65, 14.73], abs=0.005)
    assert [row["logprob"] / -math.log(2) for row in (room, turned)] == pytest.approx([2.08, 16.28], abs=0.005)


@given(WORDS)
@settings(max_examples=20)
def test_a_left_to_right_model_equals_a_plain_loop(tiny_model, plain_gpt2, words):
    scorer, expected = tiny_model("gpt2"), pytest.approx(plain_gpt2(words), abs=1e-4)
    rows = pppl.words(scorer, [" ".join(words)])
    assert (column(rows, "word"), figures(rows)) == (words, expected)
    assert figures(as_group(scorer, words)) == expected


def test_items_that_begin_alike_keep_their_own_figures(tiny_model, plain_gpt2):
    texts = [f"the cat sat on the {ending}" for ending in ("mat", "mat playing", "cat sat", "dog.")]
    expected = [value for text in texts for value in plain_gpt2(text.split())]
    assert figures(pppl.words(tiny_model("gpt2"), texts)) == pytest.approx(expected, abs=1e-4)


def test_a_context_is_read_as_earlier_words(tiny_model, plain_gpt2):
    rows = pppl.words(tiny_model("gpt2"), [{"text": "sat on", "before": "the cat"}], context_column="before")
    assert figures(rows) == pytest.approx(plain_gpt2(["the", "cat", "sat", "on"])[8:], abs=1e-4)


@pytest.mark.parametrize("kind", ["gpt2", "bert"])
def test_a_region_is_the_sum_of_its_words(tiny_model, kind):
    first, second, third = pppl.words(tiny_model(kind), ["unhappy cats playing"])
    region, nothing, last = as_group(tiny_model(kind), ["unhappy cats", " ", "playing"])
    for name in "logprob", "surprisal", "pieces":
        assert [region[name], last[name]] == pytest.approx([first[name] + second[name], third[name]], abs=1e-4)
    assert region["entropy"] == pytest.approx(first["entropy"], abs=1e-4)
    assert (nothing["surprisal"], nothing["pieces"], "error" in nothing) == (None, 0, False)


def test_a_mark_in_its_own_row_splits_the_words_surprisal(tiny_model):
    apart, whole = (as_group(tiny_model("gpt2"), cells) for cells in (["the", "cat", ",", "on"], ["the", "cat,", "on"]))
    the, cat, comma, on = column(apart, "surprisal")
    assert [the, cat + comma, on] == pytest.approx(column(whole, "surprisal"), abs=1e-4)


@torch.no_grad()
def test_a_masked_model_hides_the_rest_of_the_users_word(bert, folder_of):
    model, tokenizer = tiny.stock(folder_of("bert"))
    text = "the unhappy, cats playing."
    ids, rows, start = tokenizer(text).input_ids, pppl.words(bert, [text]), 1
    by_token = tiny.plain_loop(model, tokenizer, text)
    for row in rows:
        end = start + len(tokenizer.tokenize(row["word"]))
        masked = [[*ids[:at], *[tokenizer.mask_token_id] * (end - at), *ids[end:]] for at in range(start, end)]
        expected = model(torch.tensor(masked)).logits.log_softmax(-1)
        logprob = sum(expected[at - start, at, ids[at]].item() for at in range(start, end))
        wanted = [logprob, -logprob / math.log(2), bits(expected[0, start]), end - start]
        assert figures([row]) == pytest.approx(wanted, abs=1e-4)
        assert row["subword_logprob"] == pytest.approx(sum(by_token[start - 1 : end - 1]), abs=1e-4)
        start = end
    record = bert.score(text, masking="word", segmented=True)
    assert column(rows, "logprob") == pytest.approx([word.logprob for word in record.words], abs=1e-4)


def recording(scorer):
    passes = []
    return scorer.through(lambda engine, some: passes.extend(some) or engine.run(some)), passes


def test_the_subword_score_needs_passes_only_for_inner_pieces(bert):
    scorer, passes = recording(bert)
    pppl.words(scorer, ["the cat is playing"])
    assert len(passes) == 5 + 1
    assert not any(one.distributions for one in passes)


@pytest.mark.parametrize("kind", ["gpt2", "bert"])
def test_a_long_story_keeps_half_a_window_before_each_word(tiny_model, kind):
    scorer, passes = recording(tiny_model(kind))
    cells = "the unhappy cats sat on the mat playing,".split() * 12
    rows = as_group(scorer, cells, window=32)
    assert len(rows) == len(cells) and max(len(one.ids) for one in passes) <= 33
    later = [one for one in passes if one.ids.tolist() != passes[0].ids.tolist()]
    assert later and min(one.read[0] for one in later) > 16


def test_what_follows_a_word_does_not_change_its_score(tiny_model):
    scorer, cells = tiny_model("gpt2"), "the dog sat on a mat playing".split() * 9
    whole, beginning = as_group(scorer, cells), as_group(scorer, cells[:40])
    assert figures(beginning) == pytest.approx(figures(whole[:40]), abs=1e-4)
    assert sum(column(whole, "logprob")) == pytest.approx(scorer.score(" ".join(cells)).logprob, abs=1e-3)


@pytest.fixture
def knows_chinese(monkeypatch):
    monkeypatch.setattr("pppl.tasks.words.languages_of", lambda vocabulary: {"zh", "en"})


def test_gpt2_gives_chinese_words_no_figures(real):
    chinese, english = (pppl.words(real("openai-community/gpt2"), [text]) for text in ("我们邀请他。", "We invite 他."))
    assert all("too little Chinese" in row["error"] and row["surprisal"] is None for row in chinese)
    assert all(row["surprisal"] > 0 for row in english)


@pytest.mark.parametrize("kind", ["gpt2", "bert"])
def test_a_chinese_tables_words_are_joined_with_no_spaces(tiny_model, kind, knows_chinese):
    scorer = tiny_model(kind)
    rows, natural = as_group(scorer, ["我们", "去", "图书馆", "。"]), pppl.words(scorer, ["我们去图书馆。"])
    assert figures(rows) == pytest.approx(figures(natural), abs=1e-4)
    assert sum(column(rows, "logprob")) == pytest.approx(
        scorer.score("我们去图书馆。", masking="word" if kind == "bert" else "token").logprob, abs=1e-3
    )
    assert column(pppl.words(scorer, ["我 们去 图书馆。"], segmented=True), "word") == ["我", "们去", "图书馆。"]


def test_chinese_pays_for_no_space_after_its_last_word(tiny_model, knows_chinese):
    rows = pppl.words(tiny_model("gpt2"), ["我们去图书馆。"])
    assert column(rows, "surprisal") == pytest.approx([-row["logprob"] / math.log(2) for row in rows])


def test_stray_white_space_costs_no_word_anything(tiny_model):
    scorer, messy = tiny_model("gpt2"), " the  cat\r\nsat\xa0on "
    rows, clean = pppl.words(scorer, [messy]), pytest.approx(figures(pppl.words(scorer, ["the cat sat on"])))
    assert figures(rows) == clean
    assert [messy[row["start"] : row["end"]] for row in rows] == ["the", "cat", "sat", "on"]
    as_written = column(pppl.words(scorer, [messy], as_written=True), "logprob")
    assert sum(as_written) == pytest.approx(scorer.score(messy, as_written=True).logprob, abs=1e-4)


def test_sentences_are_scored_apart(tiny_model):
    rows = pppl.words(tiny_model("gpt2"), ["The cat sat. The dog ran."], sentences=True)
    assert figures(rows) == pytest.approx(
        figures(pppl.words(tiny_model("gpt2"), ["The cat sat.", "The dog ran."])), abs=1e-4
    )


def test_a_word_model_needs_no_correction(ngram):
    el, gato, _, zorro = pppl.words(ngram(smoothing="none"), ["el gato come zorro"])
    # Four of the six texts begin with `el`, and `el` is followed twice by `gato`, twice by `perro` and once by `patio`.
    assert [el["surprisal"], gato["surprisal"]] == pytest.approx([math.log2(6 / 4), math.log2(5 / 2)])
    assert gato["entropy"] == pytest.approx(-0.8 * math.log2(0.4) - 0.2 * math.log2(0.2), abs=1e-5)
    assert (zorro["logprob"], zorro["surprisal"], zorro["unknown"]) == (-math.inf, math.inf, 1)


def test_a_character_model_pays_for_the_space_after_a_word(ngram):
    # `ab` is followed by a space in one text, by the end in another and by `c` in two.
    scorer = ngram(["ab x", "ab", "abc", "abc"], unit="char", smoothing="none")
    ab, x = pppl.words(scorer, ["ab x"])
    assert [ab["surprisal"], x["surprisal"], ab["logprob"], x["logprob"]] == pytest.approx([1, 1, 0, -math.log(4)])


def test_a_word_model_reads_a_chinese_tables_own_words(ngram):
    rows = as_group(ngram(["我 们 去"], segmented=True), ["我", "们", "去"])
    assert (column(rows, "pieces"), column(rows, "unknown")) == ([1, 1, 1], [0, 0, 0])


def test_an_arpa_model_gives_its_records_words():
    scorer = pppl.load(Path(__file__).parents[2] / "data/arpa/small.arpa")
    text = " ".join(scorer.model.vocabulary.labels[3:6])
    rows = pppl.words(scorer, [text])
    assert column(rows, "logprob") == pytest.approx([word.logprob for word in scorer.score(text).words[:-1]])
    assert all(entropy > 0 for entropy in column(rows, "entropy"))


def test_a_token_that_spans_two_rows_is_shared():
    tokens = [TokenScore("图书馆", -3.0, 0, 3), TokenScore(" ", -1.0, 4, 4), TokenScore("a", -1.0, 4, 5)]
    assert pieces_of([(0, 2), (2, 3), (4, 5)], tokens) == [[(0, 2 / 3)], [(0, 1 / 3)], [(1, 1), (2, 1)]]


@given(st.sets(st.integers(1, 29)), st.sets(st.integers(1, 29)))
def test_every_token_is_counted_exactly_once(word_cuts, token_cuts):
    words = list(pairwise([0, *sorted(word_cuts), 30]))
    tokens = [TokenScore("", 0, *span) for span in pairwise([0, *sorted(token_cuts), 30])]
    pieces = [piece for word in pieces_of(words, tokens) for piece in word]
    shares = [sum(piece.share for piece in pieces if piece.place == place) for place in range(len(tokens))]
    assert shares == pytest.approx([1] * len(tokens))
