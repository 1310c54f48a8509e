"""Joining two pieces of text, with a space only where a writer would put one."""

import regex

from pppl.text.characters import CJK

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
