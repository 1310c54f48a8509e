"""The names under which BERT-type checkpoints store their tensors."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from pppl.errors import PpplError

StoredTensors = Mapping[str, Callable[[], Tensor]]
"""Each tensor is read when called for, so that a checkpoint is never all in memory twice."""

NO_HEAD = (
    "It has no language-model head, so its scores would be random: it was probably fine-tuned for "
    "another task. Use the model that it was made from."
)

_RENAMED = {
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
    "cls.predictions.transform.dense": "head.dense",
    "cls.predictions.transform.LayerNorm": "head.norm",
    "cls.predictions": "head",
    "lm_head.layer_norm": "head.norm",
    "lm_head": "head",
}


def _canonical(name: str) -> str:
    name = name.removeprefix("bert.").removeprefix("roberta.")
    for stored, canonical in _RENAMED.items():
        name = name.replace(stored, canonical)
    return name


class EncoderWeights:
    def __init__(self, stored: StoredTensors, device: torch.device) -> None:
        self._stored = {_canonical(name): read for name, read in stored.items()}
        self._device = device

    def __call__(self, *names: str) -> Tensor:
        """The first of these tensors that the checkpoint has."""
        for name in names:
            if name in self._stored:
                return self._stored[name]().to(self._device, torch.float32)
        raise PpplError(NO_HEAD if names[0].startswith("head.") else f"Its weights lack {names[0]}.")

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self(f"{name}.weight"), self(f"{name}.bias")
