"""A file with some changes made, and every other byte as it was; or the same changes as a diff."""

import difflib
import hashlib
import io
from collections.abc import Iterator
from typing import IO

from pppl.documents import word
from pppl.documents.blocks import CHANGED_MEANWHILE, Changes
from pppl.documents.formats import is_word, opened, sound
from pppl.errors import PpplError
from pppl.tables.lines import Lines
from pppl.tables.source import Source


def write_mended(source: Source, changes: Changes, encoding: str, target: IO[bytes]) -> None:
    """Raises rather than lose a byte, so `target` should be a draft."""
    with opened(source) as stream:
        if is_word(source.path):
            target.write(word.mended(stream.read(), changes))
            return
        lines, read_back = Lines(stream, source.name, encoding), hashlib.sha256()
        try:
            for old, new in _old_and_new(lines, changes):
                read_back.update(old.encode(lines.codec))
                target.write(new.encode(lines.codec))
        except UnicodeEncodeError as error:
            raise PpplError(f"{lines.codec} has no {error.object[error.start]!r}. Save it as UTF-8 first.") from None
    with opened(source) as stream:
        # A few encodings, such as Big5, have two codes for one character.
        if hashlib.file_digest(stream, "sha256").digest() != read_back.digest():  # type: ignore[call-overload]
            raise PpplError(f"Writing it as {lines.codec} would change other bytes too. Save it as UTF-8 first.")


def _old_and_new(lines: Lines, changes: Changes) -> Iterator[tuple[str, str]]:
    yield lines.byte_order_mark, lines.byte_order_mark
    remaining = iter(lines)
    for line in remaining:
        text, (old, new) = sound(line), changes.get(line.number, ("", ""))
        while len(text) < len(old) and (further := next(remaining, None)):
            text += sound(further)
        if not text.startswith(old):
            raise PpplError(CHANGED_MEANWHILE)
        yield text, new + text[len(old) :]


def unified_diff(source: Source, changes: Changes, encoding: str) -> tuple[str, str]:
    """The diff, and the encoding in which `patch` can apply it. A Word file's has a line for each paragraph."""
    with opened(source) as stream:
        if is_word(source.path):
            numbered, codec = enumerate(word.paragraphs(stream.read()), 1), "utf-8"
            pairs = [(f"{text}\n", f"{changes.get(number, (text, text))[1]}\n") for number, text in numbered]
        else:
            lines = Lines(stream, source.name, encoding)
            codec = "utf-8" if lines.codec.startswith("utf") else lines.codec
            pairs = list(_old_and_new(lines, changes))
    # For `patch`, only a line feed ends a line.
    old, new = (list(io.StringIO("".join(side), newline="\n")) for side in zip(*pairs, strict=True))
    diff = difflib.unified_diff(old, new, source.name, source.name)
    return "".join(line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in diff), codec
