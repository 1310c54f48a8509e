"""Word's .docx, as a text with a paragraph on each line. Only the text of runs is changed, so all formatting stays."""

import io
import posixpath
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import groupby, islice
from urllib.parse import unquote

import regex
from lxml import etree
from lxml.etree import _Element as Element

from pppl.errors import PpplError, first_line
from pppl.tasks.check.documents.document import Document, Role, Roles, character_edits
from pppl.text.characters import UNSPACED
from pppl.text.edits import Edit

# In bytes, unpacked. Parsed XML takes up to 25 times its size, and pictures are only copied.
_MOST_XML, _LARGEST_PACKAGE = 40 << 20, 2 << 30
_PARTS = ("footnotes", "endnotes", "header", "footer")  # Their paragraphs follow the body's, in this order.
_CODE_NAME = regex.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:code|verbatim|preformatted|typewriter|courier|consol(?:as|e)|menlo|monaco|mono)"
    r"(?:block)?(?![a-z])"
)
_MARKS = {
    "tab": ("\t", Role.BREAK),
    "ptab": ("\t", Role.BREAK),
    "br": (" ", Role.LINE_END),
    "cr": (" ", Role.LINE_END),
    "noBreakHyphen": ("-", Role.ENTITY),
    "sym": ("x", Role.CODE),  # A symbol or a formula reads as a variable.
    "oMath": ("x", Role.CODE),
}
_DEEPEST_STYLE = 10  # Styles may be based on each other in a circle.
_MOST_SETTINGS = 50  # More than the format has.
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class WordFile:
    def __init__(self, stored: bytes) -> None:
        self._xml_left = _MOST_XML
        with _as_word_file():
            self._package = zipfile.ZipFile(io.BytesIO(stored))
            if sum(entry.file_size for entry in self._package.infolist()) > _LARGEST_PACKAGE:
                raise PpplError(f"It unpacks to more than the limit of {_LARGEST_PACKAGE >> 30} GB.")
            self._names = {name.lower(): name for name in self._package.namelist()}
            (main,) = self._related("", ["officeDocument"])
            self._parts = {name: self._parsed(name) for name in [main, *self._related(main, _PARTS)]}
            if self._parts[main].find("{*}body") is None:
                raise ValueError("its main part is no document")
            styles = (each for name in self._related(main, ["styles"]) for each in self._parsed(name).iter("{*}style"))
            # What all the text has, as a typescript has its Courier, sets nothing apart as code.
            self._styles = {_value(style, "styleId"): style for style in styles if not _value(style, "default")}

    def _parsed(self, name: str) -> Element:
        self._xml_left -= self._package.getinfo(name).file_size
        if self._xml_left < 0:
            raise PpplError(f"Its text unpacks to more than the limit of {_MOST_XML >> 20} MB. Split it.")
        with self._package.open(name) as part:
            return etree.parse(part, etree.XMLParser(resolve_entities=False)).getroot()

    def _related(self, part: str, kinds: Sequence[str]) -> list[str]:
        """The parts to which this one has such relationships. Their names are the same in any case."""
        folder, file = posixpath.split(part)
        listing = self._names.get(posixpath.join(folder, "_rels", f"{file}.rels").lower())
        links = list(self._parsed(listing)) if listing else []
        targets = (
            link.get("Target", "") for kind in kinds for link in links if link.get("Type", "").endswith(f"/{kind}")
        )
        paths = (posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/").lower() for target in targets)
        return list(dict.fromkeys(self._names.get(path) or self._names[unquote(path)] for path in paths))

    def _nodes(self) -> Iterator[tuple[Element, str]]:
        """Whatever stands for some text, with that text. A paragraph stands for its line end."""
        for root in self._parts.values():
            for paragraph in root.iter(_tag(root, "p")):
                # A text box is stored twice, and the copy for old versions of Word is left out.
                if next(paragraph.iterancestors("{*}Fallback"), None) is None:
                    yield from ((node, _text(node)) for node in _content(paragraph))
                    yield paragraph, "\n"

    def document(self) -> Document:
        texts, roles = [], Roles()
        for node, text in self._nodes():
            texts.append(text)
            if _name(node) == "p":
                roles.append(Role.BREAK)
                continue
            latin, chinese = self._roles(node)
            roles.extend(chinese if latin != chinese and UNSPACED.match(each) else latin for each in text)
        return Document("".join(texts), roles)

    def _roles(self, node: Element) -> tuple[Role, Role]:
        """Of a node's Latin and of its Chinese characters, which have a font each."""
        own, of_paragraph = _settings(node.getparent()), _settings(next(node.iterancestors("{*}p")))
        references = (each for each in (*own, *of_paragraph) if _name(each) in ("rStyle", "pStyle"))
        styles = [style for reference in references for style in self._based_on(reference)]
        settings = [*own, *(each for style in styles for each in style.iterfind("{*}rPr/*"))]

        def setting(name: str, attribute: str = "val", default: str = "") -> str:
            """From the nearest level that has it."""
            values = (_value(each, attribute) or default for each in settings if _name(each) == name)
            return next(filter(None, values), "")

        def is_on(name: str) -> bool:
            return setting(name, default="on") in ("on", "true", "1")

        if is_on("vanish"):
            return Role.MARKUP, Role.MARKUP
        if _name(node) in _MARKS:
            return _MARKS[_name(node)][1], _MARKS[_name(node)][1]
        if is_on("noProof") or setting("vertAlign") in ("superscript", "subscript"):
            return Role.EXEMPT, Role.EXEMPT
        names = [_value(each) for style in styles for each in (style, *style.iterfind("{*}name"))]
        fonts = setting("rFonts", "ascii"), setting("rFonts", "eastAsia")
        latin, chinese = (Role.CODE if any(map(_CODE_NAME.search, [*names, font])) else Role.PROSE for font in fonts)
        return latin, chinese

    def _based_on(self, reference: Element | None) -> Iterator[Element]:
        """The reference itself, the style that it names, and so on."""
        for _ in range(_DEEPEST_STYLE):
            if reference is None:
                return
            yield reference
            if (style := self._styles.get(_value(reference))) is None:
                return
            yield style
            reference = style.find("{*}basedOn")

    def mended(self, edits: Sequence[Edit]) -> bytes:
        """A word may lie in several runs, and each of its characters keeps its own."""
        nodes, document = list(self._nodes()), self.document()
        owners, characters = [node for node, text in nodes for _ in text], list(document.text)
        for edit in reversed(edits):
            for start, end, replacement in reversed(list(character_edits(document.text, edit))):
                # What is inserted joins the word that is being mended, or else the prose before it.
                joins_next = start == edit.start < edit.end or document.roles[start - 1] != Role.PROSE
                if start < end:
                    characters[start] = replacement + characters[start][1:]
                elif joins_next:
                    characters[start] = replacement + characters[start]
                else:
                    characters[start - 1] = characters[start - 1][0] + replacement + characters[start - 1][1:]
        changed = set()
        for node, own in groupby(zip(owners, characters, strict=True), key=lambda pair: pair[0]):
            if _name(node) == "t" and (text := "".join(character for _, character in own)) != _text(node):
                node.text = text
                node.set(_SPACE, "preserve")
                changed.add(node.getroottree().getroot())
        return self._packed({name: root for name, root in self._parts.items() if root in changed})

    def _packed(self, changed: dict[str, Element]) -> bytes:
        with _as_word_file(), zipfile.ZipFile(result := io.BytesIO(), "w") as target:
            target.comment = self._package.comment
            for entry in self._package.infolist():
                with self._package.open(entry) as old, target.open(copy(entry), "w") as new:
                    if entry.filename in changed:
                        new.write(
                            etree.tostring(changed[entry.filename].getroottree(), encoding="UTF-8", standalone=True)
                        )
                    else:
                        shutil.copyfileobj(old, new)
        return result.getvalue()


@contextmanager
def _as_word_file() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        etree.XMLSyntaxError,
        EOFError,
        KeyError,
        ValueError,
        RuntimeError,
    ) as error:
        raise PpplError(
            f"It is not a whole .docx file ({first_line(error)}). If it is an older .doc, or has a password, "
            "save it from Word as a .docx without one."
        ) from None


