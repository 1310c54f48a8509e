"""How much faster `filter` is than `score --fast`, and what 100 GB of pages cost. Writes results/filter-speed.md."""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pppl
from scripts.measuring import RESULTS, arguments, machine, markdown, sentences

SENTENCES = {"en": 150, "zh": 40}
PAGES = 8


def cpu_seconds(command: Callable[[Path, Path], object], texts: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "in.json")).write_text(json.dumps([{"text": text} for text in texts]))
        start = time.process_time()
        command(source, Path(folder, "out.jsonl"))
        return time.process_time() - start


def main() -> None:
    data, scorer, by_rows, by_pages = arguments(__doc__).parse_args().data, pppl.load(fast=True, threads=1), [], []
    for language, count in SENTENCES.items():
        texts = sentences(data, language, "report", count)
        list(scorer.rate_many(texts))  # Loads the model, and compiles its kernels.
        score, quick = (cpu_seconds(partial(each, scorer), texts) for each in (pppl.score_file, pppl.filter_file))
        by_rows.append([language, count, f"{score:.1f}", f"{quick:.2f}", f"{score / quick:.1f}x"])
    pages = [json.loads(line)["text"] for line in (data / "pages.jsonl").read_bytes().splitlines()[-PAGES:]]
    size = sum(len(page.encode()) for page in pages)
    for sample in None, 512, 128:
        seconds = cpu_seconds(partial(pppl.filter_file, scorer, sample=sample), pages)
        by_pages.append([sample or "none", f"{seconds / size * 100e9 / 3600:,.0f}"])
    (RESULTS / "filter-speed.md").write_text(
        f"# The speed of `filter`\n\nIn CPU seconds, from file to file, with the model loaded. {machine()}.\n\n"
        + markdown(["language", "sentences", "`score --fast`", "`filter`", "ratio"], by_rows)
        + f"\nScaled up from {PAGES} English news pages of {size / PAGES / 1000:.1f} kB on average:\n\n"
        + markdown(["`--sample`", "core-hours for 100 GB"], by_pages)
    )


if __name__ == "__main__":
    main()
