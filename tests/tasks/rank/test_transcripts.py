from pathlib import Path

import pytest

import pppl
from pppl.tasks.rank.groups import Group
from pppl.tasks.rank.transcripts import queries_for
from pppl.training.ngram import train_ngram
from pppl.training.options import NgramOptions

ARPA = Path(__file__).parents[2] / "data" / "arpa" / "small.arpa"


def read_by(scorer, texts, context=""):
    queries = queries_for(scorer, Group.of({"candidates": texts, "context": context}))
    return [query.text for query in queries] + [queries[0].context] * bool(context)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["SO I'M SURE I’LL DO IT SAID I", "IN IRELAND"], ["So I'm sure I’ll do it said I.", "In ireland."]),
        (["THE <unk> SAT", "THE CAT <UNK>"], ["The <unk> sat.", "The cat <UNK>."]),
        (["[noise] THE CAT", "THE {breath} CAT <eos>"], ["The cat.", "The cat."]),
        (["i think [NOISE] so", "eye think so"], ["I think so.", "Eye think so."]),
        (["STOP! WHO IS IT? I.E. ME"], ["Stop! Who is it? I.e. Me."]),
        (["我们 <sil> 走", "我门走"], ["我们 走。", "我门走。"]),
        (["NASA [MUSIC] sent it [laughs].", "Use items[i]"], ["NASA sent it.", "Use items[i]"]),
        (["<|zh|><|NEUTRAL|>好<|1.20|>的", "<|en|>Go.<|2.00|><|2.00|>Now"], ["好的。", "Go. Now."]),
        (["well, i think so"], ["well, i think so."]),
    ],
)
def test_transcripts_are_put_as_prose_and_prose_is_left_alone(bert, written, read):
    assert read_by(bert, written) == read


def test_a_context_in_capitals_is_an_utterance_and_one_in_lower_case_may_go_on(bert):
    assert read_by(bert, ["SO DID I"], "HE LEFT") == ["So did I.", "He left."]
    assert read_by(bert, ["left early"], "and then he") == ["left early.", "and then he"]


def test_an_arpa_model_reads_words_as_written_or_in_the_case_that_it_knows():
    scorer = pppl.load(ARPA)
    assert read_by(scorer, ["the [NOISE] cat", "the dog"]) == ["the [NOISE] cat", "the dog"]
    assert read_by(scorer, ["THE CAT <unk>", "THE DOG"]) == ["the cat <unk>", "the dog"]
    assert read_by(scorer, ["The\u00a0cat"]) == ["The cat"]


def test_a_model_trained_on_transcripts_reads_transcripts(tmp_path):
    train_ngram(["THE CAT SAT"], tmp_path, NgramOptions(lowercase=False))
    assert read_by(pppl.load(tmp_path), ["THE CAT", "THE HAT"]) == ["THE CAT", "THE HAT"]
