"""`--fast`'s error on sentences that it was not tuned on, and its cost on long texts."""

import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import pppl
from pppl.engines import hardware
from scripts.benchmarks.peers import GPT2, SMOL
from scripts.evaluations.fast import errors, perplexities
from scripts.measuring import PPPL, arguments, machine, run_measured, seconds, sentences

COMPARED = {"en": ("en", 300), "zh": ("zh", 80), GPT2: ("en", 300), SMOL: ("en", 200)}


def error(data: Path, model: str) -> None:
    language, count = COMPARED[model]
    texts = sentences(data, language, "report", count)
    exact = perplexities(pppl.load(model), texts)

    def report(scorer: pppl.Scorer) -> None:
        median, worst, correlation = errors(perplexities(scorer, texts), exact)
        print(f"{scorer.signature}: {median:.1%}, {worst:.1%}, Spearman {correlation:.4f}", flush=True)

    report(scorer := pppl.load(model, fast=True))
    if scorer.options.precision != "int8":
        report(pppl.load(model, fast=True, precision="int8"))
    elif hardware.int8_weight_bits() == 8:
        with mock.patch.object(hardware, "int8_weight_bits", return_value=7):  # As a CPU with only AVX2 has them.
            report(pppl.load(model, fast=True))


def long_texts(data: Path, folder: Path) -> None:
    scorer, whole = pppl.load("en", fast=True), " ".join(sentences(data, "en", "report", 500))
    tokens = scorer.score(whole, passes=1).tokens
    texts = {count: whole[: tokens[count - 1].end] for count in (500, 5000)}
    times = {count: seconds(partial(scorer.score, text)) for count, text in texts.items()}
    for count in texts:
        (folder / "long.txt").write_text(texts[count], "utf-8")
        peak = run_measured([*PPPL, "score", folder / "long.txt", "--fast"])[1]
        print(f"{count} tokens: {times[count]:.1f} s, {times[count] / times[500]:.1f}x that of 500; peak {peak:.2f} GB")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=[*COMPARED, "long"])
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        for model in COMPARED:
            if model in given.only:
                error(given.data, model)
        if "long" in given.only:
            long_texts(given.data, Path(folder))


if __name__ == "__main__":
    main()
