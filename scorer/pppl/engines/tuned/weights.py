"""The names under which BERT-type checkpoints store their tensors."""

import hashlib

import torch
from torch import Tensor

from pppl.engines.source import NO_HEAD, StoredTensors
from pppl.errors import PpplError

_WORDS, _DECODER = "embeddings.word_embeddings.weight", "head.decoder.weight"
_SAMPLING_STEP = 61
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


def weights_digest(stored: StoredTensors) -> str:
    """The same for the same weights in any file format. Training changes all of a tensor, so a sample of each tells."""
    tensors, digest = {_canonical(name): read for name, read in stored.items()}, hashlib.sha256()
    for name in sorted(tensors):
        if name.startswith(("embeddings.", "encoder.", "head.dense", "head.norm")) and not name.endswith("_ids"):
            digest.update(tensors[name]().flatten()[::_SAMPLING_STEP].float().contiguous().numpy().data)
    return digest.hexdigest()[:12]


class EncoderWeights:
    def __init__(self, stored: StoredTensors, device: torch.device) -> None:
        self._stored = {_canonical(name): read for name, read in stored.items()}
        self._device = device

    def _as_stored(self, *names: str) -> Tensor:
        for name in names:
            if name in self._stored:
                return self._stored[name]().to(self._device)
        raise PpplError(NO_HEAD if names[0].startswith("head.") else f"Its weights lack {names[0]}.")

    def __call__(self, *names: str) -> Tensor:
        """The first of these tensors that the checkpoint has, in fp32."""
        return self._as_stored(*names).float()

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self(f"{name}.weight"), self(f"{name}.bias")

    def positions(self, first: int) -> Tensor:
        """What is added to a token's embedding at each place in a text: its position's, and the first segment's."""
        table = self("embeddings.position_embeddings.weight")[first:]
        return table + self("embeddings.token_type_embeddings.weight")[0]

    def vocabulary_tables(self, tied: bool) -> tuple[Tensor, Tensor]:
        """The word embeddings and the decoder as stored, which are one tensor if they are equal.

        As in transformers, either stands in for the other in a tied model, but two that differ are both used.
        """
        words = self._as_stored(_WORDS, *[_DECODER] * tied)
        decoder = words if tied and _DECODER not in self._stored else self._as_stored(_DECODER)
        return words, words if decoder is words or torch.equal(decoder, words) else decoder
