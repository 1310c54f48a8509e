"""A file with some changes made, and every other byte as it was; or the same changes as a diff."""

import difflib
import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

from pppl.errors import PpplError
from pppl.io.lines import Lines
from pppl.io.source import Source
from pppl.tasks.check.documents import opened, sound
from pppl.tasks.check.documents.word import WordFile
from pppl.text.edits import Edit, EditedText

CHANGED_MEANWHILE = "It changed while it was being checked. Run the same command again."
Changes = Mapping[int, tuple[str, Sequence[Edit]]]
"""By the number of a line: the text that starts there, which may be many lines, and the edits of that text."""


def write_mended_word(source: Source, changes: Changes, target: IO[bytes]) -> None:
    with opened(source) as stream:
        file = WordFile(stream.read())
        text = file.document().text
        old, edits = changes.get(1, (text, ()))
        if old != text:
            raise PpplError(CHANGED_MEANWHILE)
        mended = file.mended(edits)
        if WordFile(mended).document().text != EditedText(old, edits).text:
            raise PpplError("Its mended form would not read as it should. Make the changes in Word.")
        target.write(mended)


def write_mended(source: Source, changes: Changes, encoding: str, target: IO[bytes]) -> None:
    """Raises rather than lose a byte, so `target` should be a draft."""
    with opened(source) as stream:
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
        text, (old, edits) = sound(line), changes.get(line.number, ("", ()))
        while len(text) < len(old) and (further := next(remaining, None)):
            text += sound(further)
        if not text.startswith(old):
            raise PpplError(CHANGED_MEANWHILE)
        yield text, EditedText(text, edits).text


def unified_diff(source: Source, changes: Changes, encoding: str | None) -> tuple[str, str]:
    """The diff, and the encoding in which `patch` can apply it. A file with no encoding is shown as it was read."""
    pairs, codec = [(old, EditedText(old, edits).text) for old, edits in changes.values()], "utf-8"
    if encoding:
        with opened(source) as stream:
            lines = Lines(stream, source.name, encoding)
            codec = "utf-8" if lines.codec.startswith("utf") else lines.codec
            pairs = list(_old_and_new(lines, changes))
    # For `patch`, only a line feed ends a line.
    old, new = (list(io.StringIO("".join(side), newline="\n")) for side in zip(*pairs, strict=True))
    diff = difflib.unified_diff(old, new, source.name, source.name)
    return "".join(line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in diff), codec
