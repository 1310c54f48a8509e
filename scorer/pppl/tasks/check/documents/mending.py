"""A file with some changes made, and every other byte as it was; or the same changes as a diff."""

import difflib
import io
from collections.abc import Sequence

from pppl.errors import PpplError
from pppl.io.lines import Lines
from pppl.io.source import Source
from pppl.tasks.check.documents import opened
from pppl.tasks.check.documents.word import WordFile
from pppl.text.edits import Edit, EditedText

CHANGED_MEANWHILE = "It changed while it was being checked. Run the same command again."


def mended_word(source: Source, checked: str, edits: Sequence[Edit]) -> bytes:
    with opened(source) as stream:
        file = WordFile(stream.read())
        if file.document().text != checked:
            raise PpplError(CHANGED_MEANWHILE)
        mended = file.mended(edits)
        if WordFile(mended).document().text != EditedText(checked, edits).text:
            raise PpplError("Its mended form would not read as it should. Make the changes in Word.")
        return mended


def stored_text(source: Source, encoding: str) -> tuple[str, str]:
    """The file's text with any byte-order mark, and its codec. Raises unless they give the file's bytes back."""
    with opened(source) as stream:
        stored = stream.read()
        codec = Lines(io.BytesIO(stored), source.name, encoding).codec
        try:
            text = stored.decode(codec)
        except UnicodeDecodeError as error:
            line = stored[: error.start].decode(codec).count("\n") + 1
            raise PpplError(f"It has bytes that are not {codec}.", line=line) from None
        if text.encode(codec, "replace") != stored:  # A few encodings, such as Big5, have two codes for one character.
            raise PpplError(f"Writing it as {codec} would change other bytes too. Save it as UTF-8 first.")
        return text, codec


def encoded(text: str, codec: str) -> bytes:
    try:
        return text.encode(codec)
    except UnicodeEncodeError as error:
        raise PpplError(f"{codec} has no {text[error.start]!r}. Save it as UTF-8 first.") from None


def unified_diff(name: str, old: str, new: str) -> str:
    # For `patch`, only a line feed ends a line.
    old_lines, new_lines = (list(io.StringIO(text, newline="\n")) for text in (old, new))
    diff = difflib.unified_diff(old_lines, new_lines, name, name)
    return "".join(line if line[-1] == "\n" else f"{line}\n\\ No newline at end of file\n" for line in diff)
