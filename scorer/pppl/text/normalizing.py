"""Rewrites characters that a vocabulary lacks as equivalent ones that it has."""

import unicodedata
from collections.abc import Callable
from functools import lru_cache

import regex

from pppl.text.characters import CJK, PUNCTUATION
from pppl.text.edits import Edit, EditedText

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


class CharacterNormalizer:
    def __init__(self, knows: Callable[[str], bool], spaces_are_free: bool) -> None:
        """`spaces_are_free` says that a space only separates words, and is no part of any token."""
        self._knows, self._spaces_are_free = knows, spaces_are_free
        self._equivalent = lru_cache(maxsize=1 << 15)(self._find_equivalent)

    def _find_equivalent(self, character: str) -> str:
        composed = unicodedata.normalize("NFC", character)
        similar = composed.translate(_LOOKALIKES)
        forms = composed, similar, unicodedata.normalize("NFKC", similar).translate(_LOOKALIKES)
        if (known := next(filter(self._knows, forms), None)) is not None:
            return known
        if _DAMAGE.match(character):
            return _UNKNOWN
        # An unknown emoji would make one unknown token of itself and the word that it touches.
        return f" {character} " if self._spaces_are_free and PUNCTUATION.match(character) else character

    def normalize(self, text: str, segmented: bool) -> EditedText:
        """With `segmented`, spaces beside Chinese only mark words, so the model does not see them."""
        gaps = {i for gap in _WORD_GAP.finditer(text) for i in range(*gap.span())} if segmented else ()
        unchanged = all(self._equivalent(character) == character for character in set(text))
        if unchanged and not gaps and unicodedata.is_normalized("NFC", text):
            return EditedText(text)
        forms = (
            (found, "" if found.start() in gaps else self._equivalent(found[0])) for found in _CHARACTER.finditer(text)
        )
        return EditedText(text, (Edit(*found.span(), form) for found, form in forms if form != found[0]))
