"""The small networks that `pppl train` fits: on characters, on BERT's frozen embeddings, and on its hidden states."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from pppl.engines.base import Pass
from pppl.engines.kernels import make_linear
from pppl.engines.neural import NeuralEngine
from pppl.engines.packing import histories, padded, rows_before_reads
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
        self.token_budget *= 4

    def states(self, passes: Sequence[Pass]) -> Tensor:
        return self._model.states(self.tensor(histories(passes, self._model.memory, START)[0]))

    def logits(self, states: Tensor) -> Tensor:
        return self._model.logits(states)

    def logprobs(self, states: Tensor) -> Tensor:
        logprobs = super().logprobs(states)
        logprobs[:, UNKNOWN] = logprobs[:, self._model.outside :].amin(1) - math.log(UNKNOWN_DISCOUNT)
        return logprobs


def causal_encoder(config: Mapping[str, Any]) -> Any:
    """BERT with a causal attention mask, so that no position sees a later one."""
    import transformers  # Takes seconds, and static models do without it.

    as_decoder = transformers.AutoConfig.for_model(**{**config, "is_decoder": True, "use_cache": False})
    return transformers.AutoModel.from_config(as_decoder, add_pooling_layer=False, dtype=torch.float32)


class EmbeddingLm(nn.Module):
    """BERT's table also spells the output, so that the model can predict tokens that its corpus lacks."""

    table: Tensor

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        size, width, hidden = settings["bert"]["vocab_size"], settings["bert"]["hidden_size"], settings["hidden"]
        self.register_buffer("table", torch.zeros(size, width))
        self.encoder = causal_encoder(settings["bert"]) if settings["embeddings"] == "dynamic" else None
        self.dropout = nn.Dropout(settings["dropout"])
        self.narrow = nn.Linear(width, hidden)
        self.recurrent = nn.LSTM(hidden, hidden, batch_first=True)
        self.widen = nn.Linear(hidden, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(size))

    def states(self, ids: Tensor) -> Tensor:
        with torch.no_grad():
            features = self.table[ids] if self.encoder is None else self.encoder.eval()(ids).last_hidden_state
        inputs = self.narrow(self.dropout(nn.functional.layer_norm(features, features.shape[-1:])))
        states: Tensor = self.dropout(self.recurrent(self.dropout(inputs))[0] + inputs)
        return states

    def output_weights(self) -> Tensor:
        return self.table @ self.widen.weight


def states_at_reads(model: EmbeddingLm, passes: Sequence[Pass]) -> Tensor:
    ids = torch.from_numpy(padded([one.ids[:-1] for one in passes])).to(model.table.device)
    return model.states(ids).flatten(0, 1)[rows_before_reads(passes, ids.shape[1])]


class EmbeddingEngine(NeuralEngine):
    @torch.no_grad()
    def __init__(self, model: EmbeddingLm, device: torch.device) -> None:
        super().__init__(device)
        self._model = model.to(device).eval()
        self._output = make_linear(model.output_weights(), model.bias, "fp32")
        self.token_budget *= 2

    def states(self, passes: Sequence[Pass]) -> Tensor:
        return states_at_reads(self._model, passes)

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._output(states)
        return logits


class FluencyNetwork(nn.Module):
    """A `Readout` that looks for a fault at each token. A mean alone would dilute one fault in a long sentence."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.layer: int = settings["layer"]
        width, hidden = settings["width"], settings["hidden"]
        self.mean, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.calibration = nn.Buffer(torch.zeros(4))
        self.by_token = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, 3))

    def logits(self, states: Tensor, lengths: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
        """That each token is sound, and that each pass is prose. Last, the cues that `calibration` weighs."""
        outputs = self.by_token((states - self.mean) / self.spread).split(list(lengths))
        tokens, prose, sound = nn.utils.rnn.pad_sequence(list(outputs), batch_first=True).unbind(2)
        sizes = states.new_tensor(lengths)
        inside = torch.arange(max(lengths), device=states.device) < sizes[:, None]
        worst = -(-tokens).masked_fill(~inside, -math.inf).logsumexp(1)
        cues = torch.stack([sound.sum(1) / sizes, worst, sizes.log(), torch.ones_like(sizes)], 1)
        return tokens[inside], prose.sum(1) / sizes, cues

    def forward(self, states: Tensor, lengths: Sequence[int]) -> Sequence[Tensor]:
        _, prose, cues = self.logits(states, lengths)
        return torch.stack([prose, cues @ self.calibration], 1).sigmoid().cpu().unbind()
