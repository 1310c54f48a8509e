import json

import pytest
import scipy.stats

import pppl
from pppl.tasks.statistics import wilson_interval

LONG = "the cat sat on a mat and ran"


def test_sums_are_compared_and_ties_are_wrong(bert):
    results = pppl.pairs(bert, [("a", LONG), (LONG, "a"), ("The cat", "the cat"), ("a", "")])
    assert (results.overall.right, results.overall.pairs, list(results.errors)) == (1, 3, [3])


def test_one_model_scores_both_sides_of_a_pair(real):
    results = pppl.pairs(
        real("auto"), [("我的手机很好。", "我的 very good phone"), ("He runs.", "He run."), ("Привет", "Пока")]
    )
    assert {name: each.pairs for name, each in results.models.items()} == {
        "google-bert/bert-base-chinese": 1,
        "google-bert/bert-base-uncased": 1,
    }
    assert "multilingual model" in results.errors[2]


@pytest.mark.parametrize(
    ("name", "content", "flags", "groups"),
    [
        (
            "a.jsonl",
            json.dumps({"sentence_good": "a", "sentence_bad": LONG, "UID": "u", "linguistics_term": "t"}),
            [],
            ["t"],
        ),
        ("a.jsonl", json.dumps({"sentence_good": "a", "sentence_bad": LONG, "UID": "u"}), ["--group-by", "uid"], ["u"]),
        ("a.csv", f"phenomenon;Bad;Good\np;{LONG};a\n", [], ["p"]),
        ("a.tsv", f"a\t{LONG}\n", [], []),
    ],
)
def test_published_files_and_plain_tables_are_read(command, bert_flags, tmp_path, name, content, flags, groups):
    (tmp_path / name).write_text(content)
    status, out, _ = command("pairs", tmp_path / name, "--format", "json", *flags, *bert_flags)
    result = json.loads(out)
    assert (status, result["accuracy"], result["pairs"], list(result["groups"])) == (0, 1, 1, groups)


def test_a_file_with_no_pairs_is_refused(command, bert_flags, tmp_path):
    (tmp_path / "a.tsv").write_text("one\ntwo\n")
    status, _, err = command("pairs", tmp_path / "a.tsv", *bert_flags)
    assert (status, "two columns" in err) == (2, True)


@pytest.mark.parametrize(("right", "pairs"), [(0, 5), (30, 30), (881, 1000)])
def test_the_interval_is_wilsons(right, pairs):
    assert wilson_interval(right, pairs) == pytest.approx(
        scipy.stats.binomtest(right, pairs).proportion_ci(method="wilson"), abs=1e-6
    )


def test_a_column_named_bad_is_never_taken_for_the_good_one(command, bert_flags, tmp_path):
    (tmp_path / "in.tsv").write_text("bad\tfixed\ncat the\tthe cat\n")
    status, _, err = command("pairs", tmp_path / "in.tsv", *bert_flags)
    assert (status, "--good" in err) == (2, True)
    assert json.loads(command("pairs", tmp_path / "in.tsv", "--good", "fixed", *bert_flags).out)["pairs"] == 1


def test_one_group_however_its_name_is_typed(bert):
    given = [("the cat", "cat the", name) for name in ("Word order", " word  ORDER ")]
    assert {name: each.pairs for name, each in pppl.pairs(bert, given).groups.items()} == {"Word order": 2}
