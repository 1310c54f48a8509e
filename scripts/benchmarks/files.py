"""File jobs: overhead over the engine, each format's speed, memory, kills, and Ray."""

import hashlib
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import pppl
from pppl import Query, Score, TokenScore
from pppl.io.files import writing
from pppl.io.formats import named_format, writer_of
from pppl.io.table import OutputTable, in_batches
from pppl.score import Detail
from scripts.measuring import PPPL, arguments, interleaved, machine, markdown, run_measured, seconds, sentences

KILLS = 20


class Trivial(pppl.Scorer):
    """Gives every text the same fifteen tokens at no cost, and takes texts in batches as a model does."""

    def score_many(self, texts: Iterable[str | Query], **options: Any) -> Iterator[Score]:
        tokens = [TokenScore("token", -1.2345678 * index, index, index + 1) for index in range(15)]
        for batch in in_batches(texts, 500):
            yield from (Score.of(str(text), Detail(tokens), model="trivial", signature="trivial") for text in batch)


def write_table(path: Path, texts: Iterable[str]) -> Path:
    with writing(path) as stream:
        writer_of(named_format(path) or "tsv")(OutputTable.of({"id": int, "text": str}, enumerate(texts)), stream)
    return path


def ngram(data: Path, folder: Path, order: int) -> Path:
    if not (model := folder / f"ngram{order}").exists():
        words = [*PPPL, "train", "ngram", str(data / "corpus.en.txt"), "--order", str(order), "-o", str(model)]
        subprocess.run(words, capture_output=True, check=True)
    return model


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


def formats(data: Path, folder: Path) -> None:
    """Each file is read, and a file of its own format is written, with no model."""
    scorer, count, results = Trivial(pppl.load(ngram(data, folder, 2)).model), 50_000, []
    for name in "tsv", "csv", "jsonl", "jsonl.gz", "jsonl.zst", "json", "parquet":
        source = write_table(folder / f"in.{name}", islice(cycle(sentences(data, "en")), count))
        jobs: list[Callable[[], object]] = [
            partial(pppl.score_file, scorer, source, folder / f"out.{name}", tokens=each) for each in (False, True)
        ]
        jobs.append(partial(pppl.filter_file, scorer, source, folder / f"out.{name}", best=50))
        results.append([name, *(f"{count / seconds(job):,.0f}" for job in jobs)])
    print(markdown(["rows/s", "`score --no-tokens`", "`score`", "`filter --best 50`"], results))


def commands(data: Path, folder: Path, texts: list[str], count: int) -> dict[str, list[Any]]:
    """Each command, on so many rows. Its last word is its output."""
    table, shards = write_table(folder / "in.tsv", islice(cycle(texts), count)), folder / "shards"
    for number in range(4):
        write_table(shards / f"{number}.parquet", islice(cycle(texts), number * count // 4, (number + 1) * count // 4))
    with (folder / "groups.jsonl").open("w") as file:
        for good, bad in islice(cycle(zip(texts, reversed(texts), strict=True)), count):
            print(json.dumps({"good": good, "bad": bad, "candidates": [good, bad], "reference": good}), file=file)
    model, other = (["-m", ngram(data, folder, order)] for order in (3, 2))
    return {
        "score": ["score", table, *model, "-o", folder / "scores.jsonl"],
        "score, Parquet shards": ["score", shards, *model, "-o", f"{folder}/scores/"],
        "filter": ["filter", table, *model, "--best", "50", "-o", folder / "kept.tsv"],
        "filter, Parquet shards": ["filter", shards, *model, "--best", "50", "-o", f"{folder}/kept/"],
        "compare": ["compare", table, *model, *other, "-o", folder / "compared.tsv"],
        "words": ["words", table, *model, "-o", folder / "words.csv"],
        "rank": ["rank", folder / "groups.jsonl", *model, "-o", folder / "ranked.json"],
        "pairs": ["pairs", folder / "groups.jsonl", *model, "-o", folder / "pairs.json"],
    }


def taken(output: Path) -> str:
    """Deletes an output, and returns its digest."""
    digest = hashlib.sha256()
    for path in sorted(output.glob("*.parquet")) if output.is_dir() else [output]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    shutil.rmtree(output) if output.is_dir() else output.unlink()
    return digest.hexdigest()


def short_texts(data: Path) -> list[str]:
    return [text for text in sentences(data, "en") if 2 < len(text.split()) < 6][:200]


def check_memory(data: Path, folder: Path) -> None:
    """`check` reads even a repeated text again, so it gets fewer rows, and a model that has learnt them by heart."""
    texts, model = short_texts(data), folder / "model"
    subprocess.run([*PPPL, "train", "ngram", write_table(folder / "in.tsv", texts), "-o", model], check=True)
    for count in 5_000, 50_000:
        table = write_table(folder / "in.tsv", islice(cycle(texts), count))
        _, peak = run_measured([*PPPL, "check", table, "-m", model, "-o", folder / "checked.jsonl"])
        print(f"check, {count:,} rows: {peak * 1000:.0f} MB", flush=True)


def memory(data: Path, folder: Path) -> None:
    """A repeated text is scored once, so the models have little to do."""
    texts = short_texts(data)
    peaks: dict[str, list[str]] = {}
    for count in 100_000, 1_000_000:
        for name, words in commands(data, folder, texts, count).items():
            peaks.setdefault(name, []).append(f"{run_measured([*PPPL, *words])[1] * 1000:.0f}")
            taken(Path(words[-1]))
            print(name, count, peaks[name][-1], file=sys.stderr)
    print(markdown(["peak MB", "100,000 rows", "1,000,000 rows"], [[name, *each] for name, each in peaks.items()]))


def killed_runs(words: list[Any]) -> str:
    """Kills a command at random moments, and counts the jobs that end with the bytes of an unbroken one."""
    run, chance = (
        partial(subprocess.run, [*PPPL, *words, "--threads", "1"], capture_output=True, text=True),
        random.Random(0),
    )
    duration, unbroken = seconds(run), taken(output := Path(words[-1]))
    killed, resumed, ends = 0, 0, list[bool]()
    while True:
        try:
            ran = run(timeout=chance.uniform(0.3, 0.9) * duration if killed < KILLS else None)
        except subprocess.TimeoutExpired:
            killed += 1
            continue
        ends.append(taken(output) == unbroken)
        resumed += " came from " in ran.stderr
        if killed >= KILLS:
            return f"{sum(ends)} of {len(ends)}, of which {resumed} had resumed"


def kills(data: Path, folder: Path) -> None:
    texts = (data / "corpus.en.txt").read_text("utf-8").splitlines()
    few = write_table(folder / "few.tsv", [text for text in sentences(data, "en") if len(text) < 16][:80])
    listed = {"check": ["check", few, "-m", "en", "-o", folder / "checked.jsonl"]} | commands(data, folder, texts, 4000)
    listed["words"][1] = write_table(folder / "some.tsv", texts[:150])  # An n-gram model's entropies are slow.
    for name, words in listed.items():
        print(f"{KILLS} kills of {name}. Jobs that ended with an unbroken run's bytes:", killed_runs(words), flush=True)


def ray(data: Path, folder: Path) -> None:
    texts, scorer = sentences(data, "en", "report", 120), pppl.load("en")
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
    parts = {part.__name__: part for part in (overhead, formats, memory, check_memory, kills, ray)}
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    print(machine())
    for name in given.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](given.data, Path(folder))


if __name__ == "__main__":
    main()
