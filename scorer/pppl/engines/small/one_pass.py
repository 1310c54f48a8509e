"""A distilled student: its teacher's frozen encoder, run once, and a small network that estimates masked scores.

An unmasked BERT mostly copies its input, which says little of how likely a token is. So each token's embedding is
faded a part of the way to [MASK]'s. The model can still read the text, but it now weighs each token against its
context, and how surely it recovers the token follows the token's masked probability.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pppl.engines import hardware
from pppl.engines.base import Pass, Reading, readings
from pppl.engines.kernels import make_linear, quantize
from pppl.engines.neural import NeuralEngine, States
from pppl.engines.packing import Batch, pack
from pppl.engines.tuned.encoder import Layer, Norm
from pppl.engines.tuned.weights import EncoderWeights
from pppl.options import Precision

RIVALS = "student.rivals"
"""The name of the stored ids that a token's logit is compared with. They stand in for the whole vocabulary."""
ESTIMATOR = "student.estimator."
"""The prefix of the estimator's stored weights."""
_CUES = 18


class Features(NamedTuple):
    """One row for each position read."""

    states: Tensor
    """The token's embedding, and its hidden states in a middle layer and in the language-model head."""
    cues: Tensor
    """How the logits of the token and of its two neighbours compare with their rivals', and whether it is repeated."""


class FadedEncoder(nn.Module):
    def __init__(
        self,
        arrays: Mapping[str, np.ndarray],
        settings: Mapping[str, Any],
        samples: Sequence[Pass],
        device: torch.device,
        precision: Precision,
    ) -> None:
        """int8 is calibrated on `samples`."""
        super().__init__()
        config, self._mask_id, self._device = settings["bert"], settings["mask_id"], device
        weights = EncoderWeights({name: torch.from_numpy(array).detach for name, array in arrays.items()}, device)
        self._words, self._decoder = weights.vocabulary_tables(config.get("tie_word_embeddings", True))
        self.fade: float = settings["fade"]
        self._is_text = torch.ones(len(self._words), 1, device=device)
        self._is_text[settings["frame_ids"]] = 0
        positions = weights("embeddings.position_embeddings.weight")[settings["first_position"] :]
        self._positions = positions + weights("embeddings.token_type_embeddings.weight")[0]
        self._embedding_norm = Norm(weights, "embeddings.LayerNorm", config)
        names = [f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])]
        self._layers = nn.ModuleList(Layer(weights, name, config, precision) for name in names)
        self._transform = make_linear(*weights.pair("head.dense"), precision)
        self._transform_norm = Norm(weights, "head.norm", config)
        self._priors, self._rivals = weights("head.decoder.bias", "head.bias"), weights(RIVALS).long()
        self._rival_logits = make_linear(self._decoder[self._rivals].float(), self._priors[self._rivals], precision)
        self._rival_column = torch.full((len(self._words),), -1, device=device)
        self._rival_column[self._rivals] = torch.arange(len(self._rivals), device=device)
        quantize(self, lambda: self(samples))

    def forward(self, passes: Sequence[Pass]) -> Features:
        batch = pack(passes, self._mask_id)
        ids, positions = (
            torch.from_numpy(np.pad(part, (0, hardware.spare_rows(len(part))))).to(self._device)
            for part in (batch.ids, batch.positions)
        )
        read_rows = torch.from_numpy(batch.read_rows).to(self._device)
        words = self._words[ids].float()
        faded = words.lerp(self._words[self._mask_id].float(), self.fade * self._is_text[ids])
        rows = self._embedding_norm(faded + self._positions[positions])
        for depth, layer in enumerate(self._layers.children(), 1):
            rows = layer(rows, layer.get_submodule("project")(rows), batch.blocks)
            if depth == len(self._layers) * 2 // 3:
                middle = rows[read_rows]
        top = self._transform_norm(self._transform(rows, gelu=True).float())
        logit_cues, repeats = self._logit_cues(top, ids), torch.from_numpy(_repeats(batch)).to(top)
        cues = torch.cat([*(logit_cues[read_rows + shift] for shift in (0, -1, 1)), repeats], 1)
        return Features(torch.cat([words[read_rows], middle, top[read_rows]], 1), cues)

    def _logit_cues(self, top: Tensor, ids: Tensor) -> Tensor:
        own = torch.linalg.vecdot(top, self._decoder[ids].float()) + self._priors[ids]
        logits = self._rival_logits(top).float()
        mean, columns = logits.mean(1), self._rival_column[ids]
        logits[columns >= 0, columns[columns >= 0]] = -torch.inf  # A token is not its own rival.
        total = logits.logsumexp(1)
        return torch.stack([own - total, own - mean, total - mean, logits.amax(1) - total, self._priors[ids]], 1)


def _repeats(batch: Batch) -> np.ndarray:
    """Whether each token read occurs again in its pass: alone, with the token before it, and with the one after.

    The teacher copies a rare word from its repeat, which a faded text is too faint for.
    """
    size = batch.ids.max() + 1
    tokens = np.cumsum(batch.positions == 0) * size + batch.ids
    repeated = []
    for keys in tokens, tokens * size + np.roll(batch.ids, 1), tokens * size + np.roll(batch.ids, -1):
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        repeated.append(counts[inverse[batch.read_rows]] > 1)
    return np.stack(repeated, 1)


class Estimator(nn.Module):
    """From a token's features to its masked log-probability."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        states, width = 3 * settings["bert"]["hidden_size"], settings["hidden"]
        self.states_mean, self.states_spread = nn.Buffer(torch.zeros(states)), nn.Buffer(torch.ones(states))
        self.cues_mean, self.cues_spread = nn.Buffer(torch.zeros(_CUES)), nn.Buffer(torch.ones(_CUES))
        self.from_states, self.from_cues = nn.Linear(states, width), nn.Linear(_CUES, width)
        self.dropout = nn.Dropout(0.2)
        self.inner = nn.ModuleList(nn.Linear(width, width) for _ in range(2))
        self.output = nn.Linear(width + _CUES, 1)

    def forward(self, features: Features) -> Tensor:
        states = (features.states - self.states_mean) / self.states_spread
        cues = (features.cues - self.cues_mean) / self.cues_spread
        # The states are many, and easily overfitted, so they are scaled down to learn more slowly than the cues.
        hidden = F.gelu(self.dropout(self.from_states(states) / 4) + self.from_cues(cues))
        for layer in self.inner:
            hidden = hidden + F.gelu(layer(self.dropout(hidden)))
        return F.logsigmoid(self.output(torch.cat([hidden, cues], 1)).float()).squeeze(1)


class OnePassEngine(NeuralEngine):
    def __init__(self, encoder: FadedEncoder, estimator: Estimator, device: torch.device) -> None:
        super().__init__(device)
        self._encoder, self._estimator = encoder, estimator.to(device).eval()
        # A text is one pass, so it takes many texts to fill a batch with few different lengths.
        self.stride *= 2

    def states(self, passes: Sequence[Pass]) -> Tensor:
        estimates: Tensor = self._estimator(self._encoder(passes))
        return estimates

    def logits(self, states: Tensor) -> Tensor:
        raise TypeError("A student estimates only the tokens that it reads.")

    def _read(self, passes: Sequence[Pass], states: States) -> list[Reading]:
        estimates = states.rows.cpu().numpy()
        return readings(passes, estimates, estimates.__getitem__)
