"""Derives the weights in pppl/tasks/typos from the tuning data alone, and prints them.

The weights in use have 0.75 added to `any slip` in Chinese, and 0.5 in English.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import pppl
from pppl.tasks.check import Stretch, rules_for
from pppl.tasks.statistics import fit_logistic
from pppl.tasks.typos import weighing
from pppl.tasks.typos.slips import Slip
from pppl.tasks.typos.weighing import Correction
from pppl.text.final_stop import with_full_stop
from scripts.evaluations.typos import TUNING_LINES, learner_pairs, slipped
from scripts.measuring import arguments, sentences

# Lenient, so that the corrections gathered hold all that any sensible weights would confirm.
_GATHERING = {
    "zh": {
        "gain": 1,
        "any slip": -3,
        "near initial": -1,
        "other initial": -3,
        "near final": -2,
        "other final": -3,
        "rare reading": -2,
        "similar shape": 3,
    },
    "en": {"gain": 1, "one edit": -3, "two edits": -7, "same sound": 2, "apostrophe": -3},
}


def tuning_sets(data: Path, language: str) -> dict[str, list[tuple[str, str]]]:
    ordinary = sentences(data, language, "tune")
    faulty = learner_pairs(data)[:TUNING_LINES] if language == "zh" else slipped(ordinary[500:], seed=1)
    return {"faulty": faulty, "ordinary": [(text, text) for text in ordinary[: 200 if language == "zh" else 500]]}


def gather(language: str, pairs: list[tuple[str, str]]) -> list[dict[str, Any]]:
    scorer, rules, gathered = pppl.load(language), rules_for("好" if language == "zh" else "a"), []
    for first in range(0, len(pairs), 8):
        some = [(with_full_stop(written), with_full_stop(right)) for written, right in pairs[first : first + 8]]
        with mock.patch.object(rules, "weights", _GATHERING[language]), mock.patch.object(weighing, "_HOPE", 2):
            weighed = weighing.weigh(scorer.using(precision="half"), rules, [written for written, _ in some])
        for (written, right), corrections in zip(some, weighed, strict=True):
            found = []
            for (span, replacement, _, traits), measures, _ in corrections:
                after = written[: span[0]] + replacement + written[span[1] :]
                mends = after == right or (language == "zh" and right[slice(*span)] == replacement)
                found.append(
                    {"span": span, "to": replacement, "mends": mends, "terms": {**measures, **Counter(traits)}}
                )
            gathered.append({"written": written, "right": right, "corrections": found})
    return gathered


def fit(texts: list[dict[str, Any]]) -> dict[str, float]:
    corrections = [correction for text in texts for correction in text["corrections"]]
    names = ["any slip", *dict.fromkeys(name for correction in corrections for name in correction["terms"])]
    rows = [
        [(c["terms"] | {"any slip": 1}).get(name, 0) * (1 if c["mends"] else -1) for name in names] for c in corrections
    ]
    return dict(zip(names, fit_logistic(np.array(rows, float), np.ones(len(rows)), 1.0).tolist(), strict=True))


def outcome(text: dict[str, Any], weights: dict[str, float], shift: float) -> str:
    """After one round."""
    stretch, corrections = Stretch(0, text["written"]), []
    for found in text["corrections"]:
        evidence = weights["any slip"] + shift + sum(weights.get(n, 0) * value for n, value in found["terms"].items())
        corrections.append(Correction(Slip(tuple(found["span"]), found["to"], None, ()), found["terms"], evidence))
    stretch.accept(corrections)
    return stretch.current


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("cache", type=Path, help="folder that keeps what was gathered between runs")
    given = parser.parse_args()
    for language in "zh", "en":
        if not (cache := given.cache / f"{language}.json").exists():
            gathered = {name: gather(language, pairs) for name, pairs in tuning_sets(given.data, language).items()}
            cache.write_text(json.dumps(gathered))
        faulty, ordinary = json.loads(cache.read_text()).values()
        weights = fit(faulty + ordinary)
        print(language, {name: round(weight, 2) for name, weight in weights.items()})
        for shift in -0.5, 0, 0.5, 0.75, 1:
            results = [(text["written"], outcome(text, weights, shift), text["right"]) for text in faulty]
            hits = sum(written != found == right for written, found, right in results)
            f1 = 2 * hits / sum((written != found) + (written != right) for written, found, right in results)
            alarms = sum(outcome(text, weights, shift) != text["written"] for text in ordinary) / len(ordinary)
            print(f"  'any slip' {shift:+}: F1 {f1:.3f}, ordinary sentences flagged {alarms:.1%}")


if __name__ == "__main__":
    main()
