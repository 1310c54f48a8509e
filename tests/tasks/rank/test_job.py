import json
import os
from pathlib import Path

import pytest

from pppl.tasks.rank import Ranking

ARPA = Path(__file__).parents[2] / "data" / "arpa" / "small.arpa"
KALDI = Path(__file__).parents[3] / "examples" / "kaldi"


@pytest.fixture
def espnet(tmp_path):
    for number, words in enumerate(["sat the", "the cat"], 1):
        (folder := tmp_path / "decode" / f"{number}best_recog").mkdir(parents=True)
        (folder / "text").write_text("".join(f"u{each} {words}\n" for each in range(30)))
        (folder / "score").write_text("".join(f"u{each} tensor(-{number * each / 9})\n" for each in range(30)))
    (tmp_path / "references").write_text("".join(f"u{each} the cat\n" for each in range(30)))
    return [tmp_path / "decode", "--references", tmp_path / "references", "-m", ARPA]


def test_a_stopped_job_keeps_what_it_scored_for_the_fit(command, espnet, tmp_path, monkeypatch):
    words = ["rank", *espnet, "--fit", espnet[0], "-o"]
    assert command(*words, tmp_path / "unbroken.json").status == 0
    usual, counts = Ranking.run, []

    def stopping(self, items):
        counts.append(0)
        for item in items:
            if len(counts) == 1 and counts[-1] == 40:
                raise KeyboardInterrupt
            counts[-1] += 1
            yield from usual(self, [item])

    monkeypatch.setattr(Ranking, "run", stopping)
    assert [command(*words, tmp_path / "out.json").status for _ in range(2)] == [130, 0]
    assert (counts, (tmp_path / "out.json").read_text()) == ([40, 20], (tmp_path / "unbroken.json").read_text())


def test_weights_fitted_to_json_lines_suit_a_lone_score_in_kaldis_files(command):
    words = "rank", KALDI / "text", "--input-format", "kaldi", "--cost", f"ac={KALDI / 'ac_cost'}", "-m", ARPA
    ranking = json.loads(command(*words, "--fit", KALDI.parent / "nbest.jsonl", "--format", "json").out)
    weights, best = ranking["weights"], ranking["groups"][0]["candidates"][0]
    parts = weights["prior"] * best["scores"]["ac"], weights["logprob"] * best["logprob"], weights["length"] * 8
    assert best["total"] == pytest.approx(sum(parts))


def test_a_fit_with_no_references_is_refused_before_any_scoring(command, espnet, monkeypatch):
    monkeypatch.setattr(Ranking, "run", None)
    status, _, err = command("rank", espnet[0], "--fit", espnet[0], "-m", ARPA)
    assert (status, "Nothing to fit" in err) == (2, True)


def test_a_folder_of_outputs_adds_up_its_error_rates(command, tmp_path):
    for name, reference in ("a", "the cat"), ("b", "sat the"):
        (tmp_path / f"{name}.jsonl").write_text(
            json.dumps({"reference": reference, "candidates": ["sat the", "the cat"]})
        )
    _, _, err = command("rank", tmp_path / "a.jsonl", tmp_path / "b.jsonl", "-m", ARPA, "-o", f"{tmp_path}/out/")
    assert "50.00% before, 50.00% after, 0.00% at best, over 2 groups" in " ".join(err.split())


def test_no_input_is_written_over(command, espnet):
    for path in espnet[0] / "2best_recog" / "score", espnet[2]:
        before = path.read_text()
        assert (command("rank", *espnet, "--format", "kaldi", "-o", path).status, path.read_text()) == (2, before)


def test_a_file_of_scores_may_be_a_pipe(command):
    reading, writing = os.pipe()
    os.write(writing, (KALDI / "ac_cost").read_bytes())
    os.close(writing)
    words = "rank", KALDI / "text", "--input-format", "kaldi", "-m", ARPA, "--cost"
    assert command(*words, f"ac=/dev/fd/{reading}")[:2] == (0, command(*words, f"ac={KALDI / 'ac_cost'}").out)
    os.close(reading)


def test_named_scores_stand_under_their_own_headings_in_any_order(command, tmp_path):
    candidates = [{"text": "the cat", "scores": {"am": 11, "lm": 22}}, {"text": "sat", "scores": {"lm": 2, "am": 1}}]
    (tmp_path / "in.jsonl").write_text(json.dumps({"candidates": candidates}))
    rows = [
        line.split() for line in command("rank", tmp_path / "in.jsonl", "-m", ARPA, "--format", "table").out.split("\n")
    ]
    assert [row[-3:-1] for row in rows if len(row) > 4] == [["scores.am", "scores.lm"], ["11", "22"], ["1", "2"]]


def test_fitting_does_not_hide_that_there_is_nothing_to_rank(command, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    result = command("rank", tmp_path / "empty.jsonl", "--fit", KALDI.parent / "nbest.jsonl", "-m", ARPA)
    assert (result.status, "no groups" in result.err) == (2, True)
