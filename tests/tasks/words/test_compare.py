import json

import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.tasks.statistics import spearman
from tests import tiny


def test_a_words_pieces_give_it_away(real):
    (comparison,) = pppl.compare([real("zh")], ["the african elephant"])
    assert [token.token for token in comparison.scores[0].tokens[1:4]] == ["af", "##ric", "##an"]
    the, african, _ = comparison.words
    assert african.logprobs[0] > african.logprobs[1] + 5
    assert the.logprobs[0] == pytest.approx(the.logprobs[1], abs=1e-4)


def test_models_with_different_tokens_align_by_word(tiny_model):
    (comparison,) = pppl.compare([tiny_model("bert"), tiny_model("roberta")], ["unhappy cats, 我们去图书馆"])
    assert [word.word for word in comparison.words] == ["unhappy", "cats", ",", "我们", "去", "图书馆"]
    for side, score in enumerate(comparison.scores):
        assert sum(word.logprobs[side] for word in comparison.words) == pytest.approx(score.logprob)


def test_the_command_writes_the_contracts_shape(command, bert_flags):
    status, out, _ = command("compare", "-t", "cats playing", "--format", "json", *bert_flags)
    (result,) = json.loads(out)
    assert (status, list(result), list(result["words"][0])) == (
        0,
        ["text", "scores", "words"],
        ["word", "start", "end", "logprobs"],
    )
    assert ["words" in score for score in result["scores"]] == [False, True]


@pytest.mark.parametrize(
    ("format", "expected"), [("table", "Spearman"), ("html", "&lt;b&gt;"), ("tsv", "logprob word")]
)
def test_a_file_is_compared_in_every_format(command, bert_flags, tmp_path, format, expected):
    (tmp_path / "in.txt").write_text("cats playing\nunhappy dogs <b>\nthe mat\nbooks\n")
    assert expected in command("compare", tmp_path / "in.txt", "--format", format, *bert_flags).out


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2))
def test_spearman_equals_scipys(pairs):
    first, second = zip(*pairs, strict=True)
    flat = len(set(first)) == 1 or len(set(second)) == 1
    assert spearman(first, second) == (None if flat else pytest.approx(scipy.stats.spearmanr(first, second).statistic))


def test_a_tables_other_columns_are_kept(command, bert_flags, tmp_path):
    (tmp_path / "in.tsv").write_text("item\tsentence\tcondition\n4\tcats playing\tshort\n")
    lines = command("compare", tmp_path / "in.tsv", "--format", "tsv", *bert_flags).out.splitlines()
    assert [line.split("\t")[-2:] for line in lines] == [["item", "condition"], ["4", "short"], ["4", "short"]]


def test_both_maskings_score_as_they_do_alone(bert):
    text = "unhappy cats playing unhappy cats playing"
    (comparison,) = pppl.compare([bert], [text])
    for score, masking in zip(comparison.scores, ("token", "word"), strict=True):
        alone = bert.score(text, masking=masking)
        assert (score.signature, score.unrepeated_ppl) == (alone.signature, pytest.approx(alone.unrepeated_ppl, 1e-4))
        assert tiny.logprobs(score) == pytest.approx(tiny.logprobs(alone), abs=1e-4)
