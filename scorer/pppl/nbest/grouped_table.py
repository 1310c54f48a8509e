"""A table with a candidate in each row, and a column that names its group."""

from collections.abc import Iterator, Sequence
from typing import Any

from pppl.errors import Option, PpplError, TextError
from pppl.nbest.gathering import Listed, Member, as_number, gathered
from pppl.nbest.options import NbestOptions
from pppl.tables.table import TEXT_NAMES, Row, Table, Wanted, as_string
from pppl.tables.texts import Column, Columns, cell

_TEXT_NAMES = (*TEXT_NAMES, "hypothesis", "hyp", "candidate")


def wanted(options: NbestOptions) -> Wanted:
    return Wanted([*filter(None, [options.group_by]), *(options.column or ())], texts=2)


def read(table: Table, options: NbestOptions) -> Iterator[Listed]:
    columns = Columns(table)
    if not columns.sample:
        return
    reader = _Reader(table, columns, options)
    for members, share in gathered(map(reader.member, columns.rows)):
        rows = [member.content for member in members]
        try:
            yield Listed(rows[0].line, reader.id(rows[0]), reader.content(rows), share)
        except PpplError as error:
            yield Listed(rows[0].line, reader.id(rows[0]), error, share)


class _Reader:
    def __init__(self, table: Table, columns: Columns, options: NbestOptions) -> None:
        def usual(*names: str) -> Column | None:
            return columns.usual(names.__contains__)

        self._columns, self._layout = columns, table.layout
        self._group = columns.asked(str(options.group_by), "the group", "group_by")
        text = columns.asked(options.column[0], "the text", "column") if options.column else usual(*_TEXT_NAMES)
        if not text:
            raise columns.undecided("the text", Option("column"))
        self._text = text
        context = options.context_column and columns.asked(options.context_column, "the context", "context_column")
        self._shared = {"context": context or usual("context"), "reference": usual("reference", "ref")}
        self._scores = {
            score.name: (columns.asked(score.place, f"the {score.option} {score.name!r}", score.option), score.sign)
            for score in options.named_scores
        }
        named = [column for column, _ in self._scores.values()]
        self._numbers = {name: usual(name) for name in ("score", "rating") if usual(name) not in named}
        used = [self._group, text, *self._shared.values(), *named, *self._numbers.values()]
        self._used = {column[0] for column in used if column and len(column) == 1}

    def id(self, row: Row) -> Any:
        value = cell(row, self._group)
        return value if isinstance(value, int | None) else as_string(value).strip()

    def member(self, row: Row) -> Member:
        return Member(
            as_string(self.id(row)) or None,
            0,
            row.line,
            row._replace(raw=row.raw if self._layout.format == "xlsx" else ""),
        )

    def content(self, rows: Sequence[Row]) -> dict[str, Any]:
        if rows[0].error or self.id(rows[0]) in (None, ""):
            raise rows[0].error or TextError(f"The row has no {'.'.join(self._group)!r}.", line=rows[0].line)
        content: dict[str, Any] = {"candidates": list(map(self._candidate, rows))}
        for name, column in self._shared.items():
            # It may be written in every row of a group, or only in one.
            values = {self._columns.optional_text(row, column).strip() for row in rows} - {""} if column else set()
            if len(values) > 1:
                raise TextError(f"The rows of this group differ in their {name}.", line=rows[0].line)
            content[name] = values.pop() if values else None
        return content

    def _candidate(self, row: Row) -> dict[str, Any]:
        text = cell(row, self._text)
        if text is None and self._layout.format in ("json", "jsonl"):
            raise TextError(f"The row has no text under {'.'.join(self._text)!r}.", line=row.line)
        candidate = {name: value for name, value in row.cells.items() if name not in self._used}
        # A column that is not read as a candidate's text or score must not pass for one.
        candidate = {f"input_{name}" if name in ("text", "score") else name: value for name, value in candidate.items()}
        candidate["text"] = self._columns.optional_text(row, self._text)
        for name, column in self._numbers.items():
            if column and as_string(cell(row, column)).strip():
                candidate[name] = self._number(row, column)
        if self._scores:
            candidate["scores"] = {name: self._number(row, *source) for name, source in self._scores.items()}
        return candidate

    def _number(self, row: Row, column: Column, sign: int = 1) -> float:
        value = as_string(cell(row, column))
        if self._layout.dialect == ";":  # Spreadsheets separate cells so where the comma is the decimal mark.
            value = value.replace(",", ".")
        return as_number(value, f"{'.'.join(column)!r} on line {row.line}", sign)
