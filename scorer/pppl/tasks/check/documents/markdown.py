"""Markdown, as pulldown-cmark parses it, and what MDX, MkDocs, Pandoc, Jekyll, Hugo and Obsidian add to it."""

from collections.abc import Iterator, Set
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyromark
import regex
from pyromark import Options

from pppl.tasks.check.documents.document import Role, Roles
from pppl.types import Span

_INDENTED_BOX = r"(?:!!!|\?\?\?\+?|===[+!]*+) ++(?=[\w\"])"
_OPENS_INDENTED_BOX = regex.compile(rf"(?m)^[ \t]*+\K{_INDENTED_BOX}")
_DEFINITION = regex.compile(r"(?m)^[ \t]*+\K:(?=[ \t]+\S)")
_OPENS_HTML_BLOCK = regex.compile(
    r"(?im)^[ \t>*+\d.)-]*+\K<(?=(?!/?(?:pre|script|style|textarea)[\s>])/?[a-z][\w.-]*+[\s/>]|!--(?>.*?-->) *\S)"
)
_INDENT = regex.compile(r"\n([ \t]+)")

_BRACE = regex.compile(r"""(['"])[{}]\1|\\[{}]|[{}]|\n[ \t]*+(?=\n)""")
_TAG = regex.compile(r"""</?([A-Za-z][\w.:-]*+)(?:(?:\s(?:"[^"]{0,999}+"|'[^']{0,999}+'|[^<>"']){0,999}+)?/?>)?""")
_INLINE_TAGS = set("a abbr b cite del em font i ins mark q s small span strong u wbr".split())
_BLOCK_TAGS = set("caption dd div dt figcaption h1 h2 h3 h4 h5 h6 li option p summary td th tr".split())
_AT_LINE_START, _AT_LINE_END = regex.compile(r"(?m)(?<=^[ \t>]*)"), regex.compile(r"(?m)[ \t]*$")


def _enclosed(opening: str, closing: str) -> str:
    """The search for the end stops at the next opening, so that many unclosed ones take linear time."""
    return rf"(?s:{opening}(?:(?!{opening}).)*?{closing})"


_CODE_ELEMENTS = "code kbd math pre samp script style svg textarea tt var".split()
_CODE_TEMPLATES = "highlight comment codeblock code mermaid math katex rawhtml".split()
_ROLES_BY_PATTERN = {
    _enclosed("<!--", "-->"): Role.MARKUP,
    _enclosed(r"(?<!\S)%%", "%%"): Role.MARKUP,
    **{_enclosed(rf"\{{%-?\s*{name}\b", rf"end{name}\s*-?%\}}"): Role.CODE_BLOCK for name in _CODE_TEMPLATES},
    **{_enclosed(rf"\{{\{{[<%]\s*{name}\b", rf"/\s*{name}\s*[>%]\}}\}}"): Role.CODE_BLOCK for name in _CODE_TEMPLATES},
    **{rf"(?is:<{name}\b[^<>]*+>\K(?:(?!<{name}\b).)*?(?=</{name}>))": Role.CODE for name in _CODE_ELEMENTS},
    _enclosed(r"\\begin\{", r"\\end\{[^{}]*\}"): Role.CODE_BLOCK,
    _enclosed(r"^ *\$\$", r"\$\$"): Role.CODE_BLOCK,
    r"(?s)\\[\[(](?:(?!\\[\[(]|\n *\n).)*?\\[\])]": Role.CODE,  # LaTeX's \[ and \(, inside one paragraph.
    r"(?<=\A|\n[ \t]*\n|^---[ \t]*\n)(?:import|export) .*(?:\n.*\S.*)*": Role.CODE_BLOCK,
    r"^[ \t]*+(?:-+8<-+|\[\^?[^\[\]\n]+\]: *\S+ *$|\*\[[^\[\]\n]+\]:).*": Role.CODE_BLOCK,  # Snippets, definitions.
    # The line that opens a box, but for its title.
    rf"^[ \t]*+(?:{_INDENTED_BOX}[\w \t-]*+\"?|(?::::++|///++) *[\w-]*)": Role.BREAK,
    rf"^[ \t]*+(?:{_INDENTED_BOX}|:::|///).*?\K\"? ?\n": Role.BREAK,
    r"\[![\w-]+\][+-]?|\[\^[^\[\]\s]+\]|(?<=\s)\^[\w-]+ *$": Role.MARKUP,  # A callout's kind, a note, a block's id.
    r"(?<!\S)#[\w/-]+|(?<!\w):[a-z][\w+-]*:(?!\w)|\+\+[\w+-]{1,99}\+\+": Role.CODE,  # A tag, an icon, keys.
    # A link is not parsed if its target is a template, or is defined in another file.
    r"!?\[(?=[^\[\]]*+\][(\[])|\](?:\([^()\n]*+\)|\[[^\[\]\n]*+\])": Role.MARKUP,
}
_DIALECT_PATTERNS = [(regex.compile(pattern, regex.MULTILINE), role) for pattern, role in _ROLES_BY_PATTERN.items()]
_FILLED_LINE = regex.compile(r"\S.*")
_DIRECTIVE = regex.compile(r"(?:<!--|\{/\*|%%)\s*+pppl-(disable-next-line|disable-line|disable|enable)(?![\w-])")


