"""Fits fluency's weights, and measures it on other texts. Writes results/fluency.md and .png.

The first half of each acceptability set, some sentences of the corpora and `rows/fit.tsv` are fitted on. The second
halves, the ratings and `rows/report.tsv` are only reported on.
The rows are model-written and model-labelled, with 1 for prose.
"""

import json
import pickle
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pppl
from pppl.errors import TextError
from pppl.model import Model
from pppl.models.fluency import WEIGHTS, Features, FluencyScale, Rating, Sentence, rate_sentences
from pppl.options import Masking
from pppl.planners.planned_passage import PlannedPassage
from pppl.score import ACCEPTABLE
from pppl.tasks.statistics import fit_logistic, ranks, spearman
from pppl.text.characters import is_chinese
from pppl.text.language import Language, language_of
from pppl.training.labels import corrupt
from scripts.measuring import RESULTS, arguments, markdown, sentences

LANGUAGES: tuple[Language, ...] = ("en", "zh")
ROWS = Path(__file__).with_name("rows")
FROM_CORPUS = 150
ACCEPTED_SHARE = 2 / 3  # About that of both acceptability sets.
PROSE_SHARE = 3 / 4
Labelled = list[tuple[str, float]]


class Read(NamedTuple):
    ppl: float
    sentences: list[Sentence]


@dataclass(frozen=True)
class Recorder(FluencyScale):
    seen: list[list[Sentence]] = field(default_factory=list)

    def rate(self, planned: PlannedPassage, masking: Masking) -> Rating:
        self.seen.append(list(self.sentences(planned)))
        return Rating(0, None, 1)


class Reader:
    """Keeps what a model made of each text, so that a refit needs no scoring."""

    def __init__(self, model: str, masking: Masking, cache: Path) -> None:
        scorer = pppl.load(model, fast=True, masking=masking)
        assert isinstance(scorer.model, Model) and scorer.model.fluency_scale
        scale = scorer.model.fluency_scale
        self.name, self.language = scale.weights_name(masking), scale.language
        self._recorder, self._path = Recorder(scale.language), cache / f"{self.name}.pickle"
        self._scorer = scorer.with_model(replace(scorer.model, fluency_scale=self._recorder))
        self._known: dict[str, Read] = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}

    def read(self, texts: Sequence[str]) -> list[Read]:
        self._recorder.seen.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._known]:
            scores = list(self._scorer.score_many(new))
            self._known |= {s.text: Read(s.ppl or 0, seen) for s, seen in zip(scores, self._recorder.seen, strict=True)}
            self._path.write_bytes(pickle.dumps(self._known))
        return [self._known[text] for text in texts]

    def fluencies(self, texts: Sequence[str], weights: dict[str, Features]) -> list[float]:
        return [rate_sentences(one.sentences, weights["prose"], weights[self.name]).fluency for one in self.read(texts)]


def lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


def labelled(path: Path) -> Labelled:
    return [(text, float(label)) for text, label in (line.split("\t") for line in lines(path))]


def rows(language: Language, reported: bool) -> Labelled:
    found = labelled(ROWS / ("report.tsv" if reported else "fit.tsv"))
    return [row for row in found if is_chinese(row[0]) == (language == "zh")]


def everyday(data: Path, language: Language) -> tuple[Labelled, Labelled]:
    """Sound sentences and damaged ones. The acceptability sets have only short sentences with common words."""
    rng, corpus = random.Random(0), lines(data / f"corpus.{language}.txt")
    damaged = [corrupt(corrupt(text, corpus, rng), corpus, rng) for text in corpus[:FROM_CORPUS]]
    sound = corpus[:FROM_CORPUS] + whole_sentences(data, language, "tune")
    return [(text, 1) for text in sound], [(text, 0) for text in damaged]


def whole_sentences(data: Path, language: Language, half: str) -> list[str]:
    return [text for text in sentences(data, language, half) if text[-1] in ".?。？" and len(text) > 20][:60]


def fit(examples: Sequence[tuple[Features, float]], share: float) -> Features:
    """The examples labelled 1 count as `share` of all."""
    table, labels = np.array([[1, *features.values()] for features, _ in examples]), np.array([y for _, y in examples])
    importance = np.where(labels, share / labels.mean(), (1 - share) / (1 - labels.mean()))
    weights = fit_logistic(table * (2 * labels[:, None] - 1), importance, penalty=0.3)
    return dict(zip(["constant", *examples[0][0]], weights.round(3).tolist(), strict=True))


def examples(reader: Reader, texts: Labelled, part: int) -> list[tuple[Features, float]]:
    read = zip(reader.read([text for text, _ in texts]), texts, strict=True)
    return [(one.sentences[0].features()[part], label) for one, (_, label) in read if len(one.sentences) == 1]


def area(values: Sequence[float], labels: Sequence[float]) -> float:
    """Under the ROC curve."""
    accepted = np.array(labels) == 1
    return float((ranks(values)[accepted].mean() - (accepted.sum() + 1) / 2) / (~accepted).sum())


