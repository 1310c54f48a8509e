"""Where a paragraph's sentences are."""

import sentencex

from pppl.text.characters import VISIBLE, trim
from pppl.types import Span


def sentence_spans(text: str) -> list[Span]:
    # The English rules end sentences at Chinese marks too, and know `Dr.` as the Chinese ones do not.
    ends = {found["end_index"] for found in sentencex.get_sentence_boundaries("en", text)}
    spans, start = [], 0
    for end in sorted(ends | {len(text)}):
        if VISIBLE.search(text, start, end):
            spans.append(trim(text, start, end))
            start = end
    return spans
