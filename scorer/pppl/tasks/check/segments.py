"""Cutting a text into segments: a few sentences in one language, which the model reads together."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from pppl.text.characters import HAN, is_chinese, trim
from pppl.text.language import Language
from pppl.text.sentences import sentence_spans

_LONGEST: dict[Language, int] = {"zh": 96, "en": 300}  # Characters. One sentence may have twice as many.
_PAUSES = [regex.compile(pattern, regex.REVERSE) for pattern in (r"[，；：、,;:]\s*", r"\s+", r"(?s).")]
_LETTER = regex.compile(r"\p{L}")
_PARAGRAPH = regex.compile(r"(?:[^\n]++|\n(?!\r?\n))+")
_ENGLISH_CLAUSE = regex.compile(r"(?<![A-Za-z])[A-Za-z][A-Za-z'’-]*+(?:[,;:]?[ ]++[A-Za-z\d][A-Za-z\d'’-]*+){2,}[.!?]?")
_CHINESE_CLAUSE = regex.compile(r"\p{Han}[\p{Han}\d\u3001-\u303f\uff01-\uff20]{3,}")


class Segment(NamedTuple):
    start: int
    end: int
    language: Language
    is_whole: bool = True
    """Whether it starts and ends where a sentence does."""


def segments(text: str) -> list[Segment]:
    """In order, and short enough that the cost stays linear."""
    found: list[Segment] = []
    for paragraph in _PARAGRAPH.finditer(text):
        own: list[Segment] = []
        for start, end in sentence_spans(paragraph[0]):
            for segment in _by_language(text, paragraph.start() + start, paragraph.start() + end):
                if own and _fit_together(own[-1], segment):
                    segment = segment._replace(start=own.pop().start)
                own += _shortened(text, segment)
        found += own
    return found


def _fit_together(first: Segment, second: Segment) -> bool:
    alike = first.language == second.language and first.is_whole and second.is_whole
    return alike and second.end - first.start <= _LONGEST[first.language]


def _by_language(text: str, start: int, end: int) -> Iterator[Segment]:
    """A clause of the other language is cut out of a sentence. A name or a term is too short to be one."""
    language: Language = "zh" if is_chinese(text[start:end]) else "en"
    other: Language = "en" if language == "zh" else "zh"
    clauses = [
        found.span() for found in (_CHINESE_CLAUSE if other == "zh" else _ENGLISH_CLAUSE).finditer(text, start, end)
    ]
    if not clauses:
        yield Segment(start, end, language)
        return
    for clause in [*clauses, (end, end)]:
        before = trim(text, start, clause[0])
        if _LETTER.search(text, *before):
            has_chinese = HAN.search(text, *before) if language == "zh" else is_chinese(text[slice(*before)])
            yield Segment(*before, "zh" if has_chinese else "en", False)
        if clause[0] < end:
            yield Segment(*clause, other, False)
        start = clause[1]


def _shortened(text: str, segment: Segment) -> Iterator[Segment]:
    start, end, language, is_whole = segment
    longest = _LONGEST[language]
    while end - start > 2 * longest:
        cut = next(filter(None, (pause.search(text, start + longest // 2, start + longest) for pause in _PAUSES))).end()
        yield Segment(start, cut, language, is_whole := False)
        start = cut
    yield Segment(start, end, language, is_whole)