def agreement(reader: Reader, data: Path, weights: dict[str, Features], count: int) -> list[list[str]]:
    texts, labels = zip(*labelled(data / f"acceptable.{reader.language}.tsv")[1500:][:count], strict=True)
    fluencies, ppls = reader.fluencies(texts, weights), [-one.ppl for one in reader.read(texts)]
    kept = [
        np.mean([f >= ACCEPTABLE for f, y in zip(fluencies, labels, strict=True) if y == label]) for label in (1, 0)
    ]
    name = f"{'CoLA' if reader.language == 'en' else 'CoLAC'}, area under the curve"
    figures = f"{area(ppls, labels):.3f}", f"{area(fluencies, labels):.3f}", f"{kept[0]:.0%}, {kept[1]:.0%}"
    found = [[reader.name, name, str(len(texts)), *figures]]
    if reader.language == "en":
        texts, ratings = zip(*labelled(data / "ratings.en.tsv"), strict=True)
        both = [-one.ppl for one in reader.read(texts)], reader.fluencies(texts, weights)
        found.append(
            [reader.name, "ratings, Spearman", str(len(texts)), *(f"{spearman(x, ratings):.3f}" for x in both), ""]
        )
    return found


def other_figures(reader: Reader, data: Path, weights: dict[str, Features]) -> list[str]:
    texts, labels = zip(*rows(reader.language, reported=True), strict=True)
    fluencies, is_prose = np.array(reader.fluencies(texts, weights)), np.array(labels) == 1
    orders = -fluencies, [one.ppl for one in reader.read(texts)]
    best = [is_prose[np.argsort(order)[: len(texts) // 2]].mean() for order in orders]
    stopped = whole_sentences(data, reader.language, "report")
    whole, bare = (np.array(reader.fluencies(some, weights)) for some in (stopped, [text[:-1] for text in stopped]))
    corpus = lines(data / f"corpus.{reader.language}.txt")
    return [
        reader.name,
        f"{best[0]:.1%} of {len(texts) // 2} ({best[1]:.0%} by `ppl`; {is_prose.sum()} of {len(texts)} rows are prose)",
        ", ".join(f"{np.mean(fluencies[kind] >= ACCEPTABLE):.0%}" for kind in (is_prose, ~is_prose)),
        f"{np.mean(whole >= ACCEPTABLE):.0%}",
        f"{np.median(abs(whole - bare)):.3f}, {np.quantile(abs(whole - bare), 0.95):.2f}",
        f"{np.mean(list(map(is_misjudged, corpus))):.2%}",
    ]


def is_misjudged(text: str) -> bool:
    try:
        language_of(text)
    except TextError:
        return True
    return False


def plot_calibration(readers: Sequence[Reader], data: Path, weights: dict[str, Features]) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(5, 4.5), layout="constrained")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for reader, name in zip(readers, ["CoLA (English)", "CoLAC (Chinese)"], strict=True):
        texts, given = zip(*labelled(data / f"acceptable.{reader.language}.tsv")[1500:], strict=True)
        fluencies, labels = np.array(reader.fluencies(texts, weights)), np.array(given)
        tenths = np.array_split(fluencies.argsort(), 10)
        axes.plot(*([values[tenth].mean() for tenth in tenths] for values in (fluencies, labels)), "o-", label=name)
    axes.set(xlabel="fluency (mean of each tenth)", ylabel="share that people accept")
    axes.legend()
    figure.savefig(RESULTS / "fluency.png", dpi=110)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("cache", type=Path, help="a folder for the scores")
    parser.add_argument("--student", action="append", default=[], help="a distilled model, to fit for too")
    given = parser.parse_args()
    data, cache = given.data, given.cache
    main_readers = [Reader(language, "token", cache) for language in LANGUAGES]
    others = [Reader(language, "word", cache) for language in LANGUAGES]
    students = [Reader(folder, "token", cache) for folder in given.student]
    weights, prose = json.loads(WEIGHTS.read_text()), []
    counts = {reader: 400 if reader in others else 1500 for reader in main_readers + others + students}
    for reader, count in counts.items():
        judged = labelled(data / f"acceptable.{reader.language}.tsv")[:count]
        sound, damaged = (some[:: 1500 // count] for some in everyday(data, reader.language))
        weights[reader.name] = fit(examples(reader, judged + sound + damaged, 1), ACCEPTED_SHARE)
        if reader in main_readers:
            accepted = [row for row in judged[:FROM_CORPUS] if row[1]]
            prose += examples(reader, rows(reader.language, reported=False) * 2 + sound + accepted, 0)
    weights["prose"] = fit(prose, PROSE_SHARE)
    WEIGHTS.write_text(json.dumps(weights, indent=2) + "\n")

    agreements = [row for reader, count in counts.items() for row in agreement(reader, data, weights, count)]
    headings = ["prose in the best half", "kept by default: prose, other rows", "web sentences kept"]
    (RESULTS / "fluency.md").write_text(
        "# Fluency\n\nWith `--fast`, on texts that the weights were not fitted on.\n\n"
        + markdown(["scores", "measure", "texts", "`ppl`", "`fluency`", "from 0.5: accepted, rejected"], agreements)
        + "\n![The share that people accept, against fluency](fluency.png)\n\n"
        + "The rows of prose and of other text are model-labelled. The last column is of `corpus.*.txt`.\n\n"
        + markdown(
            ["scores", *headings, "change without the stop: median, 95%", "taken for another language"],
            [other_figures(reader, data, weights) for reader in main_readers + students],
        )
    )
    plot_calibration(main_readers, data, weights)


if __name__ == "__main__":
    main()
