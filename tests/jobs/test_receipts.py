"""No input is overwritten, and no old output is trusted."""

import dataclasses
import json
import os
from pathlib import Path

import pytest

import pppl
from pppl.io.options import InputOptions
from pppl.options import Options
from tests.jobs.helpers import outputs, write_rows


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "c/a.tsv", "c/b.tsv", "c/en/a.tsv":
        write_rows(Path(name), 4, len(name))
    return Path("c")


@pytest.fixture
def run(command, ngram_folder):
    return lambda words: command(*words.split(), "-m", ngram_folder)


@pytest.mark.parametrize(
    "words",
    [
        "filter c --best 50 -o c/en/",
        "filter c --best 50 -o c/b.tsv",
        "filter c --best 50 -o out/ --rejected c/b.tsv",
        "filter c --best 50 -o out/ --rejected out/a.tsv",
        "score c -o c/en/",
        "score c -o c/notes.html",
        "score c -o c/ --format html",
    ],
)
def test_a_file_that_pppl_did_not_write_is_never_replaced(run, corpus, words):
    for name in "notes.html", "a.html":
        (corpus / name).write_text("mine")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert run(words).status == 2
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize("where", ["-o c/all.tsv", "-o c/out/", "-o out/ --rejected c/all.tsv"])
def test_an_output_among_the_inputs_is_replaced_until_someone_edits_it(run, corpus, where):
    for _ in range(2):
        assert "Kept 6 of 12 rows" in run(f"filter c --best 50 {where}").err
    written = Path("c/out/a.tsv" if "c/out" in where else "c/all.tsv")
    written.write_text("id\ttext\n1\tmine\n")
    assert (run(f"filter c --best 50 {where}").status, written.read_text()) == (2, "id\ttext\n1\tmine\n")


CHANGES = {
    "masking": "word",
    "segmented": True,
    "context": "the",
    "sentences": True,
    "as_written": True,
    "window": 5,
    "fast": True,
    "passes": 2,
    "precision": "half",
    "input_format": "txt",
    "encoding": "cp1252",
    "header": False,
    "quoting": False,
    "sheet": "1",
    "column": "1",
    "context_column": "1",
}


@pytest.mark.parametrize("name", [each.name for kind in (Options, InputOptions) for each in dataclasses.fields(kind)])
def test_a_rerun_with_one_option_changed_gives_what_a_fresh_run_gives(bert, tmp_path, name):
    (tmp_path / "in.tsv").write_text('n\ttext\nthe\t"the cat’s mat. the cat sat on the mat"\n', "utf-8")
    usual = {"column": "1" if name == "input_format" else "2", "header": True, "quoting": True}

    def score(folder, options):
        return pppl.score_file(bert, tmp_path / "in.tsv", f"{tmp_path}/{folder}/", **options)

    assert (score("again", usual).resumed, score("again", usual).resumed) == (0, 1)
    for folder in "again", "fresh":
        assert score(folder, usual | {name: CHANGES[name]}).resumed == 0
    assert outputs(tmp_path / "again") == outputs(tmp_path / "fresh")


def test_a_named_score_from_another_column_ranks_again(run, corpus):
    Path("lists.tsv").write_text("id\ttext\tam\tam2\n1\tthe cat\t0\t-99\n1\tthe mat\t-99\t0\n")
    for column, winner in ("am", "the cat"), ("am2", "the mat"):
        run(f"rank lists.tsv --group-by id --score x={column} -o out/ --format jsonl")
        assert json.loads(Path("out/lists.jsonl").read_text())["candidates"][0]["text"] == winner


@pytest.mark.parametrize("words", ["score c -o out/", "filter c --best 50 -o out/"])
def test_the_output_of_a_shard_that_is_gone_is_named_and_kept(run, corpus, words):
    assert "Left from" not in run(words).err
    (corpus / "b.tsv").unlink()
    assert f"from no input of this one: {Path('out/b.tsv')}." in run(words).err
    assert Path("out/b.tsv").exists()


@pytest.mark.parametrize("output", ["out/", "out.jsonl"])
@pytest.mark.parametrize("empty", ["empty.tsv", "empty.jsonl", "empty.txt", "empty.csv"])
@pytest.mark.parametrize(
    "words",
    ["score", "filter --best 50", "words", "words --group-by id", "rank --group-by id", "pairs --good id --bad text"],
)
def test_an_empty_shard_stops_nothing(run, corpus, words, empty, output):
    (corpus / empty).touch()
    assert run(f"{words} c -o {output}").status == 0


@pytest.mark.parametrize("name", ["汉" * 83 + ".tsv", os.fsdecode(b"caf\xe9.tsv")])
@pytest.mark.parametrize("words", ["score", "filter --best 50 --rejected no.jsonl"])
def test_any_legal_file_name_works(run, corpus, words, name):
    write_rows(corpus / name, 2)
    for output in "out/", name, "out.jsonl", "out.parquet":
        assert run(f"{words} c -o {output}").status == 0


def test_a_copy_of_a_private_file_is_private(run, corpus):
    (corpus / "a.tsv").chmod(0o600)
    run("filter c --best 50 -o out/ --rejected no.tsv")
    run("score c/a.tsv -o scores.tsv")
    modes = [Path(name).stat().st_mode & 0o044 for name in ("out/a.tsv", "no.tsv", "scores.tsv", "out/b.tsv")]
    assert modes == [0, 0, 0, (corpus / "b.tsv").stat().st_mode & 0o044]
