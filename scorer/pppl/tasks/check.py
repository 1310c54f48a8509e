"""Likely typos in texts of any length, with corrections."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import regex

from pppl.errors import Option, PpplError, TextError
from pppl.planners.passages import check_many, check_text
from pppl.score import writable
from pppl.scorer import Scorer
from pppl.tasks.base import Task
from pppl.tasks.typos.slips import Rules
from pppl.tasks.typos.weighing import Correction, weigh
from pppl.text.final_stop import with_full_stop
from pppl.text.language import is_chinese, language_of
from pppl.text.sentences import sentence_spans
from pppl.types import Record, Span

_TEXTS_AT_ONCE = _STRETCHES_AT_ONCE = 8
_ROUNDS = 3
_APART = 3  # Closer corrections may mend the same fault, so the weaker waits for the next round.
_RUNNER_UP = 0.5
_PAUSES = [regex.compile(pattern, regex.REVERSE) for pattern in (r"[，；：、,;:]\s*", r"\s+", r"(?s).")]


class Suggestion(NamedTuple):
    text: str
    gain: float
    """How much it raises the log-probability of itself and its neighbours."""


class Finding(NamedTuple):
    start: int
    end: int
    original: str
    suggestions: list[Suggestion]
    """Best first."""


def _applied(text: str, findings: Iterable[Finding], offset: int = 0) -> str:
    pieces, at = [], 0
    for start, end, _, suggestions in sorted(findings):
        pieces += [text[at : start - offset], suggestions[0].text]
        at = end - offset
    return "".join(pieces) + text[at:]


@dataclass
class Checked:
    text: str
    findings: list[Finding] = field(default_factory=list)
    error: str | None = None

    @property
    def corrected(self) -> str:
        return _applied(self.text, self.findings)

    def to_dict(self) -> Record:
        findings = [f._asdict() | {"suggestions": [each._asdict() for each in f.suggestions]} for f in self.findings]
        record = {"text": self.text, "corrected": self.corrected, "findings": findings}
        return record | ({"error": self.error} if self.error else {})


def rules_for(text: str) -> Rules:
    from pppl.tasks.typos import chinese, english  # Their dictionaries are slow to load.

    return chinese if is_chinese(text) else english


@dataclass
class Stretch:
    """A few sentences that are read together."""

    start: int
    source: str
    findings: list[Finding] = field(default_factory=list)

    @property
    def current(self) -> str:
        return with_full_stop(_applied(self.source, self.findings, self.start))

    def _original(self, span: Span) -> Span | None:
        """Where a span of `current` lies in the user's text; None if it has been corrected already."""
        start, end = span[0] + self.start, span[1] + self.start
        for done in sorted(self.findings):
            if end <= done.start:
                break
            if start < done.start + len(done.suggestions[0].text):
                return None
            growth = len(done.suggestions[0].text) - len(done.original)
            start, end = start - growth, end - growth
        return start, end

    def accept(self, corrections: Sequence[Correction]) -> bool:
        """Returns whether anything changed."""
        ranked, taken = sorted(corrections, key=lambda correction: -correction.evidence), dict[Span, Finding]()
        for best in ranked:
            start, end = best.slip.span
            crowded = any(start < other[1] + _APART and other[0] < end + _APART for other in taken)
            if best.evidence > 0 and not crowded and (span := self._original(best.slip.span)):
                rivals = [c for c in ranked if c.slip.span == best.slip.span and c.evidence > -_RUNNER_UP]
                original = self.source[span[0] - self.start : span[1] - self.start]
                taken[best.slip.span] = Finding(
                    *span, original, [Suggestion(c.slip.replacement, c.gain) for c in rivals]
                )
        self.findings += taken.values()
        return bool(taken)


def stretches(text: str) -> list[Stretch]:
    """Short enough that the cost stays linear, and cut at a sentence's end where there is one."""
    check_text(text)
    spans: list[Span] = []
    for start, end in sentence_spans(text):
        rules = rules_for(text[start:end])
        if spans and end - spans[-1][0] <= rules.stretch and rules is rules_for(text[slice(*spans[-1])]):
            start = spans.pop()[0]
        while end - start > 2 * rules.stretch:
            pauses = (pause.search(text, start + rules.stretch // 2, start + rules.stretch) for pause in _PAUSES)
            spans.append((start, start := next(filter(None, pauses)).end()))
        spans.append((start, end))
    return [Stretch(start, text[start:end]) for start, end in spans]


def _proofread(scorer: Scorer, waiting: list[Stretch]) -> None:
    """A corrected stretch is read again, since one typo can hide another."""
    for _ in range(_ROUNDS):
        alike: dict[Rules, list[Stretch]] = defaultdict(list)
        for stretch in waiting:
            alike[rules_for(stretch.source)].append(stretch)
        waiting = []
        for rules, some in alike.items():
            corrections = weigh(scorer, rules, [stretch.current for stretch in some])
            waiting += [stretch for stretch, found in zip(some, corrections, strict=True) if stretch.accept(found)]


@dataclass(frozen=True)
class Checking(Task[str, Checked]):
    def __post_init__(self) -> None:
        if self.scorer.options.masking != "token" or self.scorer.options.segmented:
            raise PpplError(
                "check chooses its own masking and words. Leave out ",
                Option("masking"),
                " and ",
                Option("segmented"),
                ".",
            )

    def work(self, item: str) -> float:
        """Once to read each stretch, and about as much again to confirm corrections."""
        try:
            return 2 * sum(self.scorer.work(stretch.current) for stretch in _checkable(item))
        except TextError:
            return 0

    def run(self, items: Iterable[str]) -> Iterator[Checked]:
        remaining = iter(items)
        while results := [Checked(text) for text in islice(remaining, _TEXTS_AT_ONCE)]:
            parts: list[tuple[Checked, Stretch]] = []
            for result in results:
                try:
                    parts += [(result, stretch) for stretch in _checkable(result.text)]
                except TextError as error:
                    result.text, result.error = writable(result.text), str(error)
            for first in range(0, len(parts), _STRETCHES_AT_ONCE):
                _proofread(self.scorer, [stretch for _, stretch in parts[first : first + _STRETCHES_AT_ONCE]])
            for result, stretch in parts:
                result.findings += sorted(stretch.findings)
            yield from results


def check(scorer: Scorer, texts: Iterable[str], **options: Any) -> Iterator[Checked]:
    """Lazy and in order."""
    check_many(texts)
    return Checking((scorer.using(**options),)).run(texts)


def _checkable(text: str) -> list[Stretch]:
    found = stretches(text)
    try:
        language_of(text)
    except TextError:
        raise TextError("The text is neither Chinese nor English, whose slips check knows.") from None
    return found
