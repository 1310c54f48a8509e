"""Bytes to numbered lines, streamed and of bounded length."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import webencodings

from pppl.errors import PpplError, first_line
from pppl.files import compression
from pppl.planners.passages import MAX_CHARACTERS
from pppl.text.characters import SURROGATE

STDIN = Path("-")
TOO_LONG = f"is over the limit of {MAX_CHARACTERS:,} characters for one row"
_SAMPLE_BYTES = 1 << 18
_ENCODING_ADVICE = "Name its encoding with --encoding: gb18030 for Chinese from Windows, cp1252 for Western."

# Sound text never decodes to a lone surrogate, so one marks each damaged byte.
_MARK_DAMAGE = "pppl.mark"
codecs.register_error(_MARK_DAMAGE, lambda error: ("\udcff", getattr(error, "end", 0)))


class Line(NamedTuple):
    number: int
    raw: str
    """With its line ending."""
    problem: str | None = None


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


def failure(line: int, problem: str | None) -> str | None:
    return problem and f"Line {line} {problem}."


class Lines:
    def __init__(self, stream: IO[bytes], name: str, label: str) -> None:
        self.name = name
        if (fallback := webencodings.lookup(label)) is None or fallback.name in ("replacement", "x-user-defined"):
            raise PpplError(f"pppl knows no encoding named {label!r}. Try utf-8, gb18030, big5 or cp1252.")
        buffered: Any = io.BufferedReader(_Unblocked(stream), _SAMPLE_BYTES)
        with self._reading():
            head = buffered.peek()
        self.codec: str = webencodings.decode(head[:4], fallback)[1].codec_info.name
        sample = codecs.getincrementaldecoder(self.codec)(_MARK_DAMAGE).decode(head)
        self._refuse_other_encoding(sample)
        self.byte_order_mark = "\ufeff" if sample.startswith("\ufeff") else ""
        # Lines end at CR, LF or both, and not at U+2028 or a form feed.
        self._text = io.TextIOWrapper(buffered, self.codec, _MARK_DAMAGE, newline="")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise PpplError(f"{self.name} is not a whole gzip file: {first_line(error)}.") from None

    def _refuse_other_encoding(self, sample: str) -> None:
        lines = [line for line in sample.splitlines() if line.strip()]
        damaged = sum(bool(SURROGATE.search(line)) for line in lines)
        sound = sum(not line.isascii() for line in lines) - damaged
        if damaged > sound and (damaged >= 3 or 2 * damaged > len(lines)):
            raise PpplError(f"{self.name} is not {self.codec} text. {_ENCODING_ADVICE}")
        if sample.count("\0") > max(2, len(sample) // 4):
            raise PpplError(f"{self.name} is not {self.codec} text. If it is UTF-16, pass --encoding utf-16.")

    def __iter__(self) -> Iterator[Line]:
        number, limit = 0, MAX_CHARACTERS + 2
        with self._reading():
            self._text.read(len(self.byte_order_mark))
            while raw := self._text.readline(limit):
                number += 1
                if len(raw) == limit and raw[-1] != "\n":
                    yield Line(number, raw[:80], TOO_LONG)
                    while len(raw) == limit and raw[-1] != "\n":
                        raw = self._text.readline(limit)
                elif not raw.isascii() and SURROGATE.search(raw):
                    problem = f"has bytes that are not {self.codec} (for another encoding, pass --encoding)"
                    yield Line(number, SURROGATE.sub("\ufffd", raw), problem)
                else:
                    yield Line(number, raw)


class _Unblocked(io.RawIOBase):
    """Hands over what a pipe has, instead of waiting for a full buffer."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._read = stream.read if stream.seekable() else getattr(stream, "read1", stream.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        if compression(path) == ".gz":
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        yield stream
