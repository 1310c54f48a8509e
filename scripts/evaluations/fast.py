"""Speed against error for each precision and number of passes. Writes results/fast.png and fast.md."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

import pppl
from pppl import Scorer
from pppl.tasks.statistics import spearman
from scripts.measuring import RESULTS, arguments, machine, markdown, sentences

SAMPLE = {"en": 100, "zh": 20}


class Point(NamedTuple):
    precision: str
    passes: int
    speed_up: float
    median: float
    worst: float
    """The 95th percentile."""
    spearman: float


def perplexities(scorer: Scorer, texts: list[str], **options: Any) -> list[float]:
    return [score.ppl or math.inf for score in scorer.score_many(texts, **options)]


def errors(found: Sequence[float], exact: Sequence[float]) -> tuple[float, float, float]:
    median, worst = np.percentile(abs(np.divide(found, exact) - 1), [50, 95])
    return median, worst, spearman(found, exact) or 0


def measure(language: str, texts: list[str]) -> Iterator[Point]:
    def timed(scorer: Scorer) -> tuple[list[float], float]:
        scorer.score(texts[0], passes=1)
        start = time.process_time()
        return perplexities(scorer, texts), time.process_time() - start

    exact, exact_time = timed(scorer := pppl.load(language))
    for precision in "half", "int8":
        for passes in 8, 12, 16:
            found, elapsed = timed(scorer.using(precision=precision, passes=passes))
            yield Point(precision, passes, exact_time / elapsed, *errors(found, exact))


def plot(points: dict[str, list[Point]]) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(11, 4.6), sharey=True, layout="constrained")
    for panel, (language, found) in zip(panels, points.items(), strict=True):
        for precision, marker in zip(dict.fromkeys(point.precision for point in found), "os", strict=True):
            own = [point for point in found if point.precision == precision]
            panel.plot([p.speed_up for p in own], [100 * p.worst for p in own], marker=marker, label=precision)
            for point in own:
                panel.annotate(
                    str(point.passes), (point.speed_up, 100 * point.worst), (5, -9), textcoords="offset points", size=8
                )
        panel.axhline(15, color="grey", linestyle=":")
        panel.set(title={"en": "English", "zh": "Chinese"}[language], xlabel="speed, against exact pppl", ylim=0)
    panels[0].set(
        ylabel="error of perplexity, 95th percentile (%)",
        ylim=(0, 105 * max(p.worst for f in points.values() for p in f)),
    )
    panels[1].legend(title="labels are passes; dotted is the limit", fontsize=8, title_fontsize=8)
    figure.savefig(RESULTS / "fast.png", dpi=110)


def main() -> None:
    data = arguments(__doc__).parse_args().data
    points = {language: list(measure(language, sentences(data, language, "tune", n))) for language, n in SAMPLE.items()}
    plot(points)
    rows = [
        [
            language,
            p.precision,
            p.passes,
            f"{p.speed_up:.1f}x",
            f"{p.median:.1%}",
            f"{p.worst:.1%}",
            f"{p.spearman:.4f}",
        ]
        for language, found in points.items()
        for p in found
    ]
    table = markdown(["language", "precision", "passes", "speed", "median error", "95th percentile", "Spearman"], rows)
    method = f"{SAMPLE['en']} English and {SAMPLE['zh']} Chinese tuning sentences, by CPU time. {machine()}."
    (RESULTS / "fast.md").write_text(f"# Speed against error\n\n{method}\n\n{table}", "utf-8")


if __name__ == "__main__":
    main()
