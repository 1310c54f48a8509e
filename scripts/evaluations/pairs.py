"""Accuracy on BLiMP and SLING, exact and fast, beside a trigram. Writes results/pairs.md and .png."""

import json
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from scripts.evaluations.models import baseline
from scripts.measuring import PPPL, RESULTS, arguments, markdown, run_measured

CASED = "google-bert/bert-base-cased"
RUNS = {
    "blimp": [
        (CASED, "84.2%"),
        (f"{CASED} --masking word --precision half", "84.7%"),
        (f"{CASED} --fast --precision half", ""),
        ("trigram", ""),
    ],
    "sling": [("zh", "88.1% (a plain exact scorer)"), ("zh --fast --precision half", ""), ("trigram", "")],
}


def run_pairs(file: Path, model: list[str]) -> tuple[dict[str, Any], float]:
    """What `pppl pairs` reports, and its peak gigabytes."""
    with tempfile.TemporaryDirectory() as folder:
        _, peak = run_measured([*PPPL, "pairs", file, "-o", report := Path(folder, "pairs.json"), "-m", *model])
        return json.loads(report.read_bytes()), peak


def main() -> None:
    data, rows = arguments(__doc__).parse_args().data, []
    figure, panels = plt.subplots(1, 2, figsize=(12, 5.5), layout="constrained")
    for panel, (name, runs), language in zip(panels, RUNS.items(), ("en", "zh"), strict=True):
        for (model, published), marker in zip(runs, "+oxs"[-len(runs) :], strict=True):
            with tempfile.TemporaryDirectory() as folder:
                flags = [baseline(data, language, Path(folder)).name] if model == "trigram" else model.split()
                found, peak = run_pairs(data / f"{name}.jsonl", flags)
            label, interval = model.split("/")[-1], "{:.1%} to {:.1%}".format(*found["interval"])
            rows.append(
                [name, found["pairs"], f"`{label}`", f"{found['accuracy']:.1%}", interval, published, f"{peak:.2f}"]
            )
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
    table = markdown(["set", "pairs", "model", "accuracy", "95% interval", "to compare with", "peak GB"], rows)
    note = "Summed log-probability; ties are wrong. Kauf and Ivanova (2023) give the figures for all of BLiMP."
    (RESULTS / "pairs.md").write_text(f"# Minimal pairs\n\n{note}\n\n{table}\n![By group](pairs.png)\n", "utf-8")


if __name__ == "__main__":
    main()
