"""Reranking a recogniser's hypotheses, with weights fitted on other utterances. Writes results/rank.md and .png."""

import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

import pppl
from pppl.jobs.groups import read_groups
from pppl.tables.source import Source
from pppl.tasks.rank import ErrorRates, Group, Ranked
from scripts.evaluations.models import baseline
from scripts.measuring import RESULTS, arguments, markdown


def groups(data: Path, part: str) -> list[Group]:
    with read_groups("utf-8", Source(data / f"nbest.{part}.jsonl")) as opened:
        return [entry.item for entry in opened.entries if entry.item]


def error_rates(ranked: list[Ranked], weights: pppl.Weights) -> dict[str, float]:
    rates = ErrorRates()
    for each in ranked:
        rates.add(each.by(weights))
    return rates.to_dict()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--fast", action="store_true", help="for BERT")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runs: dict[str, tuple[pppl.Scorer, dict[str, Any]]] = {
            "trigram": (baseline(given.data, "en", Path(folder)), {}),
            "bert-base-uncased" + " --fast" * given.fast: (pppl.load("en"), {"fast": given.fast}),
        }
    rows, bars = [], {}
    for name, (scorer, options) in runs.items():
        weights = pppl.fit_weights(pppl.rank(scorer, groups(given.data, "tune"), **options))
        ranked = list(pppl.rank(scorer, groups(given.data, "eval"), **options))
        before, after, best = error_rates(ranked, weights).values()
        unfitted = error_rates(ranked, pppl.Weights())["wer_after"]
        fitted = f"{weights.prior:.3f}, {weights.logprob:.3f}, {weights.length:.3f}"
        rows.append([name, fitted, f"{after:.2%}", f"{1 - after / before:.1%}", f"{unfitted:.2%}"])
        bars[name] = 100 * after
        print(rows[-1], flush=True)
    bars = {"the recogniser's own choice": 100 * before, **bars, "best possible": 100 * best}
    figure, panel = plt.subplots(figsize=(7, 2.8), layout="constrained")
    panel.bar_label(
        panel.barh(list(bars), list(bars.values()), color=["grey", *["tab:blue"] * len(runs), "grey"]),
        fmt="%.2f",
        padding=3,
    )
    panel.set(xlabel="word error rate (%)", xmargin=0.12)
    panel.invert_yaxis()
    figure.savefig(RESULTS / "rank.png", dpi=110)
    table = markdown(
        ["model", "weights: prior, logprob, length", "word error rate", "relative cut", "with default weights"], rows
    )
    note = f"Fitted on nbest.tune.jsonl and measured on nbest.eval.jsonl: {before:.2%} before, {best:.2%} at best."
    (RESULTS / "rank.md").write_text(f"# Reranking\n\n{note}\n\n{table}\n![Word error rates](rank.png)\n", "utf-8")


if __name__ == "__main__":
    main()
