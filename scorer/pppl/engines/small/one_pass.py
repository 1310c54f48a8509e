"""A distilled student: its teacher's frozen encoder, run once, and a small network that estimates masked scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pppl.engines.base import Pass, Reading, readings
from pppl.engines.neural import NeuralEngine, States
from pppl.engines.small.two_streams import CUES, Features, TwoStreamEncoder

ESTIMATOR = "student.estimator."
"""The prefix of the estimator's stored weights."""


class Estimator(nn.Module):
    """From a token's features to its masked log-probability."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        states, width = 3 * settings["bert"]["hidden_size"], settings["hidden"]
        self.states_mean, self.states_spread = nn.Buffer(torch.zeros(states)), nn.Buffer(torch.ones(states))
        self.cues_mean, self.cues_spread = nn.Buffer(torch.zeros(CUES)), nn.Buffer(torch.ones(CUES))
        self.from_states, self.from_cues = nn.Linear(states, width), nn.Linear(CUES, width)
        self.dropout = nn.Dropout(0.2)
        self.inner = nn.ModuleList(nn.Linear(width, width) for _ in range(2))
        self.output = nn.Linear(width + CUES, 1)

    def forward(self, features: Features) -> Tensor:
        states = (features.states - self.states_mean) / self.states_spread
        cues = (features.cues - self.cues_mean) / self.cues_spread
        # The states are many, and easily overfitted, so they are scaled down to learn more slowly than the cues.
        hidden = F.gelu(self.dropout(self.from_states(states) / 12) + self.from_cues(cues))
        for layer in self.inner:
            hidden = hidden + F.gelu(layer(self.dropout(hidden)))
        return F.logsigmoid(self.output(torch.cat([hidden, cues], 1)).float()).squeeze(1)


class OnePassEngine(NeuralEngine):
    def __init__(self, encoder: TwoStreamEncoder, estimator: Estimator, device: torch.device) -> None:
        super().__init__(device)
        self._encoder, self._estimator = encoder, estimator.to(device).eval()
        # A text is one pass, so it takes many texts to fill a batch with few different lengths.
        self.stride *= 2
        self.batch_rows = encoder.batch_rows

    def states(self, passes: Sequence[Pass]) -> Tensor:
        estimates: Tensor = self._estimator(self._encoder(passes))
        return estimates

    def logits(self, states: Tensor) -> Tensor:
        raise TypeError("A student estimates only the tokens that it reads.")

    def _read(self, passes: Sequence[Pass], states: States) -> list[Reading]:
        estimates = states.rows.cpu().numpy()
        return readings(passes, estimates, estimates.__getitem__)
