"""Bytes to numbered lines, streamed and of bounded length; and plain text, with one text a line."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any, NamedTuple

import webencodings

from pppl.errors import Option, PpplError, first_line
from pppl.io.options import TableOptions
from pppl.io.table import Layout, OutputTable, Row, Table, Wanted, as_string, bad_row, name_key

MAX_ROW_CHARACTERS = 4_000_000
TOO_LONG = f"The row is over the limit of {MAX_ROW_CHARACTERS:,} characters."
_SAMPLE_BYTES = 1 << 18
_SAMPLE_CHARACTERS = 1 << 20
# Sound text never decodes to a lone surrogate, so the decoder leaves one wherever bytes are damaged.
_DAMAGE = re.compile("[\ud800-\udfff]")
_UNPACK = "Unpack it, or end its name in"
_NOT_TEXT: dict[bytes, tuple[str | Option, ...]] = {
    rb"\x1f\x8b": (f"compressed with gzip. {_UNPACK} .gz.",),
    rb"\x28\xb5\x2f\xfd": (f"compressed with zstd. {_UNPACK} .zst.",),
    rb"BZh\d1AY": (f"compressed with bzip2. {_UNPACK} .bz2.",),
    rb"\xfd7zXZ": (f"compressed with xz. {_UNPACK} .xz.",),
    rb"PAR1\x15": ("a Parquet file. Pass ", Option("input_format", "parquet"), "."),
    rb"PK\x03\x04": ("a zip archive. Unpack it or, for an Excel file, pass ", Option("input_format", "xlsx"), "."),
    rb"\xd0\xcf\x11\xe0": ("an Office file. For an Excel file, pass ", Option("input_format", "xlsx"), "."),
    rb"%PDF-\d": ("a PDF file. Save its text first.",),
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18|.{257}ustar[\x00 ]": ("a 7z, rar, lz4 or tar archive. Unpack it.",),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("a binary image, not text.",),
}


class Line(NamedTuple):
    number: int
    raw: str
    """With its line ending."""
    problem: str | None = None


class Lines:
    """An iterator that can look ahead, and take lines back."""

    def __init__(self, stream: IO[bytes], name: str, encoding: str) -> None:
        self.name = name
        self._fetched = _Unblocked(stream)
        buffered: Any = io.BufferedReader(self._fetched, _SAMPLE_BYTES)
        head = buffered.peek()
        for pattern, advice in _NOT_TEXT.items():
            if re.match(pattern, head, re.DOTALL):
                raise PpplError(f"{name} is ", *advice)
        self.codec = _codec(encoding, head)
        errors = "surrogatepass" if self.codec.startswith(("utf-16", "utf-32")) else "surrogateescape"
        try:
            sample = codecs.getincrementaldecoder(self.codec)(errors).decode(head)
        except UnicodeError:
            raise self._other_encoding() from None
        self._check(sample)
        self.byte_order_mark = "\ufeff" if sample.startswith("\ufeff") else ""
        self.opening = sample.removeprefix("\ufeff").lstrip()
        """The first characters, for telling a format by."""
        # A lone CR is a part of its line, unless it is how this file ends its lines, as Excel on a Mac once did.
        ends_at_cr = sample.count("\r") - sample.count("\r\n") > sample.count("\n") and not sample.endswith("\n")
        self.ending = "\r" if ends_at_cr else "\n"
        self._text = io.TextIOWrapper(buffered, self.codec, errors, newline="" if ends_at_cr else "\n")
        self._text.read(len(self.byte_order_mark))
        self._unread = self._numbered(self._text)
        self._ahead: deque[Line] = deque()

    def share_used(self, rows: int) -> float:
        """Of the bytes that have been taken from the stream, those that no longer wait in the buffer."""
        return int(self._text.buffer.tell()) / max(1, self._fetched.tell())

    def _other_encoding(self) -> PpplError:
        advice = ": gb18030 for Chinese from Windows, cp1252 for Western."
        return PpplError(f"{self.name} is not {self.codec} text. Name its encoding with ", Option("encoding"), advice)

    def _check(self, sample: str) -> None:
        """A few damaged lines fail alone. Many mean that this is no text in this encoding."""
        lines = [line for line in sample.splitlines() if line.strip()]
        damaged = sum(bool(_DAMAGE.search(line)) for line in lines)
        sound = sum(not line.isascii() for line in lines) - damaged
        unreadable = damaged > sound and (damaged >= 3 or 2 * damaged > len(lines))
        if sample.count("\0") > max(2, len(sample) // 4) or (unreadable and "\0" in sample):
            advice = "If it is UTF-16, pass ", Option("encoding", "utf-16"), "."
            raise PpplError(f"{self.name} is binary data, not {self.codec} text. ", *advice)
        if unreadable:
            raise self._other_encoding()

    def _numbered(self, text: IO[str]) -> Iterator[Line]:
        number, limit = 0, MAX_ROW_CHARACTERS + 2
        try:
            while raw := text.readline(limit):
                number += 1
                if len(raw) == limit and raw[-1] != "\n":
                    yield Line(number, raw[:80], TOO_LONG)
                    while len(raw) == limit and raw[-1] != "\n":
                        raw = text.readline(limit)
                else:
                    yield Line(number, raw) if raw.isascii() else self.checked(number, raw)
        except UnicodeError as error:
            raise PpplError(f"{self.name} is damaged after line {number}: {first_line(error)}.") from None

    def checked(self, number: int, raw: str) -> Line:
        if not _DAMAGE.search(raw):
            return Line(number, raw)
        problem = f"The row has bytes that are not {self.codec}. Is the file in another encoding?"
        return Line(number, _DAMAGE.sub("\ufffd", raw), problem)

    def read(self, characters: int) -> str:
        """For a format whose rows are not lines. Each row should then be `checked`."""
        try:
            return self._text.read(characters)
        except UnicodeError as error:
            raise PpplError(f"{self.name} is damaged: {first_line(error)}.") from None

    def __iter__(self) -> Iterator[Line]:
        ahead, unread = self._ahead, self._unread
        while line := (ahead.popleft() if ahead else next(unread, None)):
            yield line

    def put_back(self, lines: Iterable[Line]) -> None:
        self._ahead.extendleft(reversed(list(lines)))

    def peek(self, count: int) -> list[Line]:
        """The next lines, until `count` hold more than separators or a million characters are reached."""
        sample, size = [], 0
        for line in self:
            sample.append(line)
            count -= bool(line.raw.strip(" \t\r\n,;"))
            size += len(line.raw)
            if count <= 0 or size >= _SAMPLE_CHARACTERS:
                break
        self.put_back(sample)
        return sample


def _codec(encoding: str, head: bytes) -> str:
    """Takes the names of browsers and of Python. A byte-order mark overrides either."""
    try:
        name = encoding if webencodings.lookup(encoding) else codecs.lookup(encoding).name.removesuffix("-sig")
        known = webencodings.lookup(name) or webencodings.Encoding(name, codecs.lookup(name))
        # Python also has codecs that are no character sets, and those have no such handler.
        b"\n\0\0\0".decode(known.codec_info.name, "surrogateescape")
    except (LookupError, ValueError):
        raise PpplError(f"pppl knows no encoding named {encoding!r}. Try utf-8, gb18030, big5 or cp1252.") from None
    if head.startswith(codecs.BOM_UTF32_LE) or name == "utf-32":
        return "utf-32-be" if head.startswith(codecs.BOM_UTF32_BE) else "utf-32-le"
    return str(webencodings.decode(head[:4], known)[1].codec_info.name)


class _Unblocked(io.RawIOBase):
    """Hands over what a pipe has, instead of waiting for a full buffer."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._read = stream.read if stream.seekable() else getattr(stream, "read1", stream.read)
        self._position = 0

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


