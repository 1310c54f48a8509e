"""A row with one text replaced. In a file of lines, every other byte of the row stays."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pppl.tables.delimited import quoted
from pppl.tables.json_lines import DECODER
from pppl.tables.table import Layout, Row
from pppl.tables.texts import Column, own_key

_JSON_GAP = re.compile(r"[\s,:]*")


def with_text(layout: Layout, row: Row, column: Column, new: str) -> Row:
    """For `write_rows`. The row must have a text in that column. The result can be edited again."""
    cells, raw = _replaced(dict(row.cells), column, new), row.raw
    if layout.format == "txt":
        raw = new + raw[len(raw.rstrip("\r\n")) :]
    elif layout.format in ("tsv", "csv"):
        raw = _in_delimited(raw, list(row.cells.values()), list(row.cells).index(column[0]), new, layout)
    elif layout.format in ("jsonl", "json"):
        start, end = _json_span(raw, column)
        raw = raw[:start] + json.dumps(new, ensure_ascii=raw.isascii() and "\\u" in raw) + raw[end:]
    elif layout.format == "parquet":
        from pppl.tables.parquet import with_cell

        name = own_key(row.cells, column[0])
        raw = with_cell(raw, list(cells).index(name), cells[name])
    return row._replace(cells=cells, raw=raw)


def _replaced(value: Any, column: Column, new: str) -> Any:
    if not column:
        return new
    key = own_key(value, column[0])
    copy = value.copy()
    copy[key] = _replaced(value[key], column[1:], new)
    return copy


def _in_delimited(raw: str, cells: list[str], index: int, new: str, layout: Layout) -> str:
    """Follows the cells that were read through the row, to find how each was written."""
    end = -1
    for cell in cells[: index + 1]:
        start = end + 1
        if not cell.startswith(" "):  # In a typed table, spaces after a separator are no part of the cell.
            start = len(raw) - len(raw[start:].lstrip(" "))
        is_quoted = raw.startswith(quoted(cell), start) and raw[start + len(quoted(cell)) :][:1] in (
            *("", "\r", "\n", layout.dialect),
        )
        end = start + len(quoted(cell) if is_quoted else cell)
    special = f"\r\n{layout.dialect}" + '"' * (layout.format == "csv")
    needs_quotes = any(mark in new and mark not in cells[index] for mark in special)
    return raw[:start] + (quoted(new) if is_quoted or needs_quotes else new) + raw[end:]


def _json_span(raw: str, column: Column) -> tuple[int, int]:
    start, end = next(_json_values(raw, 0))[1:]
    for name in column if raw[start] != '"' else ():  # A text by itself is the whole row.
        inside = list(_json_values(raw[: end - 1], start + 1))
        keys = [key for key, *_ in inside[::2]]
        spans = dict(zip(keys, inside[1::2], strict=True)) if raw[start] == "{" else inside
        _, start, end = spans[own_key(spans, name)]
    return start, end


def _json_values(raw: str, at: int) -> Iterator[tuple[Any, int, int]]:
    """The keys and values that follow one another from `at`, each with its span."""
    while (start := _JSON_GAP.match(raw, at).end()) < len(raw):  # type: ignore[union-attr]
        value, at = DECODER.raw_decode(raw, start)
        yield value, start, at
