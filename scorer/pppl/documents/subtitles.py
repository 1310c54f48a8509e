"""SubRip subtitles. A sentence may run on from one cue to the next."""

from collections.abc import Iterable, Iterator

import regex
import srt

from pppl.documents.blocks import Block, Piece, blocks_of, line_join
from pppl.documents.plain_text import ENDS_SENTENCE
from pppl.errors import PpplError
from pppl.text.language import is_chinese

_BETWEEN_TAGS = regex.compile(r"(?:</?[A-Za-z][^<>]*>|\{\\[^{}]*\})(*SKIP)(*FAIL)|[<{]?[^<{]+")
_MOST_PIECES = 200  # Automatic captions have no punctuation, and would all be one sentence.


def blocks(numbered: Iterable[tuple[int, str]]) -> Iterator[Block]:
    lines = dict(numbered)
    pieces: list[Piece] = []
    previous = ""
    for cue in _cues(lines):
        for number in cue:
            if not (own := list(_pieces(number, lines[number]))):
                continue
            text = "".join(piece.text for piece in own)
            if len(pieces) < _MOST_PIECES and _continues(previous, text, in_one_cue=number != cue[0]):
                pieces += [line_join(previous, text), *own]
            else:
                yield from blocks_of(lines, pieces)
                pieces = own
            previous = text
    yield from blocks_of(lines, pieces)


def _cues(lines: dict[int, str]) -> Iterator[range]:
    """The numbers of each cue's lines of text. The parser gives no positions, but it keeps those lines as they are."""
    source = "\n".join(lines.values())
    stamps = (number for number, line in lines.items() if regex.search(srt.RGX_TIMESTAMP + " *-[ -] *>", line))
    try:
        for cue in srt.parse(source) if source.strip() else ():
            content = cue.content.split("\n") if cue.content else []
            for stamp in stamps:
                own = range(stamp + 1, stamp + 1 + len(content))
                if list(map(lines.get, own)) == content:
                    yield own
                    break
    except srt.SRTParseError as error:
        line = source.count("\n", 0, error.expected_start) + 1
        raise PpplError("This is not a subtitle in SubRip's format, which starts with its times.", line=line) from None
    except (srt.TimestampParseError, OverflowError) as error:
        raise PpplError(f"A subtitle's time cannot be read: {error}.") from None


def _pieces(number: int, line: str) -> Iterator[Piece]:
    start = len(line) - len(line.lstrip())
    return (Piece(found[0], number, found.start()) for found in _BETWEEN_TAGS.finditer(line.rstrip(), start))


def _continues(previous: str, text: str, in_one_cue: bool) -> bool:
    # A dash starts another speaker's line, and a second language is a translation.
    if not previous or ENDS_SENTENCE.search(previous) or text[0] in "-–" or is_chinese(previous) != is_chinese(text):
        return False
    return in_one_cue or text[0].islower() or previous.endswith((",", "，"))
