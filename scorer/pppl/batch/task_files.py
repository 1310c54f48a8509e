"""The files of `rank` and `pairs`: groups of candidates, saved weights and minimal pairs."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import orjson

from pppl.batch.header import UndecidedColumn, plain
from pppl.batch.json_lines import json_values
from pppl.batch.lines import Lines, Row, open_bytes
from pppl.batch.rows import InputOptions, open_table
from pppl.errors import PpplError, TextError
from pppl.files import writing
from pppl.reports.strict_json import write_document
from pppl.tasks.pairs import Pair
from pppl.tasks.rank import Group, Weights

_WEIGHTS_FORMAT = 1
_GOOD = ("sentence_good", "good", "grammatical", "acceptable", "correct")
_BAD = ("sentence_bad", "bad", "ungrammatical", "unacceptable", "incorrect", "wrong")
_GROUPS = ("linguistics_term", "phenomenon")


def read_groups(path: Path, encoding: str = "utf-8") -> Iterator[Group | str]:
    """Each line's group, or what is wrong with it. A group with no id gets its line number."""
    with open_bytes(path) as stream:
        for line, value, error in json_values(Lines(stream, str(path), encoding)):
            try:
                group = error or Group.of(value)
            except TextError as problem:
                group = f"Line {line.number}: {problem}"
            yield group._replace(id=line.number) if isinstance(group, Group) and group.id is None else group


def save_weights(weights: Weights, path: Path) -> None:
    with writing(path) as stream:
        write_document({"format": _WEIGHTS_FORMAT, **asdict(weights)}, stream)


def load_weights(path: Path) -> Weights:
    try:
        stored = orjson.loads(path.read_text("utf-8-sig"))
        if stored.get("format", _WEIGHTS_FORMAT) > _WEIGHTS_FORMAT:
            raise PpplError(f"{path} is from a newer pppl. Upgrade pppl to use it.")
        return Weights(
            float(stored["prior"]), float(stored["logprob"]), float(stored["length"]), stored.get("fitted_with")
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        raise PpplError(f'{path} must be a JSON object with the numbers "prior", "logprob" and "length".') from None


def read_pairs(path: Path, reading: InputOptions, group_by: str | None) -> Iterator[Pair | str]:
    """Each row's pair, or what is wrong with it. With no known names, a table is good sentence, then bad."""
    try:
        with open_table(path, reading, _GOOD) as table:
            yield from (_pair(row, path, group_by) for row in table.rows)
    except UndecidedColumn:
        if reading.column:
            raise
        for index, entry in enumerate(read_pairs(path, replace(reading, column="1"), group_by)):
            if not index and reading.header is None and isinstance(entry, Pair) and plain(entry.good) in _BAD:
                raise PpplError(
                    f"{path} has a column {entry.good!r}, but none named good. "
                    "Name it with --column, or pass --no-header."
                ) from None
            yield entry


def _pair(row: Row, path: Path, group_by: str | None) -> Pair | str:
    if row.error:
        return row.error
    fields = {plain(name): value for name, value in (row.fields or {}).items()}
    others = [value for name, value in fields.items() if name != plain(group_by or "")]
    bad = next((fields[name] for name in _BAD if name in fields), others[0] if len(others) == 1 else None)
    if not isinstance(bad, str):
        table = "" if fields else " A table needs the extension .tsv or .csv, or --input-format."
        return f"Line {row.line} is not a pair: give two columns, or name them good and bad.{table}"
    if group_by and plain(group_by) not in fields:
        raise PpplError(f"{path} has no {group_by!r} to group by. It has: {', '.join(row.fields or {})}.")
    group = next((fields[name] for name in ([plain(group_by)] if group_by else _GROUPS) if name in fields), None)
    return Pair(row.text, bad, None if group is None else str(group))
