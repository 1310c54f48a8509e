"""The formats of documents, and which one a file has."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import IO

from pppl.documents import markdown, plain_text, subtitles, word
from pppl.documents.blocks import Block
from pppl.errors import PpplError
from pppl.files import decompressed, extension
from pppl.tables.lines import Line, Lines
from pppl.tables.source import Source

_MARKED_UP = {"srt": subtitles.blocks, **dict.fromkeys(("md", "markdown", "mdown", "mkd", "mdx"), markdown.blocks)}
_WORD = ("docx", "dotx")


def is_word(path: Path) -> bool:
    return extension(path) in _WORD


def has_markup(path: Path) -> bool:
    return is_word(path) or extension(path) in _MARKED_UP


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """The file's content. An error that does not name the file yet is made to."""
    try:
        with source.stored_bytes() as stored:
            yield decompressed(stored, source.path)
    except PpplError as error:
        if source.name in str(error):
            raise
        place = source.name if error.line is None else f"{source.name}:{error.line}"
        raise PpplError(f"{place}: ", *error.parts) from None


def read_blocks(source: Source, encoding: str) -> Generator[Block | Line]:
    """Plain text is streamed, and a line of it that cannot be read is given as it is. Markup is parsed whole."""
    with opened(source) as stream:
        if is_word(source.path):
            yield from word.blocks(stream.read())
        elif parse := _MARKED_UP.get(extension(source.path)):
            yield from parse(map(_numbered, Lines(stream, source.name, encoding)))
        else:
            for is_sound, lines in groupby(Lines(stream, source.name, encoding), key=lambda line: not line.problem):
                yield from plain_text.blocks(map(_numbered, lines)) if is_sound else lines  # noqa: B031


def sound(line: Line) -> str:
    """With its line end."""
    if line.problem:
        raise PpplError(line.problem, line=line.number)
    return line.raw


def _numbered(line: Line) -> tuple[int, str]:
    return line.number, sound(line).rstrip("\r\n")
