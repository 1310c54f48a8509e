import gzip
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import pppl
from pppl.jobs.workspace import Workspace
from tests import tiny


def write_rows(path, count):
    chance = random.Random(0)
    rows = [f"{n}\t{' '.join(chance.choices(tiny.WORDS[:9], k=chance.randint(3, 14)))}\n" for n in range(count)]
    path.write_text("id\ttext\n" + "".join(rows))
    return path


def records(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def assert_same(ours, unbroken):
    assert [(r["line"], r["text"], r["fields"]) for r in ours] == [
        (r["line"], r["text"], r["fields"]) for r in unbroken
    ]
    assert [r["logprob"] for r in ours] == pytest.approx([r["logprob"] for r in unbroken], abs=1e-3)


def interrupted(scorer, after=1):
    calls = iter(range(after))

    def runner(engine, passes):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return engine.run(passes)

    return scorer.through(runner)


@pytest.fixture
def source(tmp_path):
    return write_rows(tmp_path / "in.tsv", 200)


@pytest.fixture
def unfinished(bert, source, tmp_path):
    output = tmp_path / "out.jsonl"
    output.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        pppl.score_file(interrupted(bert), source, output)
    assert output.read_text() == "earlier"
    return output


def journal_size(output):
    journal = Path(f"{output}.unfinished/records.jsonl")
    return journal.stat().st_size if journal.exists() else 0


def start(source, output, flags, **popen):
    words = [sys.executable, "-m", "pppl", "score", source, "-o", output, *flags]
    return subprocess.Popen(words, stderr=subprocess.PIPE, text=True, **popen)


def wait_for_progress(job, output):
    before, deadline = journal_size(output), time.monotonic() + 120
    while journal_size(output) <= before:
        assert job.poll() is None, job.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_real_kills_and_a_full_disk_lose_and_double_nothing(bert, bert_flags, tmp_path):
    source, output, chance = write_rows(tmp_path / "in.tsv", 8000), tmp_path / "out.jsonl", random.Random(1)
    for how in signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL:
        job = start(source, output, bert_flags, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_for_progress(job, output)
        time.sleep(chance.random() / 20)
        job.send_signal(how)
        assert "Traceback" not in job.communicate()[1]
        assert job.returncode != 0 and not output.exists()
    room = journal_size(output) + 10_001
    job = start(source, output, bert_flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert "File too large" in job.communicate()[1]
    assert job.returncode == 2
    job = start(source, output, bert_flags)
    assert "came from the unfinished job" in job.communicate()[1]
    pppl.score_file(bert, source, tmp_path / "unbroken.jsonl")
    assert_same(records(output), records(tmp_path / "unbroken.jsonl"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.tsv", "out.jsonl", "unbroken.jsonl"]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl.gz", "a.tsv", "a.csv", "a.html", "a.txt"])
def test_every_format_resumes_to_the_same_bytes(bert, source, tmp_path, name):
    with pytest.raises(KeyboardInterrupt):
        pppl.score_file(interrupted(bert), source, tmp_path / name)
    with (tmp_path / f"{name}.unfinished/records.jsonl").open("ab") as journal:
        journal.write(b'{"text": "torn')
    assert pppl.score_file(bert, source, tmp_path / name).resumed > 0
    pppl.score_file(bert, source, tmp_path / f"unbroken-{name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"unbroken-{name}").read_bytes()


@pytest.mark.parametrize("options", [{"masking": "word"}, {"column": "id"}, {"detail": False}])
def test_a_changed_option_is_never_mixed_in(bert, source, unfinished, options):
    with pytest.raises(pppl.PpplError, match=f"another {next(iter(options))}.*restart=True"):
        pppl.score_file(bert, source, unfinished, **options)
    assert journal_size(unfinished)
    assert pppl.score_file(bert, source, unfinished, restart=True, **options).resumed == 0
    assert len(records(unfinished)) == 200


def test_a_changed_input_is_noticed_even_at_the_same_size_and_time(bert, source, unfinished):
    status = source.stat()
    source.write_text(source.read_text().replace("cat", "dog"))
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(pppl.PpplError, match="another input"):
        pppl.score_file(bert, source, unfinished)


def test_a_model_changed_in_place_is_noticed(source, tmp_path):
    model, output = tmp_path / "model", tmp_path / "out.json"
    with pytest.raises(KeyboardInterrupt):
        pppl.score_file(interrupted(pppl.load(tiny.bert(model), check_head=False)), source, output)
    shutil.rmtree(model)
    with pytest.raises(pppl.PpplError, match="another version"):
        pppl.score_file(pppl.load(tiny.bert(model, num_hidden_layers=2), check_head=False), source, output)


def test_a_second_job_on_one_output_is_refused(command, bert_flags, source, unfinished):
    with Workspace(unfinished).held("records.jsonl"):
        status, _, err = command("score", source, "-o", unfinished, *bert_flags)
    assert (status, "Another job" in err) == (2, True)
    assert journal_size(unfinished)


def test_a_folder_of_the_users_is_not_taken_for_unfinished_work(bert, source, tmp_path):
    (tmp_path / "a.json.unfinished").mkdir()
    (notes := tmp_path / "a.json.unfinished/notes.txt").touch()
    with pytest.raises(pppl.PpplError, match="not this job's"):
        pppl.score_file(bert, source, tmp_path / "a.json")
    assert notes.exists()


def test_the_input_is_never_the_output(bert, source, tmp_path):
    (tmp_path / "link.tsv").symlink_to(source)
    with pytest.raises(pppl.PpplError, match="is the input"):
        pppl.score_file(bert, source, tmp_path / "link.tsv")


def test_a_private_output_stays_private(bert, source, unfinished):
    unfinished.chmod(0o600)
    pppl.score_file(bert, source, unfinished)
    assert unfinished.stat().st_mode & 0o777 == 0o600


def test_gzip_output_is_gzip(bert, source, tmp_path):
    pppl.score_file(bert, source, tmp_path / "out.json.gz", detail=False)
    first, *others = json.loads(gzip.decompress((tmp_path / "out.json.gz").read_bytes()))
    assert (len(others), "tokens" in first, first["fields"]) == (199, False, {"id": "0"})


def descendants(pid):
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()
    ]
    return [*children, *(further for child in children for further in descendants(child))]


@pytest.mark.extra
@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers through /proc")
def test_ray_survives_a_killed_worker_and_resumes(bert, bert_flags, tmp_path):
    source, output = write_rows(tmp_path / "in.tsv", 4000), tmp_path / "out.jsonl"
    with pytest.raises(KeyboardInterrupt):
        pppl.score_file(interrupted(bert), source, output)
    job = start(source, output, [*bert_flags, "--ray", "--workers", "2"])
    wait_for_progress(job, output)
    titles = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in descendants(job.pid)}
    workers = [pid for pid, title in titles.items() if title.startswith("ray::MapWorker")]
    assert len(workers) == 2
    assert not any("dashboard/dashboard.py" in title for title in titles.values())
    os.kill(workers[0], signal.SIGKILL)
    assert "came from the unfinished job" in job.communicate(timeout=300)[1]
    pppl.score_file(bert, source, tmp_path / "local.jsonl")
    assert_same(records(output), records(tmp_path / "local.jsonl"))
