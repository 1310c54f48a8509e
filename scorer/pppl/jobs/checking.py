"""Checking files: documents and tables go in, and findings at their places in the file come out."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pppl.documents.blocks import Block
from pppl.documents.formats import has_markup, is_word, read_blocks, sound
from pppl.errors import PpplError
from pppl.jobs.entries import Entry, Input, Reader, located, read_texts
from pppl.jobs.fixing import Change
from pppl.jobs.job import Results
from pppl.tables.lines import Line, Lines
from pppl.tables.options import InputOptions
from pppl.tables.source import Source
from pppl.tables.texts import Text
from pppl.tasks.check import DOCUMENT_REACH, SURE, Prose
from pppl.text.edits import Edit, EditedText
from pppl.types import Record


def read_ignore_list(path: Path) -> list[str]:
    """One word or name a line. A line that starts with # is a comment."""
    with path.open("rb") as file:
        try:
            entries = [sound(line).strip() for line in Lines(file, str(path), "utf-8")]
        except PpplError:
            raise PpplError(f"{path} is not UTF-8 text. Save it as such, with one word or name a line.") from None
    return [entry for entry in entries if entry and not entry.startswith("#")]


def read_prose(options: InputOptions) -> Reader:
    """A document has an entry for each block, which is its origin. A table has one for each text."""

    @contextmanager
    def read(source: Source) -> Iterator[Input]:
        if options.input_format or not has_markup(source.path):
            with read_texts(options)(source) as table:
                is_file = not (source.texts or source.is_pipe or source.copy)
                if table.layout.format != "txt" or not is_file or options.input_format or options.header:
                    yield table
                    return
        with closing(_Document(source, options.encoding)) as document:
            yield Input(document.entries(), share_read=document.share_read)

    return read


class _Document:
    def __init__(self, source: Source, encoding: str) -> None:
        self._source, self._blocks = source, read_blocks(source, encoding)
        self._share_given = 0.0

    def close(self) -> None:
        self._blocks.close()

    def share_read(self, done: int) -> float:
        return self._share_given

    def entries(self) -> Iterator[Entry]:
        section = self._next_section()
        if not section and has_markup(self._source.path):  # A page that is all code is clean, and no mistake.
            yield Entry(None, None)
        while section:
            document = "\n".join(block.prose for block in section if isinstance(block, Block))
            for block in section:
                if isinstance(block, Line):
                    error = PpplError(str(block.problem), line=block.number)
                    yield Entry("", block.number, error, Block({block.number: block.raw.rstrip("\r\n")}, ()))
                    continue
                self._share_given += self._share_of(block, document)
                yield Entry(Prose(block.prose, block.code, document), min(block.lines), origin=block)
            section = self._next_section()

    def _share_of(self, block: Block, section: str) -> float:
        if len(section) < DOCUMENT_REACH and (is_word(self._source.path) or len(section) > self._source.size):
            return len(block.prose) / len(section)
        return sum(len(line.encode()) + 1 for line in block.lines.values()) / self._source.size

    def _next_section(self) -> list[Block | Line]:
        """As much as is searched for recurring forms."""
        section, size = [], 0
        for block in self._blocks:
            section.append(block)
            if (size := size + len(block.prose if isinstance(block, Block) else block.raw)) > 2 * DOCUMENT_REACH:
                break
        return section


def _edit(finding: Record, choice: int = 0) -> Edit:
    return Edit(finding["start"], finding["end"], finding["suggestions"][choice]["text"])


def _applied(text: str, findings: Iterable[Record]) -> str:
    return EditedText(text, map(_edit, findings)).text


def _by_line(block: Block, findings: Iterable[Record]) -> dict[int, list[Record]]:
    """The findings of a block's prose, as findings of its lines."""
    placed: dict[int, list[Record]] = {number: [] for number in block.lines}
    for finding in findings:
        choices = [block.place(_edit(finding, choice)) for choice in range(len(finding["suggestions"]))]
        for number, (start, end, _) in choices[0].items():
            if placed[number] and placed[number][-1]["end"] > start:
                continue
            suggestions = [
                suggestion | {"text": edits[number].replacement}
                for suggestion, edits in zip(finding["suggestions"], choices, strict=True)
                if number in edits and edits[number][:2] == (start, end)
            ]
            own = {"start": start, "end": end, "original": block.lines[number][start:end], "suggestions": suggestions}
            placed[number].append(finding | own)
    return placed


@dataclass
class Findings:
    """Goes through a job's results once, and gives a record for each line, paragraph or cell."""

    results: Results
    mends: bool = False
    """Whether to keep the changes that the sure findings make."""
    found: int = 0
    sure: int = 0
    changes: list[Change] = field(default_factory=list)

    def __iter__(self) -> Iterator[Record]:
        for entry, result in self.results:
            name, is_cell = entry.file or self.results.name, isinstance(entry.origin, Text)
            for line, record in [(entry.line, located(result, entry))] if is_cell else _of_block(name, entry, result):
                sure = [finding for finding in record["findings"] if finding["confidence"] >= SURE]
                self.found += len(record["findings"])
                self.sure += len(sure)
                if sure and line and self.mends:
                    column = entry.origin.path if is_cell else None
                    self.changes.append(Change(name, line, column, record["text"], _applied(record["text"], sure)))
                yield record


def _of_block(name: str, entry: Entry, result: Record) -> Iterator[tuple[int | None, Record]]:
    block, unit = entry.origin, "paragraph" if is_word(Path(name)) else "line"
    for number, findings in _by_line(block, result["findings"]).items() if block else ():
        text, place = block.lines[number], {"file": name, unit: number}
        findings = [finding | place | {"column": finding["start"] + 1} for finding in findings]
        record = {"text": text, **place, "corrected": _applied(text, findings), "findings": findings, "fields": {}}
        yield number, record | ({"error": result["error"]} if "error" in result else {})
