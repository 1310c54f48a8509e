"""A file of any supported format as a stream of rows, each with a text."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import orjson

from pppl.batch import cells, header
from pppl.batch.lines import STDIN, Line, Lines, open_bytes
from pppl.errors import PpplError, first_line
from pppl.files import extension
from pppl.options import OptionSet, option

InputFormat = Literal["txt", "tsv", "csv", "jsonl"]
TEXT_NAMES = ("text", "sentence")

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
class InputOptions(OptionSet):
    """How a file is read."""

    column: str | None = option(
        None, "Name or number (from 1) of the column with the text; by default `text` or `sentence`."
    )
    input_format: InputFormat | None = option(None, "By default the file's extension says.")
    encoding: str = option("utf-8", "For a file with no byte-order mark, such as gb18030.")
    header: bool | None = option(
        None, "Whether a table has a header, where that cannot be seen.", flags=["--header/--no-header"]
    )


class Row(NamedTuple):
    line: int | None
    text: str
    fields: dict[str, Any] | None = None
    """The other columns."""
    raw: str = ""
    error: str | None = None

    @property
    def usable(self) -> str:
        """What to score. An empty text keeps the place of a row that could not be read."""
        return "" if self.error else self.text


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
        rows = islice(_text_rows(source), int(bool(options.header)), None)
        return Table(rows, (), source.byte_order_mark, source.codec)
    lines = iter(source)
    sample = _sample(lines)
    if kind == "jsonl":
        key = _text_key(sample, options.column, names, source.name)
        return Table(_json_rows(chain(sample, lines), key), None, source.byte_order_mark, source.codec)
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


def _failure(line: int, problem: str | None) -> str | None:
    return problem and f"Line {line} {problem}."


def _text_rows(lines: Iterable[Line]) -> Iterator[Row]:
    for number, raw, problem in lines:
        if problem or raw.strip():
            yield Row(number, raw.rstrip("\r\n"), {}, raw, _failure(number, problem))


def _whole_number(digits: str) -> int | str:
    """Reports hold 64-bit integers. A longer one keeps its digits as text."""
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**64 else digits


_DECODER = json.JSONDecoder(parse_int=_whole_number, strict=False)


def json_values(lines: Iterable[Line]) -> Iterator[tuple[Line, Any, str | None]]:
    """Each line that is not blank, with its value or else its error."""
    for line in lines:
        value, problem = None, line.problem
        if not problem and not line.raw.strip():
            continue
        try:
            if not problem:
                value = _DECODER.decode(line.raw)
                orjson.dumps([[value]])  # What no report could hold is this row's failure, not the job's.
        except (ValueError, RecursionError, orjson.JSONEncodeError) as error:
            value, problem = None, f"is not usable JSON: {getattr(error, 'msg', first_line(error))}"
        yield line, value, _failure(line.number, problem)


def _text_key(sample: list[Line], column: str | None, names: Sequence[str], source: str) -> str:
    values = [value for _, value, _ in json_values(sample)]
    keys = list({key: None for value in values if isinstance(value, dict) for key in value})
    if not keys:
        if values and not any(isinstance(value, str) for value in values):
            raise PpplError(f"{source} is not JSON Lines, which has one whole object on each line.")
        return names[0]
    if column in keys:
        return str(column)
    if column and column.isdecimal() and 0 < int(column) <= len(keys):
        return str(keys[int(column) - 1])
    wanted = [header.plain(column)] if column else names
    spellings = list({header.plain(key): key for key in reversed(keys)}.values())[::-1]
    return str(spellings[header.only_match(spellings, wanted, source)])


def _json_rows(lines: Iterable[Line], key: str) -> Iterator[Row]:
    for (number, raw, _), value, error in json_values(lines):
        if isinstance(value, str):
            value = {key: value}
        if not isinstance(value, dict):
            yield Row(number, raw.strip(), {}, raw, error or _failure(number, "is not a JSON object"))
            continue
        own = key if key in value else next((k for k in value if header.plain(k) == header.plain(key)), key)
        if isinstance(value.get(own), str):
            yield Row(number, value.pop(own), value, raw)
        else:
            yield Row(number, "", value, raw, _failure(number, f"has no text under {key!r}"))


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

    def fitness(delimiter: str) -> tuple[int, int]:
        rows = list(_filled(cells.quoted(body, delimiter)))
        at, usual = header.named_header(rows, wanted), header.usual_width(rows)
        return (0 if at is None else rows[at].width), sum(row.width == usual > 1 for row in rows)

    def split(lines: Iterable[Line]) -> Iterator[cells.Cells]:
        return _filled(cells.quoted(lines, delimiter) if kind == "csv" or quoted_header else cells.tab_separated(lines))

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
            yield Row(row.line, row.raw.rstrip("\r\n"), {}, row.raw, _failure(row.line, problem))
        else:
            values = values + [""] * (width - len(values))
            text = values.pop(layout.text)
            yield Row(row.line, text, dict(zip(others, values, strict=False)), row.raw)
