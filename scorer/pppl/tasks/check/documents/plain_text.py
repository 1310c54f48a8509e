"""Plain text, which may be hard-wrapped or hold one text a line, and SubRip subtitles."""

from collections.abc import Sequence
from itertools import pairwise

import regex
from rich.cells import cell_len

from pppl.errors import PpplError
from pppl.tasks.check.documents.document import Role, Roles
from pppl.text.characters import HAN, is_chinese

ENDS_SENTENCE = regex.compile(r"[.!?:…。！？：][\p{Pe}\p{Pf}\"']*\s*$", regex.REVERSE)
LINE = regex.compile(r"[^\S\r\n]*+(?:>[^\S\r\n]*+)*+(?<text>(?:[^\S\r\n]*+\S++)*+)[^\r\n]*+(?:\r\n|\r|\n|\Z)")
"""Its `text` is without the marks of a quoted email, and without spaces at its ends."""
_ITEM = regex.compile(r"\s*(?:[-*+•#|]|\(?\d+[.)、]|[一二三四五六七八九十]+、|[-=_*~]{3,}\s*$|\u3000)")
_WRAP_WIDTHS = range(24, 133)  # In columns, of which a Chinese character takes two.
_FULL_LINE = 0.75  # Of the paragraph's width.


def roles(text: str) -> Roles:
    found, paragraph = Roles(bytes([Role.BREAK]) * len(text)), []
    for line in LINE.finditer(text + "\n"):
        if line["text"]:
            found.mark(*line.span("text"), Role.PROSE)
            paragraph.append(line)
        elif paragraph:
            _join_wrapped(paragraph, found)
            paragraph = []
    return found


def _join_wrapped(lines: Sequence[regex.Match[str]], found: Roles) -> None:
    widths = sorted(cell_len(line[0].rstrip()) for line in lines)
    width = widths[len(widths) * 9 // 10]  # A long address may stick out.
    # Lines of which none ends a sentence are a list, or a corpus without punctuation.
    if width < _WRAP_WIDTHS.stop and any(ENDS_SENTENCE.search(line[0]) for line in lines):
        for before, after in pairwise(lines):
            if _continues(before[0].rstrip(), after[0], after["text"], width):
                found.mark(before.end("text"), after.start("text"), Role.LINE_END)


def _continues(line: str, next_line: str, next_text: str, width: int) -> bool:
    if ENDS_SENTENCE.search(line) or _ITEM.match(next_line):
        return False
    next_word = next_text[0] if HAN.match(next_text) else next_text.split()[0]
    is_full = width in _WRAP_WIDTHS and cell_len(f"{line} {next_word}") >= _FULL_LINE * width
    return is_full or next_text[0].islower() or line.endswith((",", "，", "、"))


_TIMES = regex.compile(r"\s*+\d++[:.,，：．。][\d:.,，：．。]++ *-[ -] *> *\d")
_TAG = regex.compile(r"</?[A-Za-z][^<>]*>|\{\\[^{}]*\}")


def subtitle_roles(text: str) -> Roles:
    found = Roles(bytes([Role.BREAK]) * len(text))
    previous, previous_end = "", 0
    has_begun = in_one_cue = False
    for number, line in enumerate(LINE.finditer(text), 1):
        (start, end), words = line.span("text"), _TAG.sub("", line["text"])
        is_cue_number = words.isdecimal() and _TIMES.match(text, line.end())
        if _TIMES.match(words):
            has_begun, in_one_cue = True, False
        elif words and not is_cue_number:
            if not has_begun:
                raise PpplError("This is not a subtitle in SubRip's format, which starts with its times.", line=number)
            found.mark(start, end, Role.PROSE)
            for tag in _TAG.finditer(text, start, end):
                found.mark(*tag.span(), Role.MARKUP)
            if _cue_continues(previous, words, in_one_cue):
                found.mark(previous_end, start, Role.LINE_END)
            previous, previous_end, in_one_cue = words, end, True
    return found


def _cue_continues(previous: str, text: str, in_one_cue: bool) -> bool:
    # A dash starts another speaker's line, and a second language is a translation.
    if not previous or ENDS_SENTENCE.search(previous) or text[0] in "-–" or is_chinese(previous) != is_chinese(text):
        return False
    return in_one_cue or text[0].islower() or previous.endswith((",", "，"))
