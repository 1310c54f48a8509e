"""Ray runs only in other processes, since it reads its settings when it is imported."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import pppl
from pppl.jobs.cluster import local_environment
from tests.jobs.helpers import interrupted, outputs, start, wait_until, write_rows

pytestmark = [pytest.mark.extra, pytest.mark.skipif(sys.platform != "linux", reason="finds workers through /proc")]


def test_a_local_ray_never_asks_the_clouds_where_it_runs(monkeypatch):
    from ray._common.usage import usage_lib
    from ray.dashboard.modules.usage_stats import usage_stats_head

    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: pytest.fail("It would ask."))
    with local_environment() as variables:
        monkeypatch.setenv("HOME", variables["HOME"])
        found = usage_lib.get_cluster_config_to_report(str(Path("~/ray_bootstrap_config.yaml").expanduser()))
    assert found.cloud_provider == "local"
    assert '"~/ray_bootstrap_config.yaml"' in Path(usage_stats_head.__file__).read_text()


def descendants(pid):
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield child
                yield from descendants(child)


def busy_workers(pid):
    found = []
    for each in descendants(pid):
        with suppress(OSError):
            found += [each] * Path(f"/proc/{each}/cmdline").read_text().startswith("ray::_call")
    return found


def size(path):
    with suppress(OSError):
        return path.stat().st_size


def test_one_file_resumes_on_a_local_ray_and_survives_a_killed_worker(ngram, ngram_folder, tmp_path):
    source, output = write_rows(tmp_path / "in.tsv", 20_000), tmp_path / "out.tsv"
    with pytest.raises(KeyboardInterrupt):
        pppl.score_file(interrupted(ngram), source, output)
    before = size(journal := tmp_path / "out.tsv.unfinished/records.jsonl")
    job = start("score", source, "-o", output, "-m", ngram_folder, "--ray", "--workers", 2)
    os.kill(wait_until(lambda: size(journal) > before and busy_workers(job.pid), job)[0], signal.SIGKILL)
    assert "came from the unfinished job" in job.communicate(timeout=300)[1]
    pppl.score_file(ngram, source, tmp_path / "local.tsv")
    assert output.read_bytes() == (tmp_path / "local.tsv").read_bytes()


@contextmanager
def node(*address):
    words = [sys.executable, "-m", "tests.jobs.ray_node", *address]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process, process.stdout.readline().strip()


def test_shards_use_a_node_that_joins_and_survive_its_death(ngram, ngram_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    for number in range(8):
        write_rows(tmp_path / f"in/{number}.tsv", 3000, seed=number)
    on_loopback = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with node() as (head, address):
        words = ["in", "-o", "out/", "--best", 30, "-m", ngram_folder, "--ray", address]
        job = start("filter", *words, cwd=tmp_path, env=on_loopback)
        # With the head's only worker held still, the job can go on only on the node that joins.
        os.kill(
            held := wait_until(lambda: any(tmp_path.rglob("records.jsonl")) and busy_workers(head.pid), job)[0],
            signal.SIGSTOP,
        )
        try:
            with node(address) as (second, _):
                wait_until(lambda: len([*tmp_path.rglob("*.receipt")]) >= 2 and busy_workers(second.pid), job)
                for pid in [second.pid, *descendants(second.pid)]:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        finally:
            os.kill(held, signal.SIGCONT)
        assert "Kept" in job.communicate(timeout=300)[1]
    pppl.filter_file(ngram, tmp_path / "in", f"{tmp_path}/local/", best=30)
    assert len(outputs(tmp_path / "out")) == 8
    assert outputs(tmp_path / "out") == outputs(tmp_path / "local")
