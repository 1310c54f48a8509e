import sys
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from pppl.io.options import InputOptions
from pppl.io.source import Source
from pppl.jobs import progress
from pppl.jobs.output import Output
from pppl.jobs.runner import JobRunner
from pppl.jobs.workers import Workers
from pppl.tasks.score.job import FileScoring
from tests.jobs.helpers import write_rows


@dataclass
class Heard:
    shares: list = field(default_factory=list)
    forecasts: list = field(default_factory=list)

    def advance(self, share_done):
        self.shares.append(share_done)

    def warn(self, forecast):
        self.forecasts.append(forecast)

    def resumed(self, rows, shards):
        pass


def run(scorer, source, output, heard):
    JobRunner(listener=heard).run(FileScoring(InputOptions(), False).job(scorer), [source], Output(output=str(output)))


def test_progress_goes_by_work_and_ends_at_one(bert, tmp_path):
    (tmp_path / "in.txt").write_text("a cat\n" * 99 + "the cat sat on a mat " * 100)
    run(bert, Source(tmp_path / "in.txt"), tmp_path / "out.json", heard := Heard())
    assert heard.shares == sorted(heard.shares) and not heard.forecasts
    assert (heard.shares[0] < 0.7, heard.shares[-1]) == (True, pytest.approx(1))


@pytest.fixture
def slow_clock(monkeypatch):
    """Each report comes ten seconds after the last."""
    clock = iter(range(0, 10**9, 10))
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))


def test_a_long_job_is_announced_once_its_speed_is_known(bert, tmp_path, slow_clock):
    source = Source(texts=[f"{number} " + "the cat sat on a mat . " * 40 for number in range(100)])
    heard = Heard()
    heard.warn = lambda forecast: heard.forecasts.append(forecast) or sys.exit()
    with pytest.raises(SystemExit):
        run(bert, source, tmp_path / "out.json", heard)
    (forecast,), (first, second) = heard.forecasts, heard.shares
    assert forecast.seconds == pytest.approx(10 * (1 - second) / (second - first))
    assert forecast.seconds > progress.LONG_SECONDS and forecast.seconds > 2 * forecast.seconds_if_fast


def test_a_large_file_is_read_once_and_followed_by_its_bytes(ngram, tmp_path, monkeypatch):
    opened, open_source = [], Source.open
    monkeypatch.setattr(Source, "open", lambda *arguments: opened.append(1) or open_source(*arguments))
    run(ngram, Source(write_rows(tmp_path / "in.tsv", 12_000)), tmp_path / "out.json", heard := Heard())
    steady = [place / len(heard.shares) for place in range(1, len(heard.shares) + 1)]
    assert (opened, heard.shares) == ([1], pytest.approx(steady, abs=0.1))


def test_a_resumed_job_starts_where_it_stopped(ngram, tmp_path):
    source, heard = Source(write_rows(tmp_path / "in.tsv", 12_000)), Heard()
    heard.advance = lambda share: share > 0.5 and sys.exit()
    with pytest.raises(SystemExit):
        run(ngram, source, tmp_path / "out.json", heard)
    run(ngram, source, tmp_path / "out.json", heard := Heard())
    assert (heard.shares[0], heard.shares[-1]) == (pytest.approx(0.5, abs=0.1), pytest.approx(1))


class Elsewhere(Workers):
    are_remote = True


@pytest.mark.parametrize("workers", [Workers(), Elsewhere()])
def test_shards_count_by_their_size(ngram, tmp_path, workers):
    sources = [Source(write_rows(tmp_path / f"{rows}.tsv", rows)) for rows in (100, 300)]
    job, heard = FileScoring(InputOptions(), False).job(ngram), Heard()
    JobRunner(False, workers, heard).run(job, sources, Output(output=f"{tmp_path}/out/"))
    assert heard.shares == sorted(heard.shares) and heard.shares[-1] == pytest.approx(1)
    assert pytest.approx(0.25, abs=0.03) in heard.shares
