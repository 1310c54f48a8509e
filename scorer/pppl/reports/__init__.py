"""Results as people and programs read them. The formats of tables are in `tables/`."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, Literal

from pppl.errors import Option, PpplError
from pppl.io.files import extension
from pppl.reports.records import Columns, write_flat, write_json, write_jsonl
from pppl.types import Record

Format = Literal["table", "json", "jsonl", "tsv", "csv", "parquet", "xlsx", "html"]

_EXTENSIONS: dict[str, Format] = {
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "tsv": "tsv",
    "csv": "csv",
    "parquet": "parquet",
    "xlsx": "xlsx",
    "html": "html",
    "htm": "html",
    "txt": "table",
}


def format_of(output: Path) -> Format:
    if (found := _EXTENSIONS.get(extension(output))) is None:
        raise PpplError(
            f"Cannot tell the format of {output}. End it in .{', .'.join(_EXTENSIONS)}, or in / for a folder, or pass ",
            *(Option("format"), "."),
        )
    return found


def write_report(
    format: Format, records: Iterable[Record], stream: IO[bytes], columns: Columns = None, title: str = "pppl score"
) -> None:
    """The records of `pppl score`, in any format."""
    if format == "json":
        write_json(records, stream)
    elif format == "jsonl":
        write_jsonl(records, stream)
    elif format == "table":
        from pppl.reports.shading import write_table

        write_table(records, stream)
    elif format == "html":
        from pppl.reports.page import write_html

        write_html(records, stream, columns, title)
    else:
        write_flat(format, records, stream, columns)
