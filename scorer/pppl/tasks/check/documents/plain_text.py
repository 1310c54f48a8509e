"""Plain text, which may be hard-wrapped or hold one text a line, and SubRip subtitles."""

from itertools import pairwise

import regex

from pppl.errors import PpplError
from pppl.tasks.check.documents.document import Role, Roles
from pppl.text.characters import is_chinese
from pppl.text.sentences import ENDS_SENTENCE, LINE, unwrapped_lines


def roles(text: str) -> Roles:
    found = Roles(bytes([Role.BREAK]) * len(text))
    for lines in unwrapped_lines(text):
        for line in lines:
            found.mark(*line.span("text"), Role.PROSE)
        for before, after in pairwise(lines):
            found.mark(before.end("text"), after.start("text"), Role.LINE_END)
    return found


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
