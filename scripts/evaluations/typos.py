"""How well `check` corrects sentences that it was not fitted on, and how often it cries wolf. Writes results/typos.*"""

import random
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt

import pppl
from pppl.tasks.check import SURE, Checked, Checking
from pppl.tasks.statistics import wilson_interval
from pppl.text.language import Language
from scripts.evaluations import typo_sets
from scripts.evaluations.pass_cache import PassCache
from scripts.evaluations.typo_sets import ARRANGEMENT, Example, Pair
from scripts.measuring import RESULTS, arguments, markdown

_SYNTHETIC = 150
_BANDS = (0.0, 0.7, SURE, 1.0)


class Measured(NamedTuple):
    name: str
    cases: Sequence[tuple[Example, Checked]]
    rows_for_work: float

    @property
    def mended(self) -> tuple[int, int]:
        """Of marked words where only those are known, and else of whole sentences."""
        if any(case.marked for case, _ in self.cases):
            hits = [
                min(len(case.marked), sum(case.is_mended_by(f.edit) for f in got.findings)) for case, got in self.cases
            ]
            return sum(hits), sum(len(case.marked) for case, _ in self.cases)
        faulty = [got.corrected == case.right for case, got in self.cases if case.written != case.right]
        return sum(faulty), len(faulty)

    @property
    def alarms(self) -> tuple[int, int]:
        sound = [bool(got.findings) for case, got in self.cases if case.written == case.right and not case.marked]
        return sum(sound), len(sound)

    @property
    def f1(self) -> str:
        """A hit is a faulty sentence made wholly right."""
        changed = sum(bool(got.findings) for _, got in self.cases)
        return f"{2 * self.mended[0] / (changed + self.mended[1]):.3f}" if self.mended[1] and self.alarms[1] else ""


def share(count: int, total: int) -> str:
    low, high = wilson_interval(count, total)
    return f"{count / total:.1%} of {total} ({low:.0%} to {high:.0%})" if total else ""


def sets(data: Path, language: Language) -> dict[str, list[Example]]:
    def of(pairs: Sequence[Pair]) -> list[Example]:
        return [Example("", *pair) for pair in pairs]

    sound = typo_sets.sound(data, language, "report")
    if language == "zh":
        found = {
            "native Chinese": of(typo_sets.native_chinese(data, "report")),
            "learners' Chinese": of(typo_sets.learners_chinese(data, "report")),
            "Chinese Wikipedia": of([Pair(text, text) for text in sound]),
        }
    else:
        marked = typo_sets.marked_english(data, "report")
        found = {
            "English web text with marked typos": [Example("", text, text, 1, typos) for text, typos in marked.items()],
            "English web text with none marked": of([Pair(text, text) for text in sound]),
            "English web text with none marked, or known to codespell": of(
                [Pair(text, text) for text in sound if not typo_sets.listed_typos(text)]
            ),
        }
    for name, corrupt in ARRANGEMENT.items():
        texts = random.Random(name).sample(sound, len(sound))
        label = "Chinese" if language == "zh" else "English"
        found[f"{label}, synthetic: {name}"] = of(typo_sets.corrupted(texts, corrupt, _SYNTHETIC))
    return found


def measure(data: Path, cache: Path, language: Language) -> list[Measured]:
    passes, found = PassCache(cache / f"{language}.db"), []
    task = Checking((pppl.load().through(passes),))
    for name, cases in sets(data, language).items():
        texts, before = [case.written for case in cases], passes.rows
        results = list(zip(cases, task.run(texts), strict=True))
        found.append(Measured(name, results, (passes.rows - before) / sum(map(task.work, texts))))
        print(name, share(*found[-1].mended), found[-1].f1, share(*found[-1].alarms), flush=True)
    return found


def right_among(measured: Measured, low: float, high: float) -> tuple[int, int]:
    found = [
        case.is_mended_by(f.edit) for case, got in measured.cases for f in got.findings if low <= f.confidence < high
    ]
    return sum(found), len(found)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("cache", type=Path, help="folder that keeps the model's output between runs")
    given = parser.parse_args()
    measured = [*measure(given.data, given.cache, "zh"), *measure(given.data, given.cache, "en")]
    real = [each for each in measured if "synthetic" not in each.name]
    faulty = [each for each in real if each.mended[1]]
    header = ["set", "mended", "F1", "sound sentences changed", "rows computed, over the stated work"]
    rows = [[m.name, share(*m.mended), m.f1, share(*m.alarms), f"{m.rows_for_work:.2f}"] for m in measured]
    bands = [(low, high + (high == 1)) for low, high in pairwise(_BANDS)]
    labels = [f"{low} to {high}" for low, high in pairwise(_BANDS)]
    calibration = [[each.name, *(share(*right_among(each, *band)) for band in bands)] for each in faulty]
    flagged = [
        [
            each.name,
            "; ".join(
                f"{f.original} → {f.suggestions[0].text} ({f.confidence:.2f})"
                for _, got in each.cases
                for f in got.findings
            ),
        ]
        for each in real
        if not each.mended[1] and "codespell" not in each.name
    ]
    (RESULTS / "typos.md").write_text(
        "# Typos\n\nNone of these sentences was fitted on. Each is checked on its own, with the default models and "
        f"settings. Ranges are 95% intervals.\n\n{markdown(header, rows)}\n"
        "## Findings that are right, by their confidence\n\nA finding that mends an unmarked typo counts as wrong.\n\n"
        f"{markdown(['set', *labels], calibration)}\n![Confidence](typos.png)\n\n"
        f"## What was flagged in text with no marked typo\n\n{markdown(['set', 'findings'], flagged)}",
        "utf-8",
    )
    figure, panel = plt.subplots(figsize=(6, 3.5), layout="constrained")
    for each in faulty:
        counts = [right_among(each, *band) for band in bands]
        panel.plot(labels, [right / total if total else float("nan") for right, total in counts], "o-", label=each.name)
    panel.set(xlabel="confidence", ylabel="share of findings that are right", ylim=(0, 1.03))
    panel.legend(loc="lower right")
    figure.savefig(RESULTS / "typos.png", dpi=110)


if __name__ == "__main__":
    main()
