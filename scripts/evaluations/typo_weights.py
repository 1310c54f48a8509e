"""Fits the weights of `check` on the tuning parts of the data, and writes pppl/tasks/typos/weights.json."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

import pppl
from pppl.tasks.check import Checking
from pppl.tasks.typos.findings import SURE, applied
from pppl.tasks.typos.proofreading import Proof
from pppl.tasks.typos.slips import Features, Slip
from pppl.tasks.typos.weighing import Confirmed, Draft, Weigher, are_rivals, corrections
from pppl.tasks.typos.weights import GroupWeights, Weights
from pppl.text.language import Language
from scripts.evaluations import typo_sets
from scripts.evaluations.pass_cache import PassCache
from scripts.evaluations.typo_sets import ARRANGEMENT, ENGLISH_WORDS, Example, Pair
from scripts.measuring import arguments

OUTPUT = Path(pppl.__file__).parent / "tasks/typos/weights.json"
_RIDGE = 0.3
_SHARED = ("recurs",)  # One weight for all groups, since few slips have this feature.
_REAL_SOURCES = ("native", "learners", "marked", "sound")
# Real sentences have enough wrong characters to say how common they are, and synthetic ones would inflate that.
_SYNTHETIC_CHARACTERS = 0.3
_THRESHOLDS = (0.4, 0.45, 0.5, 0.55, 0.6)
_LEAST_CONFIDENCE: dict[Language, float] = {"zh": 0.55, "en": 0.45}  # Chosen from the table that this prints.


def _in_documents(examples: list[Example]) -> list[Example]:
    """Half of the real sentences are read as parts of one long document, and half on their own."""
    whole = "\n".join(example.written for example in examples)
    return [example._replace(document=whole if index % 2 else "") for index, example in enumerate(examples)]


def examples(data: Path, language: Language) -> list[Example]:
    sound = [Example("sound", text, text) for text in typo_sets.sound(data, language, "tune")]
    marked = typo_sets.marked_english(data)
    corpus = [
        text
        for text in (data / f"corpus.{language}.txt").read_text("utf-8").splitlines()
        if len(text) <= (36 if language == "zh" else 130) and text not in marked
    ]
    random.Random(0).shuffle(corpus)
    if language == "zh":
        native = random.Random(0).sample(typo_sets.native_chinese(data, "tune"), 800)[:520]
        found = _in_documents([Example("native", *pair) for pair in native])
        found += _in_documents([Example("learners", *pair) for pair in typo_sets.learners_chinese(data, "tune")])
        found += _in_documents(sound[:60])
        counts = dict.fromkeys(ARRANGEMENT, 50)
    else:
        real = [
            Example("marked", text, text, 2, typos) for text, typos in typo_sets.marked_english(data, "tune").items()
        ]
        found = _in_documents(real + sound[:700])
        counts = dict.fromkeys(ARRANGEMENT | ENGLISH_WORDS, 60) | {"known misspelling": 200, "homophone": 100}
    for number, (name, count) in enumerate(counts.items()):
        slipper = (ARRANGEMENT | ENGLISH_WORDS)[name]
        pairs = typo_sets.slipped(corpus[number :: len(counts)], slipper, count, seed=1)
        found += [Example(name, *pair, 2 if name == "dropped" else 1) for pair in pairs]
    # Few sentences suit these slippers, so each has the whole corpus to choose from.
    if language == "zh":
        rarer, count = {"particle": typo_sets.particle, "homophone": typo_sets.homophone_among(corpus)}, 70
    else:
        rarer, count = {"disagreement": typo_sets.disagreement, "no apostrophe": typo_sets.no_apostrophe}, 35
    for name, slipper in rarer.items():
        found += [Example(name, *pair) for pair in typo_sets.slipped(corpus[::-1], slipper, count, seed=1)]
    return [case._replace(marked=[*case.marked, *_unmarked_typos(case)]) for case in found]


def _unmarked_typos(case: Example) -> list[Pair]:
    """Counting their corrections as wrong would make every confidence too low."""
    known = {wrong.lower() for wrong, _ in case.marked}
    return [typo for typo in typo_sets.listed_typos(case.right) if typo.written.lower() not in known]


def fit(cases: Sequence[tuple[Example, Sequence[tuple[Slip, Features]]]], competing: bool) -> GroupWeights:
    """Logistic regression. Where slips compete, each one's odds are shared with its rivals', as in `corrections`."""
    names: dict[tuple[str, str], int] = {}
    cells, labels, rivals = [], list[tuple[bool, float]](), []
    for example, slips in cases:
        first = len(labels)
        for row, (slip, features) in enumerate(slips, first):
            for name, value in {"bias": 1, **features}.items():
                if value:
                    key = ("" if name in _SHARED else slip.group), name
                    cells.append((row, names.setdefault(key, len(names)), value))
            counts_less = competing and example.source not in _REAL_SOURCES and slip.group == "character"
            importance = example.importance * (_SYNTHETIC_CHARACTERS if counts_less else 1)
            labels.append((example.is_mended_by(slip.edit), importance))
            near = [at for at, (other, _) in enumerate(slips, first) if competing and are_rivals(slip.edit, other.edit)]
            rivals += [(row, at) for at in near if at != row]
    rows, columns, values = torch.tensor(cells, dtype=torch.float64).T
    right, importances = torch.tensor(labels, dtype=torch.float64).T
    own, other = torch.tensor(rivals, dtype=torch.long).reshape(-1, 2).T
    scale = torch.ones(len(names), dtype=torch.float64).scatter_reduce(0, columns.long(), values.abs(), "mean")
    scaled = torch.zeros_like(scale, requires_grad=True)
    optimizer = torch.optim.LBFGS([scaled], max_iter=600, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        weights = scaled / scale
        evidence = torch.zeros_like(right).index_add(0, rows.long(), weights[columns.long()] * values)
        logits = evidence - torch.ones_like(right).index_add(0, own, evidence[other].clamp(max=50).exp()).log()
        misfit = torch.nn.functional.binary_cross_entropy_with_logits(logits, right, importances, reduction="sum")
        (result := misfit + _RIDGE * weights.square().sum()).backward()
        return result.detach()

    optimizer.step(loss)
    fitted = sorted(zip(names, (scaled / scale).tolist(), strict=True))
    return {
        group: {name: round(weight, 2) for (owner, name), weight in fitted if owner in (group, "")}
        for group in sorted({group for group, _ in names} - {""})
    }


def _batches(cases: Sequence[Example]) -> Iterator[list[Draft]]:
    for first in range(0, len(cases), 8):
        yield [Draft(case.written, document=case.document or case.written) for case in cases[first : first + 8]]


def gather(weigher: Weigher, cases: Sequence[Example]) -> tuple[Weights, list[list[Confirmed]]]:
    """The screening weights, and what they send on to be confirmed."""
    drafts, screened = [], []
    for batch in _batches(cases):
        for text in weigher.screen(batch):  # The distributions would fill the memory, and are not needed again.
            screened.append(
                text and replace(text, tokens=[t._replace(distribution=None) for t in text.tokens], unmasked=())
            )
        drafts += batch
    proposed = [[(slip, slip.features) for slip in draft.slips] for draft in drafts]
    weights = Weights(fit(list(zip(cases, proposed, strict=True)), competing=False), {}, 0)
    return weights, weigher.confirm(drafts, screened, weights)


def report(cases: Sequence[Example], confirmed: Sequence[Sequence[Confirmed]], weights: Weights) -> None:
    """After one round, on the sentences that were fitted."""
    for threshold in *_THRESHOLDS, SURE:
        counts: dict[str, Counter[str]] = {case.source: Counter() for case in cases}
        for case, some in zip(cases, confirmed, strict=True):
            (proof := Proof(case.written)).accept(corrections(some, weights), threshold)
            mended = sum(case.is_mended_by(finding.edit) for finding in proof.findings)
            faults = len(case.marked) or case.written != case.right
            counts[case.source].update(
                faults=faults,
                mended=mended if case.marked else faults and applied(case.written, proof.findings).text == case.right,
                changed=bool(proof.findings),
                sound=not faults,
                alarms=not faults and bool(proof.findings),
            )
        print(f"  confidence {threshold}")
        for source, count in counts.items():
            print(
                f"    {source:28} mended {count['mended'] / max(1, count['faults']):4.0%}"
                f"  F1 {2 * count['mended'] / max(1, count['faults'] + count['changed']):.3f}"
                f"  sound ones changed {count['alarms'] / max(1, count['sound']):.1%}"
            )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("cache", type=Path, help="folder that keeps the model's output between runs")
    parser.add_argument("--language", choices=list(_LEAST_CONFIDENCE), action="append")
    parser.add_argument("--precision", default="half")
    given = parser.parse_args()
    for language in given.language or _LEAST_CONFIDENCE:
        cache = PassCache(given.cache / f"{language}.{given.precision}.db")
        scorer = pppl.load(language, precision=given.precision).through(cache)
        cases = examples(given.data, language)
        weights, confirmed = gather(Checking((scorer,)).weigher(language), cases)
        confirming = fit(list(zip(cases, confirmed, strict=True)), competing=True)
        weights = replace(weights, confirming=confirming, least_confidence=_LEAST_CONFIDENCE[language])
        print(language)
        report(cases, confirmed, weights)
        OUTPUT.write_text(
            json.dumps(
                json.loads(OUTPUT.read_text("utf-8")) | {language: asdict(weights)}, indent=1, ensure_ascii=False
            )
            + "\n",
            "utf-8",
        )


if __name__ == "__main__":
    main()
