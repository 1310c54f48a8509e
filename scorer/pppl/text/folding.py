"""Rewrites characters that a vocabulary lacks, remembering where each one came from."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from pppl.text.characters import CJK
from pppl.types import Span

_LOOKALIKES = str.maketrans(
    dict.fromkeys("“”„‟«»″〝〞", '"')
    | dict.fromkeys("‘’‚‛′ʼ`´", "'")
    | dict.fromkeys("—–―‒‐‑−─", "-")
    | dict.fromkeys("•‧・∙", "·")
    | {"⋯": "...", "⁄": "/"}
)
# BERT's tokenizer deletes these, so mojibake would score as clean text. It reads the stand-in as [UNK].
_DAMAGE, _UNKNOWN = regex.compile(r"[\ufffd\p{Co}]"), "\u2370"
_CHARACTER = regex.compile(r".[\p{M}\u1160-\u11ff]*", regex.DOTALL)
_WORD_GAP = regex.compile(rf"(?<=[{CJK}])\s+|(?<!\s)\s++(?=[{CJK}])")


class Folded(NamedTuple):
    text: str
    sources: Sequence[Span] | None
    """Each character's span in the original, or None if nothing changed."""


class Folder:
    def __init__(self, knows: Callable[[str], bool]) -> None:
        self._knows = knows
        self._equivalent = lru_cache(maxsize=1 << 15)(self._find_equivalent)

    def _find_equivalent(self, character: str) -> str:
        composed = unicodedata.normalize("NFC", character)
        similar = composed.translate(_LOOKALIKES)
        forms = composed, similar, unicodedata.normalize("NFKC", similar).translate(_LOOKALIKES)
        return next(filter(self._knows, forms), _UNKNOWN if _DAMAGE.match(character) else character)

    def fold(self, text: str, segmented: bool) -> Folded:
        """With `segmented`, spaces beside Chinese only mark words, so the model does not see them."""
        gaps = {i for gap in _WORD_GAP.finditer(text) for i in range(*gap.span())} if segmented else ()
        unchanged = all(self._equivalent(character) == character for character in set(text))
        if unchanged and not gaps and unicodedata.is_normalized("NFC", text):
            return Folded(text, None)
        pieces: list[str] = []
        sources: list[Span] = []
        for character in _CHARACTER.finditer(text):
            if character.start() not in gaps:
                pieces.append(self._equivalent(character[0]))
                sources += [character.span()] * len(pieces[-1])
        return Folded("".join(pieces), sources)
