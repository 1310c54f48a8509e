"""Speed against error for each way of approximating the score. Writes results/fast.png and fast.md."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np

import pppl
from pppl import Query, Scorer
from pppl.tasks.statistics import spearman
from scripts.measuring import RESULTS, arguments, machine, markdown, sentences

SAMPLE = {"en": 150, "zh": 40}
Way = Callable[[Scorer, list[str]], list[float]]


class Point(NamedTuple):
    idea: str
    passes: int | str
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


def rescoring_surprises(scorer: Scorer, texts: list[str], passes: int) -> list[float]:
    """Tokens below 1% are scored again, alone."""
    first = list(scorer.score_many(texts, passes=passes, precision="half"))
    doubtful = [[t for t in score.tokens if t.prob < 0.01 and score.length > passes] for score in first]
    queries = [Query(text, (t.start, t.end)) for text, some in zip(texts, doubtful, strict=True) for t in some]
    again = scorer.score_many(queries, precision="half")
    totals = [
        score.logprob + sum(next(again).tokens[0].logprob - t.logprob for t in some)
        for score, some in zip(first, doubtful, strict=True)
    ]
    return [math.exp(-total / score.length) for total, score in zip(totals, first, strict=True)]


def ways(language: str) -> Iterator[tuple[str, int | str, Scorer, Way]]:
    scorer = pppl.load(language)
    for passes in 8, 12, 16, None:
        yield "half", passes or "all", scorer, partial(perplexities, passes=passes, precision="half")
    for passes in 8, 12, 16:
        yield "int8", passes, scorer, partial(perplexities, passes=passes, precision="int8")
    yield "fp32", 12, scorer, partial(perplexities, passes=12)
    yield "half, surprises rescored", 8, scorer, partial(rescoring_surprises, passes=8)
    with mock.patch("pppl.planners.shared_passes.REPEAT_COST", 0):
        for passes in 8, 12:
            yield "half, repeats not kept apart", passes, scorer, partial(perplexities, passes=passes, precision="half")
    with mock.patch("pppl.engines.kernels.smoothing", lambda inputs, weight: weight.new_ones(weight.shape[1])):
        yield "int8, not smoothed", 12, pppl.load(language), partial(perplexities, passes=12, precision="int8")


def measure(language: str, texts: list[str]) -> Iterator[Point]:
    def timed(scorer: Scorer, way: Way) -> tuple[list[float], float]:
        way(scorer, texts[:1])
        start = time.perf_counter()
        return way(scorer, texts), time.perf_counter() - start

    exact, exact_time = timed(pppl.load(language), perplexities)
    for idea, passes, scorer, way in ways(language):
        found, elapsed = timed(scorer, way)
        yield Point(idea, passes, exact_time / elapsed, *errors(found, exact))


def plot(points: dict[str, list[Point]]) -> None:
    figure, panels = plt.subplots(1, 2, figsize=(11, 4.6), sharey=True, layout="constrained")
    for panel, (language, found) in zip(panels, points.items(), strict=True):
        for idea, marker in zip(dict.fromkeys(point.idea for point in found), "osD^vX", strict=True):
            own = [point for point in found if point.idea == idea]
            panel.plot([p.speed_up for p in own], [100 * p.worst for p in own], marker=marker, label=idea)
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
        [language, p.idea, p.passes, f"{p.speed_up:.1f}x", f"{p.median:.1%}", f"{p.worst:.1%}", f"{p.spearman:.4f}"]
        for language, found in points.items()
        for p in found
    ]
    table = markdown(["language", "idea", "passes", "speed", "median error", "95th percentile", "Spearman"], rows)
    method = f"{SAMPLE['en']} English and {SAMPLE['zh']} Chinese sentences of the tuning half. {machine()}."
    (RESULTS / "fast.md").write_text(f"# Speed against error\n\n{method}\n\n{table}", "utf-8")


if __name__ == "__main__":
    main()
