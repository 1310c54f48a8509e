"""Bringing together what files list apart and in any order. It waits on disk, so memory stays level."""

import pickle
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from pppl.errors import PpplError, TextError
from pppl.files import decompressed
from pppl.score import writable
from pppl.tables.lines import Lines
from pppl.tasks.reranking.groups import MOST_CANDIDATES

# ESPnet prints a tensor, perhaps with its device.
_NUMBER = re.compile(r"(?:tensor\(\[?([^],)]*)\]?(?:, \w+=[^)]*)?\)|(.*))", re.DOTALL)


class Listed(NamedTuple):
    """A group as a file lists it."""

    line: int | None
    id: Any
    content: dict[str, Any] | PpplError
    """As JSON Lines would have it."""
    share_read: float | None = None
    """Of all groups, where the place in the file does not tell."""


class Member(NamedTuple):
    """One candidate of a group."""

    group: str | None
    """None if even that cannot be read. It then stands alone."""
    number: int
    """Its place in the group. Equal numbers stay in the file's order."""
    line: int | None
    content: Any


def gathered(members: Iterable[Member]) -> Iterator[tuple[list[Member], float]]:
    """Groups in the order of their first members, each with the share given so far. A huge one is cut short."""
    with closing(sqlite3.connect("")) as database:  # With no name, the database is a temporary file.
        database.execute("CREATE TABLE members (key, number, member)")
        inserted = database.executemany(
            "INSERT INTO members VALUES (?, ?, ?)",
            (
                (index if member.group is None else ascii(member.group), member.number, pickle.dumps(member))
                for index, member in enumerate(members)
            ),
        )
        rows = database.execute(
            "SELECT key, member FROM members ORDER BY min(rowid) OVER (PARTITION BY key), number, rowid"
        )
        given = 0
        for _, same in groupby(rows, lambda row: row[0]):
            group = [pickle.loads(member) for _, member in islice(same, MOST_CANDIDATES + 1)]
            given += len(group)
            yield group, given / inserted.rowcount


class KeyedLine(NamedTuple):
    number: int
    key: str
    value: str
    problem: str | None


def keyed_lines(lines: Lines) -> Iterator[KeyedLine]:
    """Kaldi's text tables: each line is a key, white space and a value."""
    for number, raw, problem in lines:
        if parts := raw.split(maxsplit=1):
            yield KeyedLine(number, parts[0], "".join(parts[1:]).rstrip(), problem)


def keyed_file(path: Path, encoding: str) -> Iterator[KeyedLine]:
    with path.open("rb") as file:
        yield from keyed_lines(Lines(decompressed(file, path), str(path), encoding))


class Lookup:
    """The values of keyed files, by a name for their kind and their key."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE lines (name, key, value, file, line, PRIMARY KEY (name, key))")

    def close(self) -> None:
        self._database.close()

    def add(self, name: str, path: Path, suffix: str = "") -> None:
        """`suffix` is added to each key."""
        for line, key, value, problem in keyed_file(path, self._encoding):
            if problem:
                raise PpplError(f"Line {line} of {path}: {problem}")
            row = name, key + suffix, value, writable(str(path)), line
            if not self._database.execute("INSERT OR IGNORE INTO lines VALUES (?, ?, ?, ?, ?)", row).rowcount:
                other, place = self.find(name, key + suffix) or ("", "")
                if other != value:
                    raise PpplError(f"Line {line} of {path} gives {key!r} another value than {place} does.")

    def find(self, name: str, key: str) -> tuple[str, str] | None:
        """The value, and where it stands."""
        query = "SELECT value, 'line ' || line || ' of ' || file FROM lines WHERE name = ? AND key = ?"
        found: tuple[str, str] | None = self._database.execute(query, (name, key)).fetchone()
        return found


def as_number(value: Any, place: str, sign: int = 1) -> float:
    """Raises `TextError` unless it is a number, or is written as one."""
    written = _NUMBER.fullmatch(str(value).strip().replace("−", "-"))
    assert written
    try:
        if abs(number := float(written[1] or written[2] or "")) < 1e100:
            return 0.0 + sign * number
    except ValueError:
        pass
    raise TextError(f"There is no finite number in {place}, but {str(value)[:40]!r}.")