def as_commonmark(text: str, is_mdx: bool) -> str:
    """A text whose prose stands at the same places, but inside nothing that CommonMark takes for code or HTML."""
    if is_mdx:  # MDX has no indented code.
        text = _INDENT.sub(r"\1\n", text)
    # The body of a box or a definition is indented as that of a list's item is.
    text = _OPENS_INDENTED_BOX.sub(lambda opening: "-   ".ljust(len(opening[0]), "x"), text)
    return _OPENS_HTML_BLOCK.sub("x", _DEFINITION.sub("-", text))


def mark_extensions(text: str, roles: Roles, is_mdx: bool) -> None:
    """Takes out of the prose whatever CommonMark does not know to be code or markup."""
    unread = list(text)
    for start, end, role in roles.runs():
        if role in (Role.CODE, Role.CODE_BLOCK):
            unread[start:end] = "\0" * (end - start)

    def mark(start: int, end: int, role: Role) -> None:
        if role == Role.BREAK or any(Role.MARKUP < each < Role.CODE_BLOCK for each in roles[start:end]):
            roles.mark(start, end, role)
        unread[start:end] = regex.sub(".", "\0", text[start:end])

    remaining = "".join(unread)
    for start, end in _braces(remaining, is_mdx):
        is_attribute_or_comment = text[start + 1 : start + 3].lstrip().startswith(("#", ".", ":", "/*"))
        mark(start, end, Role.MARKUP if is_attribute_or_comment else Role.CODE)
    for pattern, role in _DIALECT_PATTERNS:
        for found in pattern.finditer(remaining):
            mark(*found.span(), role)
    for tag in _TAG.finditer("".join(unread)):
        mark(*tag.span(), _role_of(tag))


def _braces(text: str, may_hold_blank_lines: bool) -> list[Span]:
    """The outermost pairs. They hold expressions, templates, shortcodes or attributes, and never prose."""
    opened: list[int] = []
    pairs: list[Span] = []
    for found in _BRACE.finditer(text):
        if found[0] == "{":
            opened.append(found.start())
        elif found[0] == "}" and opened:
            start = opened.pop()
            while pairs and pairs[-1][0] > start:
                pairs.pop()
            pairs.append((start, found.end()))
        elif found[0].isspace() and not may_hold_blank_lines:
            opened.clear()
    return pairs


def _role_of(tag: regex.Match[str]) -> Role:
    if tag[1] in _INLINE_TAGS or tag[1] in _CODE_ELEMENTS:
        return Role.MARKUP
    if tag[1].lower() == "br":
        return Role.LINE_END
    at_edge = _AT_LINE_START.match(tag.string, tag.start()) or _AT_LINE_END.match(tag.string, tag.end())
    return Role.BREAK if at_edge or tag[1] in _BLOCK_TAGS else Role.CODE


def mark_exemptions(text: str, roles: Roles) -> None:
    """Follows comments such as `<!-- pppl-disable-line -->`, but not those that are shown as code."""
    is_enabled, before = True, set[str]()
    for line in _FILLED_LINE.finditer(text):
        comments = _DIRECTIVE.finditer(text, *line.span())
        said = {comment[1] for comment in comments if roles[comment.start()] in (Role.MARKUP, Role.BREAK)}
        if not is_enabled or said & {"disable", "disable-line"} or "disable-next-line" in before:
            roles.change(*line.span(), Role.PROSE, Role.EXEMPT)
            roles.change(*line.span(), Role.LABEL, Role.EXEMPT)
        is_enabled = "enable" in said or (is_enabled and "disable" not in said)
        before = said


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
