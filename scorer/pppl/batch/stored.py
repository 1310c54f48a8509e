"""Reading a finished report back."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import ijson
import orjson

from pppl.batch.lines import Row, open_bytes
from pppl.batch.rows import InputOptions, open_table
from pppl.errors import PpplError, first_line
from pppl.files import extension
from pppl.reports.delimited import as_text_cell, on_one_line
from pppl.types import Record


class StoredReport:
    """Streams the records each time that it is gone through, with what filtering needs of them."""

    def __init__(self, path: Path) -> None:
        if extension(path) not in ("json", "jsonl", "tsv", "csv"):
            raise PpplError(f"Cannot reuse {path}: give a .json, .jsonl, .tsv or .csv report.")
        self._path = path

    def _raw_records(self) -> Iterator[Record]:
        if extension(self._path) in ("tsv", "csv"):
            with open_table(self._path, InputOptions(column="text")) as table:
                yield from ({"text": row.text, **(row.fields or {})} for row in table.rows)
        else:
            with open_bytes(self._path) as stream:
                is_array = extension(self._path) == "json"
                yield from (ijson.items(stream, "item", use_float=True) if is_array else map(orjson.loads, stream))

    def __iter__(self) -> Iterator[Record]:
        try:
            for record in self._raw_records():
                yield {
                    "text": record["text"],
                    "model": record["model"],
                    "error": record.get("error"),
                    "ppl": float(record["ppl"]) if record["ppl"] else None,
                    "repetition": float(record["repetition"] or 0),
                }
        except (KeyError, TypeError, ValueError, EOFError, zlib.error, ijson.JSONError) as error:
            raise PpplError(f"{self._path} is not a whole report of pppl score ({first_line(error)}).") from None

    @staticmethod
    def describes(record: Record, row: Row) -> bool:
        """Whether this is the row's text, as any report format would have written it. Leading spaces are not scored."""
        if record["text"] == row.text:
            return True
        cells = [as_text_cell(text) for text in (row.text, row.text.lstrip(" "))]
        return record["text"] in (row.text.lstrip(" "), *cells, *map(on_one_line, cells))
