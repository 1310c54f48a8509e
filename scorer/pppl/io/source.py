"""Where rows come from: a file, a pipe, or texts that were given directly."""

import hashlib
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self, cast

from pppl.io.files import SHARED_MODE, STDIN, decompressed, is_stream, shown
from pppl.io.formats import FORMATS, read_table
from pppl.io.options import TableOptions
from pppl.io.table import Layout, Row, Table, Wanted, with_implied


@dataclass(frozen=True)
class Source:
    path: Path = STDIN
    texts: Sequence[str] = ()
    """If given, they are the rows."""
    copy: IO[bytes] | None = None
    """All that a pipe held. The file has no name, so not even a kill leaves it behind."""
    inner_path: Path | None = None
    """Where it lies in the folder that was given."""
    partition: Mapping[str, str | int | None] = field(default_factory=dict)
    """The columns that its folders' names hold, as in `lang=en/`, where the output has no such folders."""
    partition_types: Mapping[str, type] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "text" if self.texts else "standard input" if self.path == STDIN else shown(self.path)

    @property
    def inner_name(self) -> Path:
        return self.inner_path or Path(self.path.name)

    @property
    def is_pipe(self) -> bool:
        """Whether it can be read only once."""
        return not self.texts and not self.copy and (self.path == STDIN or is_stream(self.path))

    @property
    def is_typed(self) -> bool:
        return self.is_pipe and self.path == STDIN and sys.stdin.isatty()

    @property
    def size(self) -> int:
        return len(self.texts) or (self.copy.seek(0, os.SEEK_END) if self.copy else self.path.stat().st_size)

    @contextmanager
    def stored_bytes(self) -> Iterator[IO[bytes]]:
        if self.copy:
            yield io.BufferedReader(_CopyReader(self.copy))
        elif self.path == STDIN:
            yield sys.stdin.buffer
        else:
            with self.path.open("rb") as file:
                yield file

    @contextmanager
    def open(self, options: TableOptions, wanted: Wanted) -> Iterator[Table]:
        if self.texts:
            rows = (Row(None, {"text": text}) for text in self.texts)
            yield Table("the given text", Layout("txt", ["text"]), rows, lambda done: done / len(self.texts))
            return
        if self.is_typed and not options.input_format:
            options = replace(options, input_format="txt")
        with self.stored_bytes() as stored:
            table = read_table(decompressed(stored, self.path), self.path, options, wanted)
            if self.partition and table.layout.format != "txt":
                table = with_implied(table, self.partition, self.partition_types)
            used, size = table.share_read, 1 if self.is_pipe else max(1, self.size)
            # A file of lines is fetched a buffer at a time, and the others whole.
            if used and table.layout.format and FORMATS[table.layout.format].has_lines:
                table = table._replace(
                    share_read=lambda done: 1 if stored.closed else used(done) * stored.tell() / size
                )
            yield table

    @contextmanager
    def copied(self) -> Iterator[Self]:
        """A pipe as a source that can be read again."""
        if not self.is_pipe:
            yield self
            return
        with self.stored_bytes() as pipe, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(pipe, copy)
            yield replace(self, copy=copy)

    def digest(self) -> str:
        if self.texts:
            return hashlib.sha256(ascii(self.texts).encode()).hexdigest()
        with self.stored_bytes() as stored:
            return hashlib.file_digest(cast(io.BufferedReader, stored), "sha256").hexdigest()

    def stamp(self) -> tuple[int, ...]:
        """Changes when the file is written to."""
        if self.texts or self.copy or self.is_pipe:
            return ()
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino


def output_mode(sources: Iterable[Source]) -> int:
    """The most permissions for a file that holds these sources' texts, so that a copy of a private file is private."""
    mode = SHARED_MODE
    for source in sources:
        if not source.texts and source.path != STDIN and source.path.is_file():
            mode &= source.path.stat().st_mode | 0o600
    return mode


class _CopyReader(io.RawIOBase):
    """Reads a shared file from a position of its own."""

    def __init__(self, copy: Any) -> None:
        self._copy, self._position = copy, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._copy.seek(self._position)
        self._position = int(self._copy.seek(offset, whence))
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._copy.seek(self._position)
        count: int = self._copy.readinto(buffer)
        self._position += count
        return count
