"""Training the character MLP."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pppl.checkpoints.trained import write_trained
from pppl.engines.small.char_mlp import CharMlp
from pppl.errors import PpplError
from pppl.score import perplexity
from pppl.text.whole_tokens import UNKNOWN, Splitter
from pppl.training.corpus import VocabularyBuilder
from pppl.training.loop import TrainingTask, weights_as_arrays
from pppl.training.options import CharOptions
from pppl.types import Ints

_VALIDATION_BATCH = 4096


class CharTraining(TrainingTask[str]):
    steps, batch, learning_rate, most_validation_texts = 3000, 256, 0.005, 2000
    model: CharMlp

    def __init__(self, options: CharOptions, device: torch.device) -> None:
        self._options, self._device = options, device
        self.identity = {"family": "char", "unit": "char", **CharOptions.within(options)}

    def prepare(self, training: list[str], validation: list[str]) -> None:
        options = self._options
        vocabulary = VocabularyBuilder(Splitter("char", options.lowercase), options.segmented, options.boundaries)
        self._training = vocabulary.stream(training, options.memory)
        vocabulary.frozen = True
        self._validation = vocabulary.stream(validation, options.memory)
        self._targets, self._held_out = (np.flatnonzero(ids > UNKNOWN) for ids in (self._training, self._validation))
        if not len(self._held_out):
            raise PpplError("The validation text shares no character with the corpus.")
        self._labels = vocabulary.labels
        self.model = CharMlp(len(self._labels), self.identity).to(self._device)

    def _summed_loss(self, stream: Ints, positions: Ints) -> Tensor:
        windows = torch.from_numpy(stream[positions[:, None] + np.arange(-self.model.memory, 1)]).to(self._device)
        return F.cross_entropy(self.model.logits(self.model.states(windows[:, :-1])), windows[:, -1], reduction="sum")

    def losses(self, batch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        positions = self._targets if batch >= len(self._targets) else rng.choice(self._targets, batch)
        yield self._summed_loss(self._training, positions) / len(positions)

    def validate(self) -> dict[str, float]:
        parts = np.array_split(self._held_out, math.ceil(len(self._held_out) / _VALIDATION_BATCH))
        loss = sum(self._summed_loss(self._validation, part).item() for part in parts)
        return {"perplexity": perplexity(-loss, len(self._held_out))}

    def save(self, folder: Path) -> None:
        write_trained(folder, "char", self.identity, self._labels, weights_as_arrays(self.model))
