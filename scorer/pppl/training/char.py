"""Training the character MLP."""

import math
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pppl.baselines.char_mlp import CharMlp
from pppl.checkpoints.trained import write_trained
from pppl.errors import PpplError
from pppl.text.plain import UNKNOWN, Splitter
from pppl.training.corpus import Encoder
from pppl.training.loop import Lesson, arrays_of
from pppl.training.options import CharOptions
from pppl.types import Ints, perplexity

_VALIDATION_BATCH = 4096


class CharLesson(Lesson):
    steps, batch, learning_rate, most_validation_texts = 3000, 256, 0.005, 2000
    model: CharMlp

    def __init__(self, options: CharOptions, device: torch.device) -> None:
        self._options, self._device = options, device
        self.identity = {"family": "char", "unit": "char", **CharOptions.within(options)}

    def prepare(self, training: list[str], validation: list[str]) -> None:
        options = self._options
        encoder = Encoder(Splitter("char", options.lowercase), options.segmented, options.boundaries)
        self._training = encoder.stream(training, options.memory)
        encoder.closed = True
        self._validation = encoder.stream(validation, options.memory)
        self._targets, self._held_out = (np.flatnonzero(ids > UNKNOWN) for ids in (self._training, self._validation))
        if not len(self._held_out):
            raise PpplError("The validation text shares no character with the corpus.")
        self._labels = encoder.labels
        self.model = CharMlp(len(self._labels), self.identity).to(self._device)

    def _summed_loss(self, stream: Ints, positions: Ints) -> Tensor:
        windows = torch.from_numpy(stream[positions[:, None] + np.arange(-self.model.memory, 1)]).to(self._device)
        return F.cross_entropy(self.model.logits(self.model.states(windows[:, :-1])), windows[:, -1], reduction="sum")

    def loss(self, tokens: int, chance: np.random.Generator) -> Tensor:
        positions = self._targets if tokens >= len(self._targets) else chance.choice(self._targets, tokens)
        return self._summed_loss(self._training, positions) / len(positions)

    def validation_ppl(self) -> float:
        parts = np.array_split(self._held_out, math.ceil(len(self._held_out) / _VALIDATION_BATCH))
        return perplexity(-sum(self._summed_loss(self._validation, part).item() for part in parts), len(self._held_out))

    def save(self, folder: Path) -> None:
        write_trained(folder, "char", self.identity, self._labels, arrays_of(self.model))
