"""A pretrained model's tokenizer, made to treat whatever users type as text."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import orjson
import regex
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from pppl.distribution import Vocabulary
from pppl.text.characters import CJK, HAN, PUNCTUATION, VISIBLE, trim
from pppl.text.edits import Edit, EditedText
from pppl.text.tokens import Frame, Tokens
from pppl.types import Span

_CAPITAL_OUTSIDE_BRACKETS = regex.compile(r"(?![\[<].*[\]>]$).*[A-Z]")
_MARKS = regex.compile(r"\p{M}+")


class SubwordTokenizer:
    """Never changed once built, which is what makes it safe to share between threads."""

    scores_spaces = False

    def __init__(self, backend: tokenizers.Tokenizer, size: int, lowercase: bool | None = None) -> None:
        """`size` is the model's count of token ids, which may exceed the tokenizer's."""
        self._backend = backend
        self._size = size
        self._wordpiece = isinstance(backend.model, models.WordPiece)
        self._control = {
            token.content: index for index, token in backend.get_added_tokens_decoder().items() if token.special
        }
        self.control_ids = frozenset(self._control.values())
        self.unknown_id = self._find_unknown_id()
        self.lowercase = self._choose_case(lowercase)
        backend.no_truncation()
        backend.no_padding()
        self._disarm_control_tokens()
        self._normalizer = CharacterNormalizer(self._knows, self._wordpiece)

    def _find_unknown_id(self) -> int | None:
        model = self._backend.model
        if isinstance(model, models.Unigram):  # It tells its unknown token only when it is serialized.
            index: int | None = orjson.loads(model.__getstate__())["unk_id"]
            return index
        return self._control.get(getattr(model, "unk_token", None) or "<unk>")

    def _choose_case(self, lowercase: bool | None) -> bool:
        normalizer = self._backend.normalizer
        if not isinstance(normalizer, normalizers.BertNormalizer):
            return False
        if lowercase is None:
            # bert-base-chinese says that it is cased, but could only read capitals as [UNK].
            pieces = self._backend.get_vocab(with_added_tokens=False)
            lowercase = normalizer.lowercase or not any(map(_CAPITAL_OUTSIDE_BRACKETS.match, pieces))
        normalizer.lowercase = lowercase
        return lowercase

    def _disarm_control_tokens(self) -> None:
        self._backend.encode_special_tokens = True
        if isinstance(self._backend.model, models.Unigram) and self._control:
            # A unigram model holds `<s>` as an ordinary piece too, so split such text after its `<`.
            heads = (f"{regex.escape(name[0])}(?={regex.escape(name[1:])})" for name in self._control)
            split = pre_tokenizers.Split(tokenizers.Regex("|".join(heads)), "merged_with_previous")
            steps = [step for step in (self._backend.pre_tokenizer, split) if step is not None]
            self._backend.pre_tokenizer = pre_tokenizers.Sequence(steps)

    def _knows(self, text: str) -> bool:
        ids = self._backend.encode(text, add_special_tokens=False).ids
        return self.unknown_id not in ids and (bool(ids) or not VISIBLE.search(text))

    def as_json(self) -> str:
        definition: str = self._backend.to_str()
        return definition

    def control_id(self, *names: str | None) -> int | None:
        """The id of the first of these control tokens that the vocabulary has."""
        return next((self._control[name] for name in names if name in self._control), None)

    @cached_property
    def frame(self) -> Frame:
        framed = self._backend.encode("a")
        inside = [i for i, sequence in enumerate(framed.sequence_ids) if sequence is not None]
        return Frame(framed.ids[: inside[0]], framed.ids[inside[-1] + 1 :])

    def encode(self, text: str, *, segmented: bool = False) -> Tokens:
        normalized = self._normalizer.normalize(text, segmented)
        encoding = self._backend.encode(normalized.text, add_special_tokens=False)
        spans: list[Span] = list(map(normalized.original_span, encoding.offsets))
        if self._wordpiece:
            labels = encoding.tokens
        else:
            spans = [trim(text, *span) for span in spans]
            labels = [text[start:end] or " " for start, end in spans]
        if not text.isascii() and _MARKS.search(text):
            spans = _with_dropped_marks(text, spans)
        return Tokens(text, encoding.ids, labels, spans, encoding.word_ids, segmented)

    def unknown_logprob(self, hidden: str) -> float:
        """Each hidden character costs as much as a token drawn at random."""
        return -math.log(self._size) * max(1, len(VISIBLE.findall(hidden)))

    def _encode_word(self, word: str) -> Sequence[int]:
        """As it is read after another word."""
        return self.encode(f"a {word}").ids[len(self.encode("a").ids) :]

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._backend.decode(list(ids))
        return text

    @cached_property
    def vocabulary(self) -> Vocabulary:
        pieces = [self._backend.id_to_token(index) or "" for index in range(self._size)]
        control = [
            index
            for index, piece in enumerate(pieces)
            if not piece or piece in self._control or piece.startswith("[unused")
        ]
        if self._wordpiece:
            labels = pieces
            starts_word = opens_word = [not piece.startswith("##") for piece in pieces]
        else:
            # Decoded after another token, a piece keeps the space that it starts with.
            anchor = self.encode("a").ids[-1]
            skip = len(self.decode([anchor]))
            decoded = self._backend.decode_batch([[anchor, index] for index in range(self._size)], False)
            labels = [text[skip:] for text in decoded]
            opens_word = [label.startswith(" ") for label in labels]
            starts_word = [label.startswith(" ") != bool(HAN.search(label)) for label in labels]
        hidden = set(control)
        words = {label.strip(): i for i, label in enumerate(labels) if starts_word[i] and i not in hidden}
        openers = [i for i, opens in enumerate(opens_word) if opens and (i not in hidden or i == self.unknown_id)]
        return Vocabulary(labels, control, words, self._encode_word, openers)


def _with_dropped_marks(text: str, spans: list[Span]) -> list[Span]:
    """An accent that the tokenizer stripped still belongs to its letter's token."""
    limits = [start for start, _ in spans[1:]] + [len(text)]
    return [
        (start, marks.end() if (marks := _MARKS.match(text, end, max(end, limit))) else end)
        for (start, end), limit in zip(spans, limits, strict=False)
    ]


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
