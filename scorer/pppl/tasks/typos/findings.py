"""What a check of one text gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pppl.tasks.typos.slips import Kind
from pppl.text.edits import Edit, EditedText
from pppl.types import Record

SURE = 0.9
"""The least confidence at which a finding is applied without a person's review."""


class Suggestion(NamedTuple):
    text: str
    gain: float
    """How much it raises the log-probability of itself and its neighbours."""


class Finding(NamedTuple):
    """An insertion has an empty span, and a deletion an empty suggestion."""

    start: int
    end: int
    original: str
    suggestions: list[Suggestion]
    """Best first."""
    confidence: float
    """The chance that the first suggestion is right."""
    kind: Kind

    @property
    def edit(self) -> Edit:
        return Edit(self.start, self.end, self.suggestions[0].text)

    def to_dict(self) -> Record:
        return self._asdict() | {"suggestions": [each._asdict() for each in self.suggestions]}


def applied(text: str, findings: Iterable[Finding]) -> EditedText:
    return EditedText(text, sorted(finding.edit for finding in findings))


@dataclass
class Checked:
    text: str
    findings: list[Finding] = field(default_factory=list)
    """In order. They never overlap."""
    error: str | None = None
    """Why the text, or a part of it, was not checked. The other parts may still have findings."""

    @property
    def corrected(self) -> str:
        return applied(self.text, self.findings).text

    def to_dict(self) -> Record:
        record = {"text": self.text, "corrected": self.corrected, "findings": [f.to_dict() for f in self.findings]}
        return record | ({"error": self.error} if self.error else {})
