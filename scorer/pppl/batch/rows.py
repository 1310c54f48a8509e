"""A file of any supported format as a stream of rows, each with a text."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Literal

from pppl.batch import cells, header
from pppl.batch.json_lines import json_rows, text_key
from pppl.batch.lines import STDIN, Line, Lines, Row, failure, open_bytes
from pppl.errors import PpplError
from pppl.files import extension
from pppl.options import OptionSet, option

InputFormat = Literal["txt", "tsv", "csv", "jsonl"]
TEXT_NAMES = ("text", "sentence")
NO_TEXTS = "The input has no texts."

_FORMATS: dict[str, InputFormat] = {
    "tsv": "tsv",
    "tab": "tsv",
    "csv": "csv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
}
_NOT_ROWS = {"xlsx", "xls", "ods", "docx", "doc", "pdf", "parquet", "zip", "json"}
_SAMPLE_LINES = 100
_SAMPLE_CHARACTERS = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Encoding(OptionSet):
    """How a file is read."""

    encoding: str = option("utf-8", "For a file with no byte-order mark, such as gb18030.")


@dataclass(frozen=True, kw_only=True)
class InputOptions(Encoding):
    """How a file is read."""

    column: str | None = option(
        None, "Name or number (from 1) of the column with the text; by default `text` or `sentence`."
    )
    input_format: InputFormat | None = option(None, "By default the file's extension says.")
    header: bool | None = option(
        None, "Whether a table has a header, where that cannot be seen.", flags=["--header/--no-header"]
    )


@dataclass(frozen=True)
class Table:
    rows: Iterator[Row]
    columns: Sequence[str] | None = field(default=())
    """The names in every row's `fields`, or None where rows may differ."""
    preamble: str = ""
    """All that stands before the first row, as it was written."""
    codec: str = "utf-8"


def _format_of(path: Path) -> InputFormat:
    if (kind := extension(path)) in _NOT_ROWS:
        raise PpplError(
            f"Cannot read a .{kind} file. Save it as CSV, TSV, JSON Lines or plain text; "
            "if it is one of those already, say which with --input-format."
        )
    return _FORMATS.get(kind, "txt")


@contextmanager
def open_table(
    path: str | os.PathLike[str], options: InputOptions | None = None, names: Sequence[str] = TEXT_NAMES
) -> Iterator[Table]:
    with open_bytes(Path(path)) as stream:
        yield read_table(stream, Path(path), options or InputOptions(), names)


def read_table(stream: IO[bytes], path: Path, options: InputOptions, names: Sequence[str] = TEXT_NAMES) -> Table:
    """`path` only names the stream, and tells its format. `names` are what a text column is called."""
    kind = options.input_format or _format_of(path)
    source = Lines(stream, "standard input" if path == STDIN else str(path), options.encoding)
    if kind == "txt":
        if options.column not in (None, "1"):
            raise PpplError(f"{source.name} is read as plain text, which has no columns. Pass --input-format.")
        rows = _text_rows(source)
        above = "".join(row.raw for row in islice(rows, int(bool(options.header))))
        return Table(rows, (), source.byte_order_mark + above, source.codec)
    lines = iter(source)
    sample = _sample(lines)
    if kind == "jsonl":
        key = text_key(sample, options.column, names, source.name)
        return Table(json_rows(chain(sample, lines), key), None, source.byte_order_mark, source.codec)
    return _delimited(source, sample, lines, kind, options, names)


def _sample(lines: Iterator[Line]) -> list[Line]:
    sample, filled, size = [], 0, 0
    for line in lines:
        sample.append(line)
        filled += bool(line.raw.strip(" \t\r\n,;"))
        size += len(line.raw)
        if filled >= _SAMPLE_LINES or size >= _SAMPLE_CHARACTERS:
            break
    return sample


def _text_rows(lines: Iterable[Line]) -> Iterator[Row]:
    for number, raw, problem in lines:
        if problem or raw.strip():
            yield Row(number, raw.rstrip("\r\n"), {}, raw, failure(number, problem))


def _filled(rows: Iterable[cells.Cells]) -> Iterator[cells.Cells]:
    return (row for row in rows if row.problem or row.width)


def _delimited(
    source: Lines,
    sample: list[Line],
    rest: Iterator[Line],
    kind: str,
    options: InputOptions,
    names: Sequence[str],
) -> Table:
    hint = sample[0].raw.strip().lower() if sample else ""
    declared = hint[4] if len(hint) == 5 and hint.startswith("sep=") else None  # Excel's own first line.
    body = sample[bool(declared) :]
    wanted = [header.plain(options.column), *names] if options.column else names
    is_spaced = cache(partial(cells.is_spaced, body))

    def unquoted(lines: Iterable[Line], delimiter: str) -> Iterator[cells.Cells]:
        return _filled(cells.quoted(lines, delimiter, is_spaced(delimiter)))

    @cache
    def fitness(delimiter: str) -> tuple[int, int]:
        rows = list(unquoted(body, delimiter))
        at, usual = header.named_header(rows, wanted), header.usual_width(rows)
        return (0 if at is None else rows[at].width), sum(row.width == usual > 1 for row in rows)

    def split(lines: Iterable[Line]) -> Iterator[cells.Cells]:
        return unquoted(lines, delimiter) if kind == "csv" or quoted_header else _filled(cells.tab_separated(lines))

    delimiter = declared or max("\t,;" if kind == "tsv" else ",;\t", key=fitness)
    # A TSV whose header can be read only by CSV's rules was written by them.
    quoted_header = (
        kind == "tsv"
        and options.header is not False
        and fitness(delimiter)[0] > 0
        and header.named_header(list(_filled(cells.tab_separated(body))), wanted) is None
    )
    if quoted_header and delimiter != "\t":
        raise PpplError(
            f"{source.name} seems to have a header separated by {delimiter!r}, not by tabs. "
            "Pass --input-format csv, or --input-format txt if each line is a text."
        )
    if not (first_rows := list(split(body))):
        return Table(iter(()), (), source.byte_order_mark, source.codec)
    layout = header.find_layout(first_rows, options.column, options.header, names, source.name)
    data = split(chain(body, rest))
    last = max((row for row in islice(data, layout.skipped)), default=None)
    above = [line.raw for line in sample if line.number < last.line] + [last.raw] if last else []
    others = [name for index, name in enumerate(layout.columns) if index != layout.text]
    return Table(_table_rows(data, layout, others), others, source.byte_order_mark + "".join(above), source.codec)


def _table_rows(data: Iterable[cells.Cells], layout: header.Layout, others: list[str]) -> Iterator[Row]:
    width = len(layout.columns)
    for row in data:
        values, problem = row.cells, row.problem
        if len(values) > width and row.width > width:
            problem = problem or f"has {row.width} cells where the table has {width}: is there a stray separator?"
        elif len(values) <= layout.text:
            problem = problem or f"has only {len(values)} of the table's {width} cells, and no text"
        if problem:
            # Its cells cannot be trusted, so the whole row stands in for the text.
            yield Row(row.line, row.raw.rstrip("\r\n"), {}, row.raw, failure(row.line, problem))
        else:
            values = values + [""] * (width - len(values))
            text = values.pop(layout.text)
            yield Row(row.line, text, dict(zip(others, values, strict=False)), row.raw)
