"""Fits the weights of `check` on the tuning parts of the data, and writes pppl/tasks/typos/weights.json."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

import pppl
from pppl.tables.table import in_batches
from pppl.tasks.check import Checking
from pppl.tasks.typos.findings import SURE, applied
from pppl.tasks.typos.proofreading import Proof
from pppl.tasks.typos.ranking import Confirmed, Draft, Ranker, are_rivals, corrections
from pppl.tasks.typos.slips import Features, Probe
from pppl.tasks.typos.weights import GroupWeights, RankerWeights, evidence
from pppl.text.language import Language
from scripts.evaluations.pass_cache import PassCache
from scripts.evaluations.typo_examples import RESEARCH_ONLY, examples
from scripts.evaluations.typo_sets import Example
from scripts.measuring import arguments

OUTPUT = Path(pppl.__file__).parent / "tasks/typos/weights.json"
_RIDGE = 0.5
_FOLDS = 4
_SHARED, _ALL = ("sentence length",), "all"  # These features have one weight for all groups.
_THRESHOLDS = (0.3, 0.4, 0.5, 0.6)
_LEAST_CONFIDENCE: dict[Language, float] = {"zh": 0.6, "en": 0.5}  # Chosen from the table that this prints.
_LEAST_EVIDENCE: dict[Language, float] = {"zh": -4.0, "en": -3.3}  # Chosen by scripts/benchmarks/check.py.
_PROBED_FOR = {
    "dropped": "gap",
    "swapped": "swap",
    "word with two other characters": "pair",
    "two characters that make no word": "pair",
}
_SPELLING = ("character", "characters", "homophone")
# Only these constants and the least confidence come from the research-only sets. Each of them adds to one
# feature's weight in some groups, and `evidence` scales them all.
_ADJUSTED = [
    ("evidence", (*_SPELLING, "particle", "doubled", "extra", "missing", "order")),
    ("bias", _SPELLING),
    ("bias", ("characters", "homophone")),
    ("sound distance", _SPELLING),
    ("surprise", _SPELLING),
    ("similar shape", ("character",)),
    ("similar shape alone", ("character",)),
    ("commonness", ("character",)),
]


class Row(NamedTuple):
    """A candidate or a probe, and whether it was right."""

    group: str
    features: Features
    right: bool
    importance: float = 1
    rivals: Sequence[int] = ()
    """How many rows further on each of those stands that it shares its odds with."""
    offset: float = 0
    """Evidence that is not fitted."""


def fit(rows: Sequence[Row]) -> GroupWeights:
    """Logistic regression. A candidate's odds are shared with its rivals', as in `corrections`."""
    names: dict[tuple[str, str], int] = {}
    cells = [
        (value, at, names.setdefault((_ALL if name in _SHARED else row.group, name), len(names)))
        for at, row in enumerate(rows)
        for name, value in {"bias": 1, **row.features}.items()
        if value
    ]
    values, *places = zip(*cells, strict=True)
    table = sparse.csr_array((np.array(values, float), places), (len(rows), len(names)))
    own, other = np.array([(at, at + step) for at, row in enumerate(rows) for step in row.rivals], int).reshape(-1, 2).T
    rivals = sparse.csr_array((np.ones(len(own)), (own, other)), (len(rows), len(rows)))
    right, importance, offset = np.array([(row.right, row.importance, row.offset) for row in rows], float).T
    ridge = np.array([_RIDGE / (30 if name == "bias" else 1) for _, name in names])
    # The features are far from independent, so the search runs in coordinates in which they are.
    basis = np.linalg.inv(np.linalg.cholesky((table.T @ table).toarray() / 20 + np.diag(ridge))).T

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = basis @ point
        evidence = table @ weights + offset
        odds = np.exp(evidence.clip(max=50))
        logits = evidence - np.log(shared := 1 + rivals @ odds)
        slope = importance * (special.expit(logits) - right)
        gradient = table.T @ (slope - odds * (rivals.T @ (slope / shared))) + 2 * ridge * weights
        return importance @ (np.logaddexp(0, logits) - right * logits) + ridge @ weights**2, basis.T @ gradient

    best = basis @ optimize.minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    fitted: dict[str, dict[str, float]] = defaultdict(dict)
    for (group, name), weight in sorted(zip(names, best.tolist(), strict=True)):
        fitted[group][name] = round(weight, 3)
    shared = fitted.pop(_ALL, {})
    return {group: own | shared for group, own in fitted.items()}


def _batches(cases: Sequence[Example]) -> Iterator[tuple[Sequence[Example], list[Draft]]]:
    for some in in_batches(cases, 8):
        yield some, [Draft(case.written) for case in some]


def _probe_rows(ranker: Ranker, cases: Sequence[Example]) -> Iterator[Row]:
    for some, drafts in _batches([case for case in cases if case.source in ("sound", "terms", *_PROBED_FOR)]):
        for case, text in zip(some, ranker.read(drafts), strict=True):
            for probe in ranker.rules.propose(text) if text else ():
                if isinstance(probe, Probe) and probe.features:
                    right = _PROBED_FOR.get(case.source) == probe.group and case.is_faulty_only_in(probe.span)
                    yield Row(probe.group, probe.features, right, 0.5 if right else 1)


def gather(
    ranker: Ranker, cases: Sequence[Example], least_evidence: float
) -> tuple[RankerWeights, list[list[Confirmed]]]:
    """The weights of the first two stages, and what they send on to be confirmed."""
    weights = RankerWeights(fit(list(_probe_rows(ranker, cases))), {}, {}, 0, least_evidence)
    drafts, screened = [], []
    for _, batch in _batches(cases):
        for text in ranker.screen(batch, weights):  # The distributions would fill the memory, and are not needed again.
            screened.append(
                text and replace(text, tokens=[t._replace(distribution=None) for t in text.tokens], unmasked=())
            )
        drafts += batch
    rows = [
        Row(candidate.group, candidate.features, case.is_mended_by(candidate.edit), case.importance)
        for case, draft in zip(cases, drafts, strict=True)
        if case.source not in RESEARCH_ONLY
        for candidate in draft.candidates
    ]
    weights = replace(weights, screening=fit(rows))
    return weights, ranker.confirm(drafts, screened, weights)


def _competing(cases: Sequence[tuple[Example, Sequence[Confirmed]]]) -> Iterator[Row]:
    for case, some in cases:
        for at, (candidate, features, _) in enumerate(some):
            rivals = [
                step
                for step, other in enumerate(some, -at)
                if step and are_rivals(candidate.edit, other.candidate.edit)
            ]
            yield Row(candidate.group, features, case.is_mended_by(candidate.edit), case.importance, rivals)


def _adjusted(weights: GroupWeights, rows: Sequence[Row]) -> GroupWeights:
    """With the few constants of `_ADJUSTED` fitted on real typos."""

    def terms(row: Row, offset: float) -> Features:
        known = {"bias": 1, "evidence": offset, **row.features}
        return {"bias": 0} | {
            str(at): known[name] for at, (name, groups) in enumerate(_ADJUSTED) if row.group in groups
        }

    offsets = (evidence(weights, row.group, row.features) for row in rows)
    rows = [
        row._replace(group="", features=terms(row, own), offset=own) for row, own in zip(rows, offsets, strict=True)
    ]
    adjusted, constants = {group: dict(own) for group, own in weights.items()}, fit(rows)[""]
    for at, (name, groups) in enumerate(_ADJUSTED):
        for group in groups:
            for each, amount in (weights[group] if name == "evidence" else {name: 1}).items():
                adjusted[group][each] = round(adjusted[group][each] + amount * constants[str(at)], 3)
    return adjusted


def fit_confirming(cases: Sequence[tuple[Example, Sequence[Confirmed]]]) -> GroupWeights:
    weights = fit(list(_competing([each for each in cases if each[0].source not in RESEARCH_ONLY])))
    real = list(_competing([each for each in cases if each[0].source in RESEARCH_ONLY]))
    return _adjusted(weights, real) if real else weights


def cross_validate(cases: Sequence[tuple[Example, Sequence[Confirmed]]]) -> None:
    """Prints the results of one round, with each sentence weighed by confirming weights that were fitted without it."""
    folds = [fit_confirming([each for at, each in enumerate(cases) if at % _FOLDS != fold]) for fold in range(_FOLDS)]
    ranked = [corrections(some, RankerWeights({}, {}, folds[at % _FOLDS], 0)) for at, (_, some) in enumerate(cases)]
    counts: Mapping[str, Mapping[float, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (case, _), some in zip(cases, ranked, strict=True):
        for threshold in *_THRESHOLDS, SURE:
            (proof := Proof(case.written)).accept(some, threshold)
            right = sum(case.is_mended_by(finding.edit) for finding in proof.findings)
            faults = len(case.marked) or case.written != case.right
            counts[case.source][threshold].update(
                faults=faults,
                mended=right if case.marked else faults and applied(case.written, proof.findings).text == case.right,
                changed=bool(proof.findings),
                sound=not faults,
                alarms=not faults and bool(proof.findings),
                findings=len(proof.findings),
                right=right,
            )
    print(f"Mended, F1, sound sentences changed and findings that are right, at {(*_THRESHOLDS, SURE)}:")
    for source, by_threshold in counts.items():
        cells = (
            f"{c['mended'] / max(1, c['faults']):4.0%} {2 * c['mended'] / max(1, c['faults'] + c['changed']):.3f} "
            f"{c['alarms'] / max(1, c['sound']):5.1%} {c['right'] / max(1, c['findings']):4.0%}"
            for c in by_threshold.values()
        )
        print(f"{source:30}", " | ".join(cells))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("cache", type=Path, help="folder that keeps the model's output between runs")
    parser.add_argument("--root", type=Path, default=Path("/"), help="where Debian's packages are installed")
    parser.add_argument("--language", choices=list(_LEAST_CONFIDENCE), action="append")
    given = parser.parse_args()
    for language in given.language or _LEAST_CONFIDENCE:
        scorer = pppl.load(language).through(PassCache(given.cache / f"{language}.db"))
        cases = examples(given.data, given.root, language)
        weights, confirmed = gather(Checking((scorer,)).ranker(language), cases, _LEAST_EVIDENCE[language])
        cross_validate(both := list(zip(cases, confirmed, strict=True)))
        weights = replace(weights, confirming=fit_confirming(both), least_confidence=_LEAST_CONFIDENCE[language])
        stored = json.loads(OUTPUT.read_text("utf-8")) | {language: asdict(weights)}
        OUTPUT.write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
