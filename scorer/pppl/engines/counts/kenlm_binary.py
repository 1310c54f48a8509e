"""KenLM's binary models, through the `kenlm` package."""

import math
import threading
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np

from pppl.engines.base import Pass, Reading
from pppl.errors import PpplError
from pppl.text.whole_tokens import CONTROL, UNKNOWN
from pppl.types import Floats

MAGIC = b"mmap lm "


class KenlmEngine:
    """The package cannot list a model's words, so each known word gets an id when it is first met."""

    stride = 1 << 15
    off_cpu = False

    def __init__(self, path: Path) -> None:
        try:
            import kenlm
        except ImportError:
            raise PpplError("It is a KenLM binary model, which needs: pip install 'pppl[kenlm]'") from None
        self._model = kenlm.Model(str(path))
        self.order: int = self._model.order
        self.labels = list(CONTROL)
        self.ids = _KnownWords(self._model, self.labels)

    def run(self, passes: Sequence[Pass]) -> list[Reading]:
        return [Reading(self._logprobs(one)) for one in passes]

    def _logprobs(self, one: Pass) -> Floats:
        words = " ".join([self.labels[index] for index in one.ids[1:].tolist()])
        scores = [logprob for logprob, _, _ in self._model.full_scores(words, bos=True, eos=False)]
        return np.array([scores[position - 1] * math.log(10) for position in one.read])


class _KnownWords(dict[str, int]):
    def __init__(self, known: Container[str], labels: list[str]) -> None:
        super().__init__({label: index for index, label in enumerate(labels)})
        self._known, self._labels, self._adding = known, labels, threading.Lock()

    def __missing__(self, word: str) -> int:
        # The package reads a word only as far as its first NUL.
        if "\0" in word or word not in self._known:
            return UNKNOWN
        with self._adding:
            if word not in self:
                self._labels.append(word)
                self[word] = len(self._labels) - 1
        return self[word]
