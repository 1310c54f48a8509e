"""What MDX, MkDocs, Pandoc, Jekyll, Hugo and Obsidian add to Markdown. All call their files .md, so all apply."""

import regex

from pppl.text.document import Role, Roles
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
_EXTENSIONS = [(regex.compile(pattern, regex.MULTILINE), role) for pattern, role in _ROLES_BY_PATTERN.items()]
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
    for pattern, role in _EXTENSIONS:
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
