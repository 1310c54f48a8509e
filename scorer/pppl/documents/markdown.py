"""Markdown, as pulldown-cmark parses it, with GitHub's extensions and front matter."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import pyromark
import regex
from pyromark import Options

from pppl.documents.blocks import PARAGRAPH_BREAK, Block, Piece, blocks_of, line_join

_EXTENSIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
    | Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
    | Options.ENABLE_WIKILINKS
)
_INLINE = {"Emphasis", "Strong", "Strikethrough", "Link", "Image"}
_NOT_PROSE = {"CodeBlock", "MetadataBlock", "HtmlBlock"}
_CODE_TAG = regex.compile(r"<(/?)(?:code|kbd|samp|var|tt|pre|script|style)\b", regex.IGNORECASE)
_LINE_BREAK_TAG = regex.compile(r"<br\b", regex.IGNORECASE)


def blocks(numbered: Iterable[tuple[int, str]]) -> Iterator[Block]:
    lines = dict(numbered)
    pieces: list[Piece] = []
    last_line = 0
    for paragraph in _paragraphs(lines):
        if not (on_lines := [piece.line for piece in paragraph if piece.start is not None]):
            continue
        # The cells of a table's row share a line, and so a block.
        if on_lines[0] == last_line:
            pieces += [Piece(PARAGRAPH_BREAK), *paragraph]
        else:
            yield from blocks_of(lines, pieces)
            pieces = paragraph
        last_line = on_lines[-1]
    yield from blocks_of(lines, pieces)


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _is_address(link: dict[str, Any]) -> bool:
    """Whether a link's text is also its target, or the label by which its target is found."""
    kind, details = _named(link["link_type"])
    return kind not in ("Inline", "Reference") and not (kind == "WikiLink" and details["has_pothole"])


def _paragraphs(lines: dict[int, str]) -> Iterator[list[Piece]]:
    source = "\n".join(lines.values())
    encoded = source.encode()
    starts = list(accumulate((len(line.encode()) + 1 for line in lines.values()), initial=0))
    pieces: list[Piece] = []
    opened: list[tuple[str, Any]] = []
    in_code_tag, cursor, column = False, 0, 0
    for event, span in pyromark.events_with_range(source, options=_EXTENSIONS):
        kind, content = _named(event)
        if kind in ("Start", "End"):
            tag = _named(content)
            opened[:] = [*opened, tag] if kind == "Start" else opened[:-1]
            if tag[0] not in _INLINE:
                yield _with_line_joins(pieces)
                pieces, in_code_tag = [], False
        elif opened and opened[-1][0] in _NOT_PROSE:
            continue
        elif kind == "Text":
            # The parser counts bytes. Counting on from the last text keeps a long line's cost linear.
            line = bisect_right(starts, span["start"])
            if not starts[line - 1] <= cursor <= span["start"]:
                cursor, column = starts[line - 1], 0
            column += len(encoded[cursor : span["start"]].decode())
            cursor = span["start"]
            is_code = in_code_tag or any(name in ("Link", "Image") and _is_address(link) for name, link in opened)
            as_written = encoded[span["start"] : span["end"]].decode() == content
            pieces.append(Piece(content, line, column if as_written and not is_code else None, is_code))
        elif kind in ("Code", "InlineMath", "DisplayMath"):
            pieces.append(Piece(" ".join(content.split()), is_code=True))
        elif kind in ("SoftBreak", "HardBreak") or (kind == "InlineHtml" and _LINE_BREAK_TAG.match(content)):
            pieces.append(Piece("\n"))
        elif kind == "InlineHtml" and (code_tag := _CODE_TAG.match(content)):
            in_code_tag = not code_tag[1]


def _with_line_joins(pieces: list[Piece]) -> list[Piece]:
    texts = ["", *(piece.text for piece in pieces), ""]
    return [line_join(texts[at], texts[at + 2]) if piece.text == "\n" else piece for at, piece in enumerate(pieces)]
