"""Which rows and lines `filter` keeps. It sees only their scores."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pppl.errors import Option, PpplError
from pppl.options import OptionSet, option
from pppl.reports.summary import is_repetitive, ppl_of
from pppl.score import ACCEPTABLE, EMPTY, OTHER_LANGUAGE, REPEATS_ITSELF
from pppl.text.language import NEITHER_LANGUAGE
from pppl.types import Record, Span

KEPT, FAILED, NOT_FLUENT, TOO_PREDICTABLE = "kept", "failed", "not fluent enough", "too predictable"
ScoredRows = Callable[[], Iterable[Sequence[Record]]]
"""Goes through all rows of all files, each time that it is called. A row has a record for each of its texts."""


@dataclass(frozen=True, kw_only=True)
class FilterOptions(OptionSet):
    """Which rows are kept."""

    min_fluency: float | None = option(
        None, f"Keep rows with at least this fluency; {ACCEPTABLE} if no other limit is given.", ge=0, le=1
    )
    best: float | None = option(
        None, "Keep this percentage of each model's rows, by fluency or else by perplexity.", ge=0, le=100
    )
    max_ppl: float | None = option(None, "Keep rows with a perplexity under this.", ge=1)
    min_ppl: float | None = option(None, "Keep rows with at least this perplexity.", ge=1)
    keep_repetitive: bool = option(False, "Do not drop a row for saying one thing over and over.")
    sample: int | None = option(None, "Judge a long document by about this many tokens, spread through it.", ge=1)
    drop_lines: bool = option(False, "Remove the failing lines of each document, and keep the rest.")
    rejected: Path | None = option(None, "Write each dropped row to this file, with its reason.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.min_ppl or 0) >= (self.max_ppl or math.inf):
            raise PpplError(Option("min_ppl"), " must be below ", Option("max_ppl"), ", or no row could be kept.")
        if self.drop_lines and (self.sample or self.best is not None or self.needs_perplexity):
            raise PpplError(Option("drop_lines"), " judges every line, and only by ", Option("min_fluency"), ".")
        if self.sample and self.needs_perplexity:
            raise PpplError(Option("sample"), " estimates fluency, so it cannot go with a limit on perplexity.")

    @property
    def needs_perplexity(self) -> bool:
        return self.max_ppl is not None or self.min_ppl is not None

    @property
    def least_fluency(self) -> float | None:
        unlimited = (self.min_fluency, self.best, self.max_ppl, self.min_ppl) == (None,) * 4
        return ACCEPTABLE if unlimited else self.min_fluency


def without_fluency(scores: str) -> PpplError:
    return PpplError(
        f"{scores} no fluency: `pppl train fluency` fits one for a BERT-type model. ",
        *("Or choose rows by perplexity, with ", Option("best"), " or ", Option("max_ppl"), "."),
    )


@dataclass
class _Cutoff:
    highest: float
    ties: int
    """How many more texts with just that value fit."""

    def admits(self, value: float) -> bool:
        self.ties -= value == self.highest
        return value < self.highest or (value == self.highest and self.ties >= 0)


def verdicts(rows: ScoredRows, rule: FilterOptions) -> Iterator[str]:
    """`KEPT`, or why not, for each row. All of a row's texts must pass."""
    cutoffs = {} if rule.best is None else _cutoffs(rows, rule, rule.best)

    def verdict(column: int, record: Record) -> str:
        if fault := _fault(record, rule):
            return fault
        if rule.drop_lines:
            is_copies = record["flaw"] == REPEATS_ITSELF and not rule.keep_repetitive
            is_left = len(failing_lines(record, rule)) < len(record["lines"])
            return KEPT if is_left and not is_copies else record["flaw"] or NOT_FLUENT
        among_best = rule.best is None or cutoffs[column, record["model"]].admits(_badness(record, rule))
        fluency, least = _fluency(record, rule), rule.least_fluency
        if least is not None and fluency is None:
            raise without_fluency(f"These scores, by {record['model']}, have")
        if not among_best or (least is not None and fluency is not None and fluency < least):
            return record.get("flaw") or NOT_FLUENT
        if rule.max_ppl is not None and _ppl(record, rule) >= rule.max_ppl:
            return REPEATS_ITSELF if ppl_of(record) < rule.max_ppl else NOT_FLUENT
        return TOO_PREDICTABLE if ppl_of(record) < (rule.min_ppl or 0) else KEPT

    for records in rows():
        found = [verdict(*each) for each in enumerate(records)]
        yield FAILED if FAILED in found else next((each for each in found if each != KEPT), KEPT)


def failing_lines(record: Record, rule: FilterOptions) -> list[Span]:
    """A line with no final stop must follow one that has, and that passes: links read just as subheadings do."""
    lines, least = record["lines"], rule.least_fluency or 0
    is_sure = [fluency >= least and has_stop for _, _, fluency, has_stop in lines]
    return [
        (start, end)
        for at, (start, end, fluency, _) in enumerate(lines)
        if fluency < least or (len(lines) > 1 and not any(is_sure[max(0, at - 1) : at + 1]))
    ]


def _fault(record: Record, rule: FilterOptions) -> str | None:
    """Why a text is dropped whatever the limits are."""
    if record.get("error") == NEITHER_LANGUAGE or record.get("flaw") == OTHER_LANGUAGE:
        return OTHER_LANGUAGE
    if record.get("error") == "The text is empty." or record.get("flaw") == EMPTY:
        return EMPTY
    if record.get("error"):
        return FAILED
    if record.get("fluency") == 0 and record.get("flaw"):  # No model read it, so it is among no model's best.
        return str(record["flaw"])
    # A report from before the scoring rules were numbered cannot tell what a text's repeats earned.
    unjudged = is_repetitive(record) and "|rules:" not in (record.get("signature") or "")
    return REPEATS_ITSELF if unjudged and not rule.keep_repetitive else None


def _ppl(record: Record, rule: FilterOptions) -> float:
    return float((not rule.keep_repetitive and record.get("unrepeated_ppl")) or ppl_of(record))


def _fluency(record: Record, rule: FilterOptions) -> float | None:
    return ACCEPTABLE if rule.keep_repetitive and record.get("flaw") == REPEATS_ITSELF else record.get("fluency")


def _badness(record: Record, rule: FilterOptions) -> float:
    return _ppl(record, rule) if (fluency := _fluency(record, rule)) is None else -fluency


def _cutoffs(rows: ScoredRows, rule: FilterOptions, percentage: float) -> dict[tuple[int, str], _Cutoff]:
    """For each column and model."""
    values: dict[tuple[int, str], array[float]] = defaultdict(lambda: array("d"))
    for records in rows():
        for column, record in enumerate(records):
            if not record.get("error"):
                values[column, record["model"]].append(math.nan if _fault(record, rule) else _badness(record, rule))
    cutoffs = {}
    for key, listed in values.items():
        (ordered := np.frombuffer(listed)).sort()
        best = ordered[: min(math.ceil(round(len(ordered) * percentage / 100, 6)), np.searchsorted(ordered, math.nan))]
        cutoffs[key] = _Cutoff(float(best[-1]), int((best == best[-1]).sum())) if len(best) else _Cutoff(-math.inf, 0)
    return cutoffs
