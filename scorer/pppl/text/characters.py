"""Classes of characters, and the rough units that need no tokenizer."""

import regex

HAN = regex.compile(r"\p{Han}")
CJK = r"\p{Han}\u3000-\u303f\uff00-\uffef"
UNSPACED = regex.compile(f"[{CJK}]")
PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")
VISIBLE = regex.compile(r"[^\s\p{Cc}\p{M}\p{Default_Ignorable_Code_Point}]")
SURROGATE = regex.compile(r"[\ud800-\udfff]")
# A Han character, a word of a spaced script, or any other single mark.
UNIT = regex.compile(r"[\w--\p{Han}]+|\S", regex.V1)


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """A span without the white space at its ends."""
    inside = text[start:end]
    start += len(inside) - len(inside.lstrip())
    return start, start + len(inside.strip())
