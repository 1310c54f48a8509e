"""Words as an ARPA model reads them: split at spaces, and matched as written."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pppl.distribution import Vocabulary
from pppl.text.tokens import Tokens
from pppl.text.whole_tokens import CONTROL, UNKNOWN

_WORD = re.compile(r"\S+", re.ASCII)  # KenLM splits at ASCII white space only.


class WordIds(dict[str, int]):
    def __missing__(self, word: str) -> int:
        return UNKNOWN


@dataclass(eq=False)
class SpacedWordTokenizer:
    labels: Sequence[str]
    """They begin with `CONTROL`."""
    ids: Mapping[str, int]
    """It answers for every word, with `UNKNOWN` if need be."""
    unknown_id: int | None = UNKNOWN
    scores_spaces: bool = False

    @cached_property
    def vocabulary(self) -> Vocabulary:
        words = {word: index for word, index in self.ids.items() if index >= len(CONTROL)}
        return Vocabulary(self.labels, range(len(CONTROL)), words, lambda word: self.encode(word).ids)

    def encode(self, text: str, *, segmented: bool = False) -> Tokens:
        found = list(_WORD.finditer(text))
        words = [word[0] for word in found]
        return Tokens(text, [self.ids[word] for word in words], words, [word.span() for word in found], None)

    def word_ids(self, text: str) -> list[int]:
        """The ids that `encode` gives."""
        words = text.split() if text.isprintable() else _WORD.findall(text)  # The only printable space is ASCII's.
        return list(map(self.ids.__getitem__, words))

    def unknown_logprob(self, hidden: str) -> float:
        """Nothing more than `<unk>` costs, so that scores equal KenLM's."""
        return 0.0

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self.labels[index] for index in ids)
