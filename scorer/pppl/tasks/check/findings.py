"""What a check of one text gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from pppl.tasks.check.candidates import Kind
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
    fixable: bool = True
    """False if taking the first suggestion would change a document's markup, its code or the target of a link."""
    fixed: bool = False
    """Whether it has been mended in a file."""

    @property
    def edit(self) -> Edit:
        return Edit(self.start, self.end, self.suggestions[0].text)

    @property
    def is_sure(self) -> bool:
        return self.fixable and self.confidence >= SURE

    def shifted(self, by: int) -> Self:
        return self._replace(start=self.start + by, end=self.end + by)

    def to_dict(self) -> Record:
        return self._asdict() | {"suggestions": [each._asdict() for each in self.suggestions]}


class Unread(NamedTuple):
    """A part of a text that was not checked."""

    start: int
    end: int
    error: str


def applied(text: str, findings: Iterable[Finding]) -> EditedText:
    return EditedText(text, sorted(finding.edit for finding in findings if finding.fixable))


@dataclass
class Checked:
    text: str
    findings: list[Finding] = field(default_factory=list)
    """In order. Those that are fixable never overlap."""
    error: str | None = None
    """Why the text, or a part of it, was not checked. The other parts may still have findings."""
    unread: list[Unread] = field(default_factory=list)
    file: str | None = None
    line: int | None = None
    """Of its file, on which the text starts."""

    @property
    def corrected(self) -> str:
        return applied(self.text, self.findings).text

    def to_dict(self) -> Record:
        record = {"text": self.text, "corrected": self.corrected, "findings": [f.to_dict() for f in self.findings]}
        return record | ({"error": self.error, "unread": [u._asdict() for u in self.unread]} if self.error else {})

    @classmethod
    def from_dict(cls, record: Record) -> Self:
        findings = [
            Finding(**each | {"suggestions": [Suggestion(**one) for one in each["suggestions"]]})
            for each in record.get("findings", ())
        ]
        unread = [Unread(**each) for each in record.get("unread", ())]
        return cls(record.get("text", ""), findings, record.get("error"), unread)