def _tag(beside: Element, name: str) -> str:
    """Strict and transitional files differ in their namespace."""
    return f"{{{etree.QName(beside).namespace}}}{name}"


def _name(node: Element) -> str:
    return str(node.tag).rpartition("}")[2]


def _value(node: Element, attribute: str = "val") -> str:
    return node.get(_tag(node, attribute), "")


def _settings(holder: Element | None) -> list[Element]:
    """Of a run or a paragraph, whose first child they are."""
    first = None if holder is None else next(holder.iterchildren("*"))
    return (
        list(islice(first.iterchildren("*"), _MOST_SETTINGS))
        if first is not None and _name(first) in ("rPr", "pPr")
        else []
    )


def _content(paragraph: Element) -> Iterator[Element]:
    """Without tracked deletions, ruby, tab stops, and the paragraphs of any text box inside it."""
    nearest = [_tag(paragraph, name) for name in ("p", "pPr", "del", "moveFrom", "rt")]
    wanted = [_tag(paragraph, name) for name in ("t", *_MARKS)]
    return (node for node in paragraph.iter(*wanted, "{*}oMath") if next(node.iterancestors(*nearest)) is paragraph)


def _text(node: Element) -> str:
    return regex.sub("[\r\n]", " ", node.text or "") if _name(node) == "t" else _MARKS[_name(node)][0]