_LINE_BREAKS = re.compile(r"[\r\n]+")


def read_text(lines: Lines, options: TableOptions, wanted: Wanted) -> Table:
    if any(name not in ("1", "text") for name in wanted.asked):
        if not lines.peek(1):
            return Table(lines.name, Layout("tsv", []), iter(()))
        raise PpplError(f"{lines.name} is read as plain text, which has no columns. Pass ", Option("input_format"), ".")
    if options.header is None and not options.input_format and (first := lines.peek(1)):
        number, raw, _ = first[-1]
        if wanted.texts == 1 and wanted.is_usual_name(name_key(raw)):
            raise PpplError(
                f"Line {number} of {lines.name} ({raw.strip()!r}) may be a header or a text. Pass ",
                *(Option("header", True), " or ", Option("header", False), "."),
            )
    rows = _rows(lines)
    preamble = lines.byte_order_mark + "".join(row.raw for row in islice(rows, int(bool(options.header))))
    return Table(lines.name, Layout("txt", ["text"], True, preamble, lines.codec, line_ending=lines.ending), rows)


def _rows(lines: Lines) -> Iterator[Row]:
    for number, raw, problem in lines:
        if problem:
            yield bad_row(number, raw, problem)
        elif not raw.isspace():
            yield Row(number, {"text": raw.rstrip("\r\n")}, raw)


def write_text(table: OutputTable, stream: IO[bytes]) -> None:
    """A row on each line, with no header. A line break inside a cell becomes a space."""
    for values in table.flattened()[1]:
        line = "\t".join([_LINE_BREAKS.sub(" ", as_string(value)) for value in values])
        stream.write(f"{line}\n".encode(errors="backslashreplace"))
