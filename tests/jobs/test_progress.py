import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pppl.io.options import InputOptions
from pppl.io.source import Source
from pppl.jobs import progress
from pppl.jobs.output import Output
from pppl.jobs.runner import Runner
from pppl.jobs.workers import Workers
from pppl.tasks.score import scoring_job
from tests.jobs.helpers import write_rows


@dataclass
class Heard:
    shares: list = field(default_factory=list)
    forecasts: list = field(default_factory=list)

    def advance(self, share_done):
        self.shares.append(share_done)

    def warn(self, forecast):
        self.forecasts.append(forecast)
        raise KeyboardInterrupt


def run(scorer, source, output, heard):
    Runner(listener=heard).run(scoring_job(scorer, InputOptions(), False), [source], Output(output=str(output)))


def test_progress_goes_by_work_and_ends_at_one(bert, tmp_path):
    (tmp_path / "in.txt").write_text("a cat\n" * 99 + "the cat sat on a mat " * 100)
    run(bert, Source(tmp_path / "in.txt"), tmp_path / "out.json", heard := Heard())
    assert heard.shares == sorted(heard.shares) and not heard.forecasts
    assert (heard.shares[0] < 0.7, heard.shares[-1]) == (True, pytest.approx(1))


def test_a_long_job_is_announced_before_its_first_batch(bert, tmp_path, monkeypatch):
    clock = iter(range(0, 10**6, 10))  # Each timing takes ten seconds.
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    source = Source(texts=["the cat sat on a mat . " * 300])
    with pytest.raises(KeyboardInterrupt):
        run(bert, source, tmp_path / "out.json", heard := Heard())
    (forecast,) = heard.forecasts
    assert forecast.seconds > progress.LONG_SECONDS and forecast.seconds > 2 * forecast.seconds_if_fast
    assert not heard.shares


def test_the_work_of_a_large_file_is_estimated_from_its_start(ngram, tmp_path):
    job, source = scoring_job(ngram, InputOptions(), False), Source(write_rows(tmp_path / "in.tsv", 30_000))
    (survey := progress._Survey(job.task, job.read, [source])).go_on(0)
    assert len(survey.sums) < 10_000
    assert survey.total == pytest.approx(survey.work_of_first(30_000), rel=0.1)


class Elsewhere(Workers):
    are_remote = True

    def __init__(self, many):
        self.count = lambda: many


def test_the_forecast_for_a_cluster_counts_its_workers(bert, tmp_path, monkeypatch):
    clock, heard = iter(range(0, 10**6, 10)), Heard()
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    job, source = scoring_job(bert, InputOptions(), False), Source(texts=["the cat sat on a mat . " * 300] * 9)
    for many in 1, 3:
        with pytest.raises(KeyboardInterrupt):
            Runner(False, Elsewhere(many), heard).run(job, [source], Output(output=str(tmp_path / "out.json")))
    assert heard.forecasts[0].seconds == pytest.approx(3 * heard.forecasts[1].seconds)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_job_leaves_its_input_closed_though_the_survey_had_not_ended(command, ngram_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(progress._Survey, "go_on", lambda survey, seconds: next(survey._steps))
    monkeypatch.setattr(progress, "_SURVEY_SHARE_OF_TIME", 0)
    (source := tmp_path / "in.txt").write_text(f"{'the cat ' * 100}\n" * 1000)
    assert command("score", source, "--no-tokens", "-m", ngram_folder, "-o", tmp_path / "out.tsv").status == 0
    assert source not in {link.resolve() for link in Path("/proc/self/fd").iterdir()}
