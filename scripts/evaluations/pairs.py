"""Accuracy on BLiMP and SLING, exact and fast, beside a trigram. Writes results/pairs.md and .png."""

import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

import pppl
from pppl.batch.rows import InputOptions
from pppl.batch.task_files import read_pairs
from pppl.tasks.pairs import Pair
from scripts.evaluations.models import baseline
from scripts.measuring import RESULTS, arguments, markdown

CASED = "google-bert/bert-base-cased"
RUNS: dict[str, list[tuple[str, dict[str, Any], str]]] = {
    "blimp": [
        (CASED, {}, "84.2%"),
        (CASED, {"masking": "word", "precision": "half"}, "84.7%"),
        (CASED, {"fast": True}, ""),
        ("trigram", {}, ""),
    ],
    "sling": [("zh", {}, "88.1% (a plain exact scorer)"), ("zh", {"fast": True}, ""), ("trigram", {}, "")],
}


def listed_pairs(data: Path, name: str) -> list[Pair]:
    return [pair for pair in read_pairs(data / f"{name}.jsonl", InputOptions(), None) if isinstance(pair, Pair)]


def main() -> None:
    data, rows = arguments(__doc__).parse_args().data, []
    figure, panels = plt.subplots(1, 2, figsize=(12, 5.5), layout="constrained")
    for panel, (name, runs) in zip(panels, RUNS.items(), strict=True):
        for (model, options, published), marker in zip(runs, "o+xs", strict=False):
            with tempfile.TemporaryDirectory() as folder:
                language = "en" if name == "blimp" else "zh"
                scorer = baseline(data, language, Path(folder)) if model == "trigram" else pppl.load(model)
            found = pppl.pairs(scorer, listed_pairs(data, name), **options).to_dict()
            label = " ".join(
                [model.split("/")[-1], *(f"--{key} {value}".removesuffix(" True") for key, value in options.items())]
            )
            interval = "{:.1%} to {:.1%}".format(*found["interval"])
            rows.append([name, found["pairs"], label, f"{found['accuracy']:.1%}", interval, published])
            print(rows[-1], flush=True)
            panel.plot(
                [100 * group["accuracy"] for group in found["groups"].values()],
                list(found["groups"]),
                marker,
                label=label,
            )
        panel.set(title=name.upper(), xlabel="accuracy (%)", xlim=(0, 102))
        panel.grid(axis="y", alpha=0.3)
        panel.legend(loc="upper center", bbox_to_anchor=(0.4, -0.12), ncols=2, fontsize=8)
    figure.savefig(RESULTS / "pairs.png", dpi=100)
    table = markdown(["set", "pairs", "model", "accuracy", "95% interval", "to compare with"], rows)
    note = "Summed log-probability; ties are wrong. Kauf and Ivanova (2023) give the figures for all of BLiMP."
    (RESULTS / "pairs.md").write_text(f"# Minimal pairs\n\n{note}\n\n{table}\n![By group](pairs.png)\n", "utf-8")


if __name__ == "__main__":
    main()
