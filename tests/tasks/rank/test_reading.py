import csv
import gzip
import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pppl
from pppl.tasks.rank.gathering import NbestOptions
from pppl.tasks.rank.reading import read_groups

ARPA = Path(__file__).parents[2] / "data" / "arpa" / "small.arpa"
TEXTS = st.lists(st.sampled_from(["the", "CAT", "猫", "<unk>", "-1", '"a,']), max_size=3).map(" ".join)
LISTS = st.dictionaries(
    st.sampled_from(["a", "a-1", "84-121-0002", "甲"]),
    st.lists(st.tuples(TEXTS, st.integers(-9999, 0).map(lambda number: number / 8)), min_size=1, max_size=12),
    min_size=1,
)


def lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{row}\n" for row in rows), "utf-8")
    return path


def flat(lists):
    return [(key, number, *each) for key, own in lists.items() for number, each in enumerate(own, 1)]


def as_kaldi(folder, lists):
    text = lines(folder / "text", sorted(f"{key}-{number} {text}" for key, number, text, _ in flat(lists)))
    costs = [f"{key}-{number}\t{-score} " for key, number, _, score in flat(lists)]
    cost = lines(folder / "cost", random.Random(0).sample(costs, len(costs)))
    return text, {"input_format": "kaldi", "cost": [f"am={cost}"]}


def as_espnet(folder, lists):
    forms = ["tensor({})", "tensor({:e}, device='cuda:0')", "{}"]
    for job, (key, own) in enumerate(lists.items()):
        for number, (text, score) in enumerate(own, 1):
            place = folder / "logdir" / f"output.{job}" / f"{number}best_recog"
            lines(place / "text", [f"{key} {text}"])
            lines(place / "score", [f"{key} {forms[number % 3].format(score)}"])
    return folder, {}


def as_mlm_scoring(folder, lists):
    document = {key: {} for key in lists}
    for key, number, text, score in flat(lists):
        document[key][f"hyp_{number}"] = {"score": score, "text": text}
    (folder / "n.json.gz").write_bytes(gzip.compress(json.dumps(document, sort_keys=True).encode("utf-8-sig")))
    return folder / "n.json.gz", {}


def as_table(folder, lists):
    with (folder / "n.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["Utt", "n", "Hyp", "Score"], *sorted(flat(lists), key=lambda row: row[1])])
    return folder / "n.csv", {"group_by": "utt"}


def as_json_lines(folder, lists):
    groups = [
        {"id": key, "candidates": [{"text": text, "ac": -score} for text, score in own]} for key, own in lists.items()
    ]
    return lines(folder / "n.jsonl", map(json.dumps, groups)), {"cost": ["am=ac"]}


@pytest.mark.parametrize("written", [as_kaldi, as_espnet, as_mlm_scoring, as_table, as_json_lines])
@given(lists=LISTS)
def test_every_format_gives_the_same_groups(tmp_path_factory, written, lists):
    folder = tmp_path_factory.mktemp("lists")
    path, options = written(folder, lists)
    references = lines(folder / "references", [f"{key} said {key}" for key in lists])
    groups = list(read_groups(path, NbestOptions(references=[references], **options)))
    assert {group.id: [(each.text, *each.priors.values()) for each in group.candidates] for group in groups} == lists
    assert [group.reference for group in groups] == [f"said {group.id}" for group in groups]


def test_a_kaldi_pipeline_is_fitted_and_gets_its_winners(command, tmp_path):
    flags = ["--input-format", "kaldi", "--format", "kaldi", "-m", ARPA]
    for part in "dev", "test":
        lines(tmp_path / part, [f"{part}A-1 the the", f"{part}A-2 the  cat", f"{part}B-1 sat", f"{part}B-2"])
        costs = lines(tmp_path / f"{part}.ac", [f"{part}A-1 9", f"{part}A-2 7", f"{part}B-1 30", f"{part}B-2 2"])
        references = lines(tmp_path / f"{part}.ref", [f"{part}A the cat", f"{part}B"])
        flags += ["--score", f"ac={costs}", "--references", references]
    status, out, err = command("rank", tmp_path / "test", "--fit", tmp_path / "dev", *flags)
    assert (status, out, "ac -" in err, "0.00% after" in " ".join(err.split())) == (
        0,
        "testA the cat\ntestB\n",
        True,
        True,
    )


def test_a_faulty_utterance_fails_alone_and_says_why(tmp_path):
    text = lines(tmp_path / "text", ["a-1 x", "b-1 x", "c-1 x", "d x", "e-1 x", "e-1 y"])
    scores = lines(tmp_path / "am", ["a-1 -1", "c-1 nan", "e-1 0"])
    errors = [group.error for group in read_groups(text, NbestOptions(input_format="kaldi", score=[f"am={scores}"]))]
    causes = ["b-1 is missing", f"line 2 of {scores}", "Line 4: The key 'd'", "Line 5: e has two"]
    assert [cause in error for cause, error in zip(causes, errors[1:], strict=True)] == [True] * 4
    assert errors[0] is None


def test_a_table_has_named_scores_a_reference_and_its_own_columns(tmp_path):
    rows = ["utt;text;am;lm;ref;wer", "1;a cat;-1,5;2;the cat;0,5", "1;the cat;-2;1;;0", ";stray;0;0;;", "2;x;;1;;"]
    options = NbestOptions(group_by="utt", score=["am"], cost=["graph=lm"])
    first, stray, blank = read_groups(lines(tmp_path / "n.csv", rows), options)
    assert (first.reference, *first.candidates[0][3:]) == ("the cat", {"am": -1.5, "graph": -2}, {"wer": "0,5"})
    assert (stray.error, "'am' on line 5" in blank.error) == ("Line 4: The row has no 'utt'.", True)


@pytest.mark.parametrize(
    ("name", "rows", "options", "advice"),
    [
        ("text", ["a-1 x", "a-2 y"], {}, "kaldi"),
        ("text", ["a-1 x"], {}, "kaldi"),
        ("n.tsv", ["utt\ttext", "a\tx"], {}, "group_by"),
        ("n.jsonl", ['{"utt": "a", "text": "x"}'], {}, "group_by"),
        ("n.tsv", ["utt\ttext", "a\tx"], {"group_by": "id"}, "which column"),
        ("text", ["a-1 x"], {"input_format": "kaldi", "score": ["am"]}, "am=FILE"),
        ("text", ["a x", "b y"], {"input_format": "kaldi"}, "not like UTT-N"),
        ("n.json", ['{"a": {"hyp_1": {"text": "x"}}, "b": {"hyp_1"'], {}, "after 'a'"),
        ("text", [], {"input_format": "espnet"}, "1best_recog"),
    ],
)
def test_a_file_that_cannot_be_read_says_what_to_do(tmp_path, name, rows, options, advice):
    with pytest.raises(pppl.PpplError, match=advice):
        list(read_groups(lines(tmp_path / name, rows), NbestOptions(**options)))


def test_files_that_disagree_on_a_key_are_refused(tmp_path):
    references = [lines(tmp_path / "one", ["a x"]), lines(tmp_path / "two", ["b x", "a y"])]
    with pytest.raises(pppl.PpplError, match=r"Line 2 of .*two gives 'a' another value than line 1"):
        list(
            read_groups(lines(tmp_path / "text", ["a-1 x"]), NbestOptions(input_format="kaldi", references=references))
        )
