"""Markdown, as pulldown-cmark parses it, with GitHub's extensions and front matter."""

from collections.abc import Iterator, Set
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyromark
import regex
from pyromark import Options

from pppl.documents.dialects import as_commonmark, mark_exemptions, mark_extensions
from pppl.text.document import Role, Roles

_EXTENSIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
    | Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
    | Options.ENABLE_WIKILINKS
)
_INLINE = {"Emphasis", "Strong", "Strikethrough", "Link", "Image"}
_ROLES_INSIDE = {"CodeBlock": Role.CODE_BLOCK, "MetadataBlock": Role.EXEMPT}
_FRAGMENT = regex.compile(r"""(?<=[^\s#]|\]: +)#([^\n#)\]|"'>]+)""")


def fragments(text: str) -> set[str]:
    """By which the text's links point to headings."""
    return {_anchor(unquote(fragment)) for fragment in _FRAGMENT.findall(text)}


def _anchor(heading: str) -> str:
    """Each site generator treats a heading's marks and numbers in its own way, but all keep its letters."""
    return "".join(filter(str.isalpha, heading.casefold()))


def roles(text: str, is_mdx: bool = False, linked: Set[str] = frozenset()) -> Roles:
    """`linked` holds the `fragments` of other files."""
    text = text.replace("\r\n", " \n").replace("\r", "\n")
    source, found = as_commonmark(text, is_mdx), Roles(len(text))
    inside, headings = [Role.PROSE], []
    read_to, is_new_block = 0, False
    for kind, content, start, end in _events(source):
        if kind in ("Start", "End"):
            name, details = _named(content)
            is_new_block = is_new_block or name not in _INLINE
            if kind == "End":
                inside.pop()
                continue
            inside.append(_role_inside(name, details) or inside[-1])
            if name == "Heading":
                headings.append((start, end))
            continue
        if is_new_block:
            found.mark(read_to, start, Role.BREAK)
        read_to, is_new_block = end, False
        if kind == "Text":
            is_entity = inside[-1] in (Role.PROSE, Role.LABEL) and content != source[start:end]
            found.mark(start, end, Role.ENTITY if is_entity else inside[-1])
        elif kind in ("Code", "InlineMath", "DisplayMath"):
            backticks = end - start - len(source[start:end].lstrip("`"))
            found.mark(start + backticks, end - backticks, Role.CODE)
        elif kind in ("SoftBreak", "HardBreak"):
            found.mark(start, end, Role.LINE_END)
        elif kind == "InlineHtml":  # A tag gets its role with those of the extensions.
            found.mark(start, end, Role.PROSE)
    mark_extensions(text, found, is_mdx)
    mark_exemptions(text, found)
    own_links = fragments(text)
    for start, end in headings:
        anchor = _anchor("".join(text[at] for at in range(start, end) if Role.MARKUP < found[at] <= Role.EXEMPT))
        if anchor in own_links or anchor in linked:
            found.change(start, end, Role.PROSE, Role.LABEL)
    return found


def _events(source: str) -> Iterator[tuple[str, Any, int, int]]:
    """Each with its span in characters, where the parser counts bytes."""
    encoded = np.frombuffer(source.encode(errors="replace") + b"\n", np.uint8)
    characters = (np.cumsum(encoded & 0xC0 != 0x80) - 1).data
    for event, span in pyromark.events_with_range(encoded[:-1].tobytes().decode(), options=_EXTENSIONS):
        yield *_named(event), characters[span["start"]], characters[span["end"]]


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


def _role_inside(name: str, details: Any) -> Role | None:
    """That of an element's text, unless it is the same as around the element."""
    if name not in ("Link", "Image"):
        return _ROLES_INSIDE.get(name)
    kind, wiki = _named(details["link_type"])
    if kind in ("Shortcut", "Collapsed"):
        return Role.LABEL
    return None if kind in ("Inline", "Reference") or (wiki and wiki["has_pothole"]) else Role.CODE
