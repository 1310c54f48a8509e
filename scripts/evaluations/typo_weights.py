"""Fits the weights of `check` on the tuning parts of the data, and writes pppl/tasks/check/weights.json."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pppl
from pppl.io.table import in_batches
from pppl.tasks.check import Checking
from pppl.tasks.check.candidates import Features, Probe
from pppl.tasks.check.findings import SURE, applied
from pppl.tasks.check.proofreading import accept
from pppl.tasks.check.ranking import (
    Confirmed,
    Draft,
    GroupWeights,
    Ranker,
    RankerWeights,
    are_rivals,
    corrections,
    evidence,
)
from pppl.tasks.statistics import fit_logistic_in_blocks
from pppl.text.language import Language
from scripts.evaluations.pass_cache import PassCache
from scripts.evaluations.typo_examples import MANUALS, RESEARCH_ONLY, examples
from scripts.evaluations.typo_sets import Example
from scripts.measuring import arguments

OUTPUT = Path(pppl.__file__).parent / "tasks/check/weights.json"
_PRIOR = 2.0  # Each weight is pulled towards 0 as if by this many examples for each sign, and a bias hardly at all.
_ROWS_AT_ONCE = 20_000
_FOLDS = 4
_SHARED, _ALL = ("sentence length", "in the document"), "all"  # These features have one weight for all groups.
_THRESHOLDS = (0.3, 0.4, 0.5, 0.6)
_LEAST_EVIDENCE: dict[Language, float] = {"zh": -4.0, "en": -3.3}  # Chosen by scripts/benchmarks/check.py.
_PROBED_FOR = {
    "dropped": "gap",
    "swapped": "swap",
    "word with two other characters": "pair",
    "two characters that make no word": "pair",
}
_SPELLING = ("character", "characters", "homophone")
# Only these constants and a scale come from the research-only sets. Each of these adds to one feature's
# weight in some groups.
_ADJUSTED = [
    ("bias", _SPELLING),
    ("bias", ("characters", "homophone")),
    ("bias", ("missing",)),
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
    right_rival: "Row | None" = None
    """Of a wrong candidate, the rival that was right."""


def fit(rows: Sequence[Row]) -> GroupWeights:
    """Logistic regression on pairs. The right choice must outweigh each other one, such as changing nothing."""
    columns = sorted({key for row in rows for key, _ in _terms(row)})
    places = {key: at for at, key in enumerate(columns)}
    prior = np.array([_PRIOR / 30 if name == "bias" else _PRIOR for _, name in columns])
    blocks = [(sign * np.eye(len(columns)), prior) for sign in (1, -1)]
    for some in in_batches(rows, _ROWS_AT_ONCE):
        table = np.zeros((len(some), len(columns)))
        for at, row in enumerate(some):
            for key, value in _terms(row):
                table[at, places[key]] += value if row.right else -value
            for key, value in _terms(row.right_rival) if row.right_rival else ():
                table[at, places[key]] += value
        blocks.append((table, np.array([row.importance for row in some])))
    fitted: dict[str, dict[str, float]] = defaultdict(dict)
    for (group, name), weight in zip(columns, fit_logistic_in_blocks(lambda: blocks, 1e-6).tolist(), strict=True):
        fitted[group][name] = round(weight, 3)
    shared = fitted.pop(_ALL, {})
    return {group: own | shared for group, own in fitted.items()}


def _terms(row: Row) -> Iterator[tuple[tuple[str, str], float]]:
    for name, value in {"bias": 1, **row.features}.items():
        yield (_ALL if name in _SHARED else row.group, name), value


def _batches(cases: Sequence[Example]) -> Iterator[tuple[Sequence[Example], list[Draft]]]:
    for some in in_batches(cases, 8):
        yield some, [replace(case.draft) if case.draft else Draft(case.written) for case in some]


def _probe_rows(ranker: Ranker, cases: Sequence[Example]) -> Iterator[Row]:
    for some, drafts in _batches([case for case in cases if case.source in ("sound", "terms", "pages", *_PROBED_FOR)]):
        for case, text in zip(some, ranker.read(drafts), strict=True):
            for probe in ranker.rules.propose(text) if text else ():
                if isinstance(probe, Probe) and probe.features:
                    right = _PROBED_FOR.get(case.source) == probe.group and case.is_faulty_only_in(probe.span)
                    yield Row(probe.group, probe.features, right, 0.5 if right else 1)


def gather(
    ranker: Ranker, cases: Sequence[Example], least_evidence: float
) -> tuple[RankerWeights, list[list[Confirmed]]]:
    """The weights of the first two stages, and what they send on to be confirmed."""
    weights = RankerWeights(fit(list(_probe_rows(ranker, cases))), {}, {}, least_evidence)
    drafts, screened = [], []
    for _, batch in _batches(cases):
        for text in ranker.screen(batch, weights):
            # The distributions would fill the memory, and are not needed again.
            tokens = [token._replace(distribution=None) for token in text.tokens] if text else []
            screened.append(text and replace(text, tokens=tokens, unmasked=()))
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
        rows = [Row(c.group, features, case.is_mended_by(c.edit), case.importance) for c, features, _ in some]
        right = [(each.candidate.edit, row) for each, row in zip(some, rows, strict=True) if row.right]
        for each, row in zip(some, rows, strict=True):
            rivals = (other for edit, other in right if not row.right and are_rivals(edit, each.candidate.edit))
            yield row._replace(right_rival=next(rivals, None))


def _adjusted(weights: GroupWeights, rows: Sequence[Row]) -> GroupWeights:
    """With a common scale and the few constants of `_ADJUSTED` fitted on real typos."""

    def in_constants(row: Row) -> Row:
        known = {"bias": 1, **row.features}
        terms = {str(at): known[name] for at, (name, groups) in enumerate(_ADJUSTED) if row.group in groups}
        features = {**terms, "bias": 0, "scale": evidence(weights, row.group, row.features)}
        return row._replace(group="", features=features, right_rival=row.right_rival and in_constants(row.right_rival))

    constants = fit(list(map(in_constants, rows)))[""]
    adjusted = {
        group: {name: round(constants["scale"] * weight, 3) for name, weight in own.items()}
        for group, own in weights.items()
    }
    for at, (name, groups) in enumerate(_ADJUSTED):
        for group in groups:
            adjusted[group][name] = round(adjusted[group][name] + constants[str(at)], 3)
    return adjusted


def fit_confirming(cases: Sequence[tuple[Example, Sequence[Confirmed]]]) -> GroupWeights:
    weights = fit(list(_competing([each for each in cases if each[0].source not in RESEARCH_ONLY])))
    if not any(case.source in RESEARCH_ONLY for case, _ in cases):
        return weights
    return _adjusted(
        weights, list(_competing([each for each in cases if each[0].source in (*RESEARCH_ONLY, *MANUALS)]))
    )


def cross_validate(cases: Sequence[tuple[Example, Sequence[Confirmed]]]) -> None:
    """Prints the results of one round, with each sentence weighed by confirming weights that were fitted without it."""
    folds = [fit_confirming([each for at, each in enumerate(cases) if at % _FOLDS != fold]) for fold in range(_FOLDS)]
    ranked = [corrections(some, RankerWeights({}, {}, folds[at % _FOLDS])) for at, (_, some) in enumerate(cases)]
    counts: Mapping[str, Mapping[float, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (case, _), some in zip(cases, ranked, strict=True):
        for threshold in *_THRESHOLDS, SURE:
            accept(draft := Draft(case.written), some, threshold)
            right = sum(case.is_mended_by(finding.edit) for finding in draft.findings)
            faults = len(case.marked) or case.written != case.right
            counts[case.source][threshold].update(
                faults=faults,
                mended=right if case.marked else faults and applied(case.written, draft.findings).text == case.right,
                changed=bool(draft.findings),
                sound=not faults,
                alarms=not faults and bool(draft.findings),
                findings=len(draft.findings),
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
    parser.add_argument("--language", choices=list(_LEAST_EVIDENCE), action="append")
    given = parser.parse_args()
    for language in given.language or _LEAST_EVIDENCE:
        scorer = pppl.load(language).through(PassCache(given.cache / f"{language}.db"))
        cases = examples(given.data, given.root, language, task := Checking((scorer,)))
        weights, confirmed = gather(task.ranker(language), cases, _LEAST_EVIDENCE[language])
        cross_validate(both := list(zip(cases, confirmed, strict=True)))
        weights = replace(weights, confirming=fit_confirming(both))
        stored = json.loads(OUTPUT.read_text("utf-8")) | {language: asdict(weights)}
        OUTPUT.write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
