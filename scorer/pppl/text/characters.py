"""Classes of characters, and what needs no tokenizer: rough units, the space between two texts, and a final stop."""

import regex

HAN = regex.compile(r"\p{Han}")
LATIN_WORD = regex.compile(r"\p{Latin}+")
CJK = r"\p{Han}\u3000-\u303f\uff00-\uffef"
UNSPACED = regex.compile(f"[{CJK}]")
PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")
VISIBLE = regex.compile(r"[^\s\p{Cc}\p{M}\p{Default_Ignorable_Code_Point}]")
EMOJI = regex.compile(r"\p{Emoji_Presentation}|\p{Emoji}\ufe0f")
SURROGATE = regex.compile(r"[\ud800-\udfff]")
# A Han character, a word of a spaced script, or any other single mark.
UNIT = regex.compile(r"[\w--\p{Han}]+|\S", regex.V1)


def is_chinese(text: str) -> bool:
    if text.isascii():
        return False
    han = len(HAN.findall(text))
    return han > 0 and han >= len(LATIN_WORD.findall(text))


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """A span without the white space at its ends."""
    inside = text[start:end]
    start += len(inside) - len(inside.lstrip())
    return start, start + len(inside.strip())


_UNSPACED = regex.compile(rf"[\s{CJK}]")
_JOINS_NEXT = regex.compile(
    r"""(?:
        [\p{Ps}\p{Pi}¿¡]                    # An opening bracket or quotation mark.
      | (?<![\w])[\p{Sc}\#@]                # $5, #tag
      | (?<![^\s\p{Ps}\p{Pi}\p{Pd}:])["']   # A straight mark opens a quotation where no word precedes it.
      | \S[\p{Pd}/]                         # well-known, and/or
    )\Z""",
    regex.VERBOSE | regex.REVERSE,
)
_JOINS_PREVIOUS = regex.compile(
    r"""
        [\p{Pe}”»,;:!?%‰°…] | \.(?!\w)      # Closing marks, but not .5 or .NET.
      | (?:['’](?:s|t|d|m|re|ve|ll)|n['’]t)\b
      | ["'’](?:[\s,;:!?)]|\.(?!\.)|\Z)     # A quotation mark that no word follows.
      | [\p{Pd}/]+\p{L}
    """,
    regex.VERBOSE | regex.IGNORECASE,
)


def needs_space(before: str, after: str) -> bool:
    if not before or not after or _UNSPACED.match(before[-1]) or _UNSPACED.match(after):
        return False
    return not (_JOINS_NEXT.match(before) or _JOINS_PREVIOUS.match(after))


def joined(before: str, after: str) -> str:
    return f"{before} {after}" if needs_space(before, after) else before + after


_OPEN_END = regex.compile(r"[\p{L}\p{N}\p{M}]")


def with_full_stop(text: str) -> str:
    text = text.rstrip()
    return text + ("。" if is_chinese(text) else ".") if _OPEN_END.match(text[-1:]) else text


# What recognisers write that was not said: `[NOISE]`, `<sil>`, and tags such as `<|zh|>`.
TAG = regex.compile(r"<\|[^<>|\s]{0,40}\|>")
_NOISE = r"<[A-Za-z_/-]+>|\[[A-Za-z_-]+\]|\{[A-Za-z_-]+\}|\+\+[A-Za-z_]+\+\+"
# One that touches a Latin word is a part of the text, as in `items[i]` or `<b>bold</b>`.
MARKER = regex.compile(rf"({TAG.pattern}|(?<![A-Za-z0-9])(?:{_NOISE})(?![A-Za-z0-9]))")
