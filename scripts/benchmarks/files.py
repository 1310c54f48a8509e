"""File jobs: overhead over the engine, reading and writing alone, kills, and Ray."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pppl
from pppl import Query, Score, TokenScore
from scripts.measuring import PPPL, arguments, interleaved, machine, markdown, run_measured, sentences


class Trivial(pppl.Scorer):
    """Gives every text the same fifteen tokens, at no cost."""

    def score_many(self, texts: Iterable[str | Query], **options: Any) -> Iterator[Score]:
        tokens = [TokenScore("token", -1.2345678 * index, index, index + 1) for index in range(15)]
        return (Score(str(text), tokens, None, 0.0, "trivial", "trivial") for text in texts)


def write_table(path: Path, texts: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.write("id\ttext\n")
        file.writelines(f"{number}\t{text}\n" for number, text in enumerate(texts))
    return path


def overhead(data: Path, folder: Path) -> None:
    texts, scorer = sentences(data, "en", "report", 40), pppl.load("en")
    source, plans = write_table(folder / "in.tsv", texts), [scorer.plan(Query(text)) for text in texts]
    passes = [one for plan in plans for one in plan.passes]
    contenders = {
        "engine": lambda: plans[0].engine.run(passes),
        "job": lambda: pppl.score_file(scorer, source, folder / "out.json"),
    }
    times = interleaved(contenders, rounds=5)
    print(f"File to file: {times['engine'] / times['job']:.1%} of the bare engine's throughput")


def plumbing(data: Path, folder: Path) -> None:
    job = (
        "import pppl, sys, scripts.benchmarks.files as f; pppl.score_file(f.Trivial(pppl.load().model), *sys.argv[1:])"
    )
    results = []
    for rows, format in [
        (100_000, "tsv"),
        (100_000, "json"),
        (100_000, "html"),
        (100_000, "jsonl"),
        (1_000_000, "jsonl"),
    ]:
        source = write_table(folder / "in.tsv", islice(cycle(sentences(data, "en")), rows))
        output = folder / f"out.{format}"
        elapsed, peak = run_measured([sys.executable, "-c", job, source, output])
        results.append(
            [f"{rows:,}", format, f"{rows / elapsed:,.0f}", f"{peak * 1000:.0f}", f"{output.stat().st_size / 1e6:.1f}"]
        )
        output.unlink()
    print(markdown(["rows", "format", "rows/s", "peak MB", "output MB"], results))


def journal_rows(output: Path) -> int:
    journal = Path(f"{output}.unfinished/records.jsonl")
    return journal.read_bytes().count(b"\n") if journal.exists() else 0


def kills(data: Path, folder: Path) -> None:
    source, chance = write_table(folder / "in.tsv", sentences(data, "en", "report", 260)), random.Random(0)
    broken, unbroken, killed = folder / "broken.json", folder / "unbroken.json", 0
    subprocess.run([*PPPL, "score", source, "-o", unbroken], capture_output=True, check=True)
    while not broken.exists():
        try:
            wait = chance.uniform(1.5, 5.5) if killed < 20 else None
            subprocess.run([*PPPL, "score", source, "-o", broken], capture_output=True, timeout=wait, check=True)
        except subprocess.TimeoutExpired:
            killed += 1
            saved = journal_rows(broken)
    pairs = list(zip(*(json.loads(path.read_bytes()) for path in (broken, unbroken)), strict=True))
    gap = max(abs(one["logprob"] - other["logprob"]) for one, other in pairs)
    same = broken.read_bytes() == unbroken.read_bytes()
    print(f"{killed} kills, {saved} of {len(pairs)} rows saved by the last; same bytes: {same}; largest gap {gap:.1e}")


def ray(data: Path, folder: Path) -> None:
    texts, scorer = sentences(data, "en", "report", 220), pppl.load("en")
    work = [scorer.plan(Query(text)).rows for text in texts]
    source, rates = write_table(folder / "in.tsv", texts), {}
    for name, flags in {"local": ["--threads", "2"], "Ray": ["--ray", "--workers", "2", "--threads", "1"]}.items():
        with subprocess.Popen(
            [*PPPL, "score", source, *flags], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as job:
            arrivals = [time.perf_counter() for _ in job.stdout or ()]
        # Start-up is over by the first record that follows a pause, a tenth of the way in.
        first = next(i for i in range(len(texts) // 10, len(texts)) if arrivals[i + 1] - arrivals[i] > 0.1)
        rates[name] = sum(work[first + 1 :]) / (arrivals[-1] - arrivals[first])
    print(f"Ray: {rates['Ray']:.0f} rows of work a second, {rates['Ray'] / rates['local']:.0%} of local")


def main() -> None:
    parts = {part.__name__: part for part in (overhead, plumbing, kills, ray)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    print(machine())
    for name in given.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](given.data, Path(folder))


if __name__ == "__main__":
    main()
