"""A character model: embeddings of the last few characters, a tanh layer and a softmax."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pppl.engines.base import Pass
from pppl.engines.neural import NeuralEngine
from pppl.engines.packing import histories
from pppl.text.whole_tokens import CONTROL, END, START, UNKNOWN, UNKNOWN_DISCOUNT


class CharMlp(nn.Module):
    def __init__(self, size: int, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.memory: int = settings["memory"]
        self.embedding = nn.Embedding(size, settings["embedding"], padding_idx=UNKNOWN)
        self.hidden = nn.Linear(self.memory * settings["embedding"], settings["hidden"])
        self.output = nn.Linear(settings["hidden"], size)
        self.outside = END if settings["boundaries"] else len(CONTROL)
        """How many ids at the start are never predicted."""

    def states(self, before: Tensor) -> Tensor:
        return torch.tanh(self.hidden(self.embedding(before).flatten(1)))

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.output(states)
        logits[:, : self.outside] = -math.inf
        return logits


class CharEngine(NeuralEngine):
    def __init__(self, model: CharMlp, device: torch.device) -> None:
        super().__init__(device)
        self._model = model.to(device).eval()
        self.batch_rows *= 4
        self.stride *= 4

    def states(self, passes: Sequence[Pass]) -> Tensor:
        return self._model.states(self.tensor(histories(passes, self._model.memory, START)[0]))

    def logits(self, states: Tensor) -> Tensor:
        return self._model.logits(states)

    def logprobs(self, states: Tensor) -> Tensor:
        logprobs = super().logprobs(states)
        logprobs[:, UNKNOWN] = logprobs[:, self._model.outside :].amin(1) - math.log(UNKNOWN_DISCOUNT)
        return logprobs
