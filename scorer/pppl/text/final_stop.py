"""Models expect a final stop. Without one the last word scores very low, whatever it is."""

import regex

from pppl.text.language import is_chinese

_OPEN_END = regex.compile(r"[\p{L}\p{N}\p{M}]")


def with_full_stop(text: str) -> str:
    text = text.rstrip()
    return text + ("。" if is_chinese(text) else ".") if _OPEN_END.match(text[-1:]) else text
