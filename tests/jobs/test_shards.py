import json

import pandas as pd
import pytest

import pppl
from pppl.io.files import writing
from tests.jobs.helpers import interrupted, outputs, records, write_rows


@pytest.fixture
def corpus(tmp_path):
    for number in range(3):
        write_rows(tmp_path / f"in/{number}.tsv", 20, seed=number)
    return tmp_path / "in"


def stamps(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("[!.]*")}


def test_each_shard_gets_a_report_of_its_own_name_and_format(command, ngram_folder, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    frame = pd.DataFrame({"text": ["the cat"]})
    frame.to_parquet(tmp_path / "in/deep/a.parquet")
    frame.to_json(tmp_path / "in/a.jsonl.gz", orient="records", lines=True)
    frame[:0].to_csv(tmp_path / "in/empty.csv", index=False)
    for name in "plain.txt", "README.md", "_SUCCESS", ".hidden.txt":
        (tmp_path / "in" / name).write_text("a dog\n")
    status, _, err = command("score", tmp_path / "in", "-o", f"{tmp_path}/out/", "-m", ngram_folder)
    assert (status, "README.md" in err, "3 texts" in err) == (0, True, True)
    assert sorted(stamps(tmp_path / "out")) == ["a.jsonl.gz", "deep", "empty.csv", "plain.jsonl"]
    read = pd.read_parquet(tmp_path / "out/deep/a.parquet"), pd.read_json(tmp_path / "out/a.jsonl.gz", lines=True)
    assert read[0]["ppl"][0] == pytest.approx(read[1]["ppl"][0])


def test_a_rerun_does_only_what_is_unfinished_changed_or_missing(ngram, corpus, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        pppl.score_file(interrupted(ngram), corpus, f"{out}/")
    first = stamps(out)
    with pytest.raises(pppl.PpplError, match="another sentences"):
        pppl.score_file(ngram, corpus, out, sentences=True)
    assert (pppl.score_file(ngram, corpus, out).resumed, stamps(out)["0.tsv"]) == (20, first["0.tsv"])
    write_rows(corpus / "1.tsv", 5, seed=9)
    (out / "2.tsv").write_text("damaged")
    summary = pppl.score_file(ngram, corpus, out)
    fresh = pppl.score_file(ngram, corpus, f"{tmp_path}/fresh/")
    assert (summary.resumed, summary.rows, summary.models) == (20, 45, fresh.models)
    assert outputs(out) == outputs(tmp_path / "fresh")
    assert pppl.score_file(ngram, corpus, out, sentences=True).resumed == 0


def test_a_skipped_shards_failures_still_count(command, ngram_folder, corpus, tmp_path):
    (corpus / "1.tsv").write_text("id\ttext\n1\tthe cat\n2\ta\tdog\n")
    for _ in range(2):
        status, _, err = command("score", corpus, "-o", f"{tmp_path}/out/", "-m", ngram_folder)
        assert (status, "1.tsv: Line 3" in err) == (1, True)
    assert "3 finished files" in err


def test_best_is_taken_over_all_shards_and_another_rule_needs_no_scoring(ngram, corpus, tmp_path):
    (corpus / "3.tsv").write_text("id\ttext\n" + "".join(f"{n}\tzzz qqq {n}\n" for n in range(20)))
    rule = {"best": 25, "keep_repetitive": True}
    counts = pppl.filter_file(ngram, corpus, f"{tmp_path}/out/", **rule)
    frames = [pd.read_csv(path, sep="\t") for path in sorted(corpus.iterdir())]
    best = sorted(pd.concat(frames)["text"], key=lambda text: ngram.score(text).ppl)[:20]
    kept = pd.concat(pd.read_csv(path, sep="\t") for path in (tmp_path / "out").glob("*.tsv"))
    assert (counts["kept"], sorted(kept["text"])) == (20, sorted(best))
    assert pppl.filter_file(interrupted(ngram, 0), corpus, tmp_path / "out", **rule | {"best": 50})["kept"] == 40

    pppl.score_file(ngram, corpus, f"{tmp_path}/reports/", format="parquet")
    pppl.filter_file(tmp_path / "reports", corpus, f"{tmp_path}/reused/", **rule | {"best": 50})
    assert outputs(tmp_path / "reused") == outputs(tmp_path / "out")


def test_several_files_can_give_one_output(ngram, corpus, tmp_path):
    (corpus / "2.tsv").write_text((corpus / "2.tsv").read_text().rstrip())
    paths = [corpus / "2.tsv", corpus / "0.tsv"]
    pppl.filter_file(ngram, paths, tmp_path / "kept.tsv", best=100, keep_repetitive=True)
    assert len(pd.read_csv(tmp_path / "kept.tsv", sep="\t")) == 40

    (other := tmp_path / "other.jsonl").write_text(json.dumps({"sentence": "a dog", "tag": [1]}))
    pppl.score_file(ngram, [paths[0], other], tmp_path / "all.jsonl")
    assert [records(tmp_path / "all.jsonl")[-1][key] for key in ("file", "line", "fields")] == [
        str(other),
        1,
        {"tag": [1]},
    ]
    pppl.score_file(ngram, [paths[0], other], tmp_path / "all.csv")
    assert list(pd.read_csv(tmp_path / "all.csv").columns[[1, -2, -1]]) == ["file", "id", "tag"]


def test_no_shard_replaces_an_input_or_another_shard(ngram, corpus, tmp_path):
    with pytest.raises(pppl.PpplError, match="is an input"):
        pppl.score_file(ngram, corpus, corpus)
    with pytest.raises(pppl.PpplError, match="is that of"):
        pppl.score_file(ngram, [corpus / "0.tsv", write_rows(tmp_path / "b/0.tsv", 1)], f"{tmp_path}/out/")
    assert not (tmp_path / "out").exists()


def test_an_output_folder_inside_the_input_is_no_input(ngram, corpus):
    assert [pppl.score_file(ngram, corpus, f"{corpus}/scores/").rows for _ in range(2)] == [60, 60]


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst", ".bz2", ".xz"])
def test_a_shard_with_no_rows_in_or_out_gives_an_empty_file_that_can_be_read(ngram, tmp_path, suffix):
    for name, content in {"empty": "", "good": '"the cat"\n', "junk": '"zzz qqq"\n'}.items():
        with writing(tmp_path / f"in/{name}.jsonl{suffix}") as stream:
            stream.write(content.encode())
    assert pppl.filter_file(ngram, tmp_path / "in", f"{tmp_path}/out/", best=50)["kept"] == 1
    assert pppl.score_file(ngram, tmp_path / "out", f"{tmp_path}/scores/").rows == 1


def test_a_file_that_is_no_shard_is_refused_before_any_shard_is_scored(ngram, corpus, tmp_path):
    (corpus / "manifest.json").write_text(json.dumps({"shards": 3}, indent=2))
    with pytest.raises(pppl.PpplError, match=r"manifest.json is not JSON Lines.*start its name with _"):
        pppl.score_file(interrupted(ngram, 0), corpus, f"{tmp_path}/out/")
    (corpus / "manifest.json").rename(corpus / "_manifest.json")
    assert pppl.score_file(ngram, corpus, f"{tmp_path}/out/").rows == 60


def test_a_named_format_takes_a_folders_files_whatever_their_extension(ngram, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "part.000", "part.001":
        (tmp_path / "in" / name).write_text("the cat\n")
    assert pppl.score_file(ngram, tmp_path / "in", tmp_path / "out.tsv", input_format="txt").rows == 2
    assert pppl.filter_file(ngram, tmp_path / "in", tmp_path / "kept.txt", best=100, input_format="txt")["kept"] == 2


def test_a_folder_of_shards_trains_the_same_model_as_one_file(command, corpus, tmp_path):
    (corpus / "README.md").write_text("zzz\n")
    pd.concat(pd.read_csv(path, sep="\t") for path in sorted(corpus.glob("*.tsv"))).to_csv(tmp_path / "all.csv")
    for source, name in (corpus, "shards"), (tmp_path / "all.csv", "whole"):
        assert command("train", "ngram", source, "-o", tmp_path / f"{name}.arpa").status == 0
    assert (tmp_path / "shards.arpa").read_bytes() == (tmp_path / "whole.arpa").read_bytes()
