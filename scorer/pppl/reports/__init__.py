"""Records to bytes, one file per format."""

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import IO, Literal, get_args

from pppl.errors import PpplError
from pppl.files import extension
from pppl.types import Record

Format = Literal["table", "json", "jsonl", "tsv", "csv", "html"]
Columns = Sequence[str] | None
"""The names in the records' `fields`, or None if they can be known only from the records."""
Writer = Callable[[Iterable[Record], IO[bytes], Columns], None]

_WRITERS: dict[Format, str] = {
    "table": "table.write_table",
    "json": "strict_json.write_json",
    "jsonl": "strict_json.write_jsonl",
    "tsv": "delimited.write_tsv",
    "csv": "delimited.write_csv",
    "html": "page.write_html",
}
_EXTENSIONS: dict[str, Format] = {name: name for name in get_args(Format) if name != "table"}
_EXTENSIONS |= {"txt": "table", "ndjson": "jsonl", "htm": "html"}


def format_of(output: Path) -> Format:
    if (found := _EXTENSIONS.get(extension(output))) is None:
        raise PpplError(f"Cannot tell the format of {output}. End it in .{', .'.join(_EXTENSIONS)}, or pass --format.")
    return found


def write_report(format: Format, records: Iterable[Record], stream: IO[bytes], columns: Columns = None) -> None:
    if format not in _WRITERS:
        raise PpplError(f"format must be one of {', '.join(_WRITERS)}, not {format!r}.")
    module, name = _WRITERS[format].split(".")
    writer: Writer = getattr(import_module(f"{__name__}.{module}"), name)
    writer(records, stream, columns)
