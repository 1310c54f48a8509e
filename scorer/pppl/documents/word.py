"""Word's .docx. Only the text of runs is changed, so all formatting stays."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from copy import copy
from itertools import accumulate, chain, groupby

import regex
from lxml import etree
from rapidfuzz.distance import Levenshtein

from pppl.documents.blocks import CHANGED_MEANWHILE, PARAGRAPH_BREAK, Block, Changes, Piece, blocks_of, character_edits
from pppl.errors import PpplError, first_line
from pppl.text.edits import Edit

_LARGEST_PART = 200 << 20  # Bytes, unpacked.
# Paragraphs are numbered through the parts in this order.
_PARTS = ("document.main", "template.main", "footnotes", "endnotes", "header", "footer")
_CODE_FORMAT = regex.compile(r"(?i)code|verbatim|preformatted|typewriter|courier|consolas|menlo|monaco|mono\b")
_MARKS = {"tab": PARAGRAPH_BREAK, "br": " ", "cr": " ", "noBreakHyphen": "-"}
_OBJECTS = ("sym", "oMath")
_WORD_OR_MARK = regex.compile(r"(?s)[A-Za-z]+|.")
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def blocks(stored: bytes) -> Iterator[Block]:
    for number, paragraph in enumerate(_paragraphs(_parts(stored)), 1):
        pieces, written = [], ""
        for node in _content(paragraph):
            name, text = etree.QName(node).localname, _text(node)
            if name == "t" and not _is_code(node, paragraph):
                pieces.append(Piece(text, number, len(written)))
            else:
                pieces.append(Piece(_MARKS.get(name, text), is_code=name not in _MARKS))
            written += text
        yield from blocks_of({number: written}, pieces)


def paragraphs(stored: bytes) -> list[str]:
    return ["".join(map(_text, _content(paragraph))) for paragraph in _paragraphs(_parts(stored))]


def mended(stored: bytes, changes: Changes) -> bytes:
    parts, changed = _parts(stored), set()
    for number, paragraph in enumerate(_paragraphs(parts), 1):
        if number in changes:
            _rewrite(list(_content(paragraph)), *changes[number])
            changed.add(paragraph.getroottree().getroot())
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(stored)) as source, zipfile.ZipFile(result, "w") as target:
        target.comment = source.comment
        for entry in source.infolist():
            if (root := parts.get(entry.filename)) is not None and root in changed:
                target.writestr(copy(entry), etree.tostring(root.getroottree(), encoding="UTF-8", standalone=True))
            else:
                target.writestr(copy(entry), source.read(entry))
    return result.getvalue()


def _word_edits(old: str, new: str) -> Iterator[Edit]:
    """Words are matched first, so that no word takes letters, and their formatting, from its neighbour."""
    old_words, new_words = _WORD_OR_MARK.findall(old), _WORD_OR_MARK.findall(new)
    starts = list(accumulate(map(len, old_words), initial=0))
    for kind, first, last, new_first, new_last in Levenshtein.opcodes(old_words, new_words).as_list():
        if kind != "equal":
            yield Edit(starts[first], starts[last], "".join(new_words[new_first:new_last]))


def _rewrite(nodes: list[etree._Element], old: str, new: str) -> None:
    """A word may lie in several runs, and each of its characters keeps its own."""
    if "".join(map(_text, nodes)) != old:
        raise PpplError(CHANGED_MEANWHILE)
    owners = [node for node in nodes for _ in _text(node)]
    characters = list(old)
    edits = [part for edit in _word_edits(old, new) for part in character_edits(old, edit)]
    for start, end, replacement in reversed(edits):
        # What is inserted joins the word that it is a part of, or else the run before it.
        starts_word = start < len(old) and _is_text(owners[start]) and (not start or not old[start - 1].isalnum())
        if start < end:
            characters[start] = replacement + characters[start][1:]
        elif starts_word or not _is_text(owners[start - 1]):
            characters[start] = replacement + characters[start]
        else:
            characters[start - 1] = characters[start - 1][0] + replacement + characters[start - 1][1:]
    for node, own in groupby(zip(owners, characters, strict=True), key=lambda pair: pair[0]):
        if (text := "".join(character for _, character in own)) != _text(node):
            node.text = text
            node.set(_SPACE, "preserve")


def _parts(stored: bytes) -> dict[str, etree._Element]:
    parser = etree.XMLParser(resolve_entities=False)
    try:
        with zipfile.ZipFile(io.BytesIO(stored)) as package:
            if max(entry.file_size for entry in package.infolist()) > _LARGEST_PART:
                raise PpplError(f"A part of it unpacks to more than the limit of {_LARGEST_PART >> 20} MB.")
            types = etree.fromstring(package.read("[Content_Types].xml"), parser)
            names = [
                str(part.attrib["PartName"]).lstrip("/")
                for kind in _PARTS
                for part in types.iter("{*}Override")
                if part.get("ContentType", "").endswith(f"wordprocessingml.{kind}+xml")
            ]
            if not names:
                raise KeyError("it has no text part")
            return {name: etree.fromstring(package.read(name), parser) for name in names}
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, KeyError, ValueError, RuntimeError) as error:
        raise PpplError(
            f"It is not a whole .docx file ({first_line(error)}). If it is an older .doc, or has a password, "
            "save it from Word as a .docx without one."
        ) from None


def _paragraphs(parts: dict[str, etree._Element]) -> Iterator[etree._Element]:
    """A text box is stored twice, and the copy for old versions of Word is left out."""
    found = chain.from_iterable(root.iter(_tag(root, "p")) for root in parts.values())
    return (paragraph for paragraph in found if next(paragraph.iterancestors("{*}Fallback"), None) is None)


def _tag(beside: etree._Element, name: str) -> str:
    """Strict and transitional files differ in their namespace."""
    return f"{{{etree.QName(beside).namespace}}}{name}"


def _content(paragraph: etree._Element) -> Iterator[etree._Element]:
    """Without tracked deletions, ruby, tab stops, and the paragraphs of any text box inside it."""
    nearest = [_tag(paragraph, name) for name in ("p", "pPr", "del", "moveFrom", "rt")]
    wanted = [_tag(paragraph, name) for name in ("t", *_MARKS)] + [f"{{*}}{name}" for name in _OBJECTS]
    return (node for node in paragraph.iter(*wanted) if next(node.iterancestors(*nearest)) is paragraph)


def _is_text(node: etree._Element) -> bool:
    return etree.QName(node).localname == "t"


def _text(node: etree._Element) -> str:
    name = etree.QName(node).localname
    if name == "t":
        return (node.text or "").replace("\n", " ")
    return "\t" if name == "tab" else _MARKS.get(name, "x")  # A symbol or a formula reads as a variable.


def _is_code(text: etree._Element, paragraph: etree._Element) -> bool:
    """Code has a style or a font that says so. Superscripts, and runs that Word is told not to proof, count too."""
    for setting in chain(text.iterfind("../{*}rPr/*"), paragraph.iterfind("{*}pPr/{*}pStyle")):
        name, value = etree.QName(setting).localname, setting.get(_tag(paragraph, "val"), "")
        if name in ("rStyle", "pStyle", "rFonts") and _CODE_FORMAT.search(
            value or setting.get(_tag(text, "ascii"), "")
        ):
            return True
        if (name == "noProof" and value not in ("0", "false")) or (name == "vertAlign" and value != "baseline"):
            return True
    return False
