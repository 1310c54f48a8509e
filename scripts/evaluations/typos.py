"""How well `check` corrects, how often it cries wolf, and what it costs. Writes results/typos.md and .png."""

import random
import re
import string
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt

import pppl
from pppl import Scorer
from pppl.tasks.check import Checked
from scripts.evaluations.models import baseline
from scripts.measuring import RESULTS, arguments, machine, markdown, seconds, sentences

TUNING_LINES = 300
CLEAN = {"zh": 150, "en": 500}
SLIPPED = 300
_HOMOPHONES = (
    "their/there to/too than/then your/you're its/it's hear/here know/no right/write weather/whether by/buy "
    "of/off were/where week/weak meet/meat lose/loose affect/effect accept/except"
)
_SWAPS = {one: other for pair in _HOMOPHONES.split() for one, other in (pair.split("/"), pair.split("/")[::-1])}


def learner_pairs(data: Path) -> list[tuple[str, str]]:
    lines = (data / "typos.zh.tsv").read_text("utf-8").splitlines()
    return [(line.split("\t")[0], line.split("\t")[1]) for line in lines]


def slipped(texts: Sequence[str], seed: int = 0) -> list[tuple[str, str]]:
    """One synthetic slip in each sentence: a homophone one time in five, else a wrong keystroke."""
    chance, pairs = random.Random(seed), []
    for text in texts:
        words = list(re.finditer(r"(?<!\S)[a-z']{2,}(?=[\s,.!?]*(?:\s|$))", text))
        swappable, long = [w for w in words if w[0] in _SWAPS], [w for w in words if len(w[0]) > 3 and w[0].isalpha()]
        if len(text.split()) < 5 or not long:
            continue
        word = chance.choice(swappable if (swap := bool(swappable) and chance.random() < 0.2) else long)
        right = wrong = word[0]
        while wrong == right:
            at, letter = chance.randrange(len(right) - 1), chance.choice(string.ascii_lowercase)
            middles = [right[at + 1], letter + right[at : at + 2], letter + right[at + 1], right[at + 1] + right[at]]
            wrong = _SWAPS[right] if swap else right[:at] + chance.choice(middles) + right[at + 2 :]
        pairs.append((text[: word.start()] + wrong + text[word.end() :], text))
    return pairs


def sentence_level(results: Sequence[Checked], pairs: Sequence[tuple[str, str]]) -> tuple[float, float, float, float]:
    """Precision, recall, F1, and the share of correct sentences changed. A hit is the whole sentence right."""
    judged = [
        (written != right, result.corrected != written, result.corrected == right)
        for result, (written, right) in zip(results, pairs, strict=True)
    ]
    hits, changed = sum(wrong and mended for wrong, _, mended in judged), sum(touched for _, touched, _ in judged)
    faulty, alarms = sum(wrong for wrong, _, _ in judged), sum(touched and not wrong for wrong, touched, _ in judged)
    return hits / max(1, changed), hits / faulty, 2 * hits / (changed + faulty), alarms / max(1, len(pairs) - faulty)


def timed_check(scorer: Scorer, texts: list[str], sample: int, precision: str) -> tuple[list[Checked], str]:
    """Also the time of `check` over that of `score`, on the first `sample` texts."""
    list(pppl.check(scorer, ["好。", "Good."], precision=precision))
    start = time.perf_counter()
    results = list(pppl.check(scorer, texts[:sample], precision=precision))
    ratio = (time.perf_counter() - start) / seconds(
        lambda: list(scorer.score_many(texts[:sample], precision=precision))
    )
    return results + list(pppl.check(scorer, texts[sample:], precision=precision)), f"{ratio:.2f}x"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--precision", default="fp32", help="for BERT")
    data, precision = vars(parser.parse_args()).values()
    auto, learners = pppl.load(), learner_pairs(data)[TUNING_LINES:]
    english = slipped(sentences(data, "en", "report"))[:SLIPPED]
    rows, flagged, scores = [], [], {}
    for name, language, pairs in [("learners' Chinese", "zh", learners), ("English, synthetic slips", "en", english)]:
        texts = [written for written, _ in pairs]
        results, cost = timed_check(auto, texts, 40, precision)
        with tempfile.TemporaryDirectory() as folder:
            simple = list(pppl.check(baseline(data, language, Path(folder)), texts))
        for model, found, time_taken in ("BERT", results, cost), ("trigram", simple, ""):
            *measures, alarms = sentence_level(found, pairs)
            scores[f"{name}\n{model}"] = measures[2]
            rows.append(
                [
                    name,
                    len(pairs),
                    model,
                    *(f"{m:.3f}" for m in measures),
                    f"{alarms:.1%}" * (language == "zh"),
                    time_taken,
                ]
            )
            print(rows[-1], flush=True)
    for language, count in CLEAN.items():
        results, cost = timed_check(auto, sentences(data, language, "report", count), count // 10, precision)
        changed = [result for result in results if result.findings]
        rows.append([f"sentences.{language}.txt", count, "BERT", "", "", "", f"{len(changed) / count:.1%}", cost])
        flagged += [
            [language, ", ".join(f"{f.original} → {f.suggestions[0].text}" for f in r.findings)] for r in changed
        ]
        print(*(f"{result.text}\n{result.corrected}" for result in changed), sep="\n")

    header = ["set", "sentences", "model", "precision", "recall", "F1", "correct ones changed", "time against score"]
    (RESULTS / "typos.md").write_text(
        f"# Typos\n\nNone of these sentences was tuned on. BERT at {precision} precision on {machine()}.\n\n"
        f"{markdown(header, rows)}\n![F1](typos.png)\n\n"
        f"## What was flagged in ordinary sentences\n\n{markdown(['language', 'findings in one sentence'], flagged)}",
        "utf-8",
    )
    figure, panel = plt.subplots(figsize=(7, 3), layout="constrained")
    panel.bar_label(
        panel.barh(list(scores), list(scores.values()), color=["tab:blue", "tab:grey"]), fmt="%.2f", padding=3
    )
    panel.set(xlabel="sentence-level correction F1", xlim=(0, 1))
    panel.invert_yaxis()
    figure.savefig(RESULTS / "typos.png", dpi=110)


if __name__ == "__main__":
    main()
