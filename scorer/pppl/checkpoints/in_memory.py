"""A model and tokenizer that the caller has already loaded with transformers."""

import copy
import hashlib
from functools import cached_property
from typing import Any

import tokenizers
import torch

from pppl.checkpoints.checkpoint import Checkpoint, backend_of
from pppl.engines.source import StoredTensors
from pppl.errors import PpplError


class InMemoryCheckpoint(Checkpoint):
    """A copy, so that pppl never changes the caller's objects, and training them further changes no score."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        kind = type(model)
        if not kind.__module__.startswith("transformers.models.") or getattr(model, "is_quantized", False):
            raise PpplError(
                f"pppl runs transformers' own, unquantized models, and this is a {kind.__module__}.{kind.__name__}. "
                "Merge any adapter into the model, or unwrap it."
            )
        self.name = model.name_or_path or kind.__name__
        self._config = copy.deepcopy(model.config)
        self._config.update({"architectures": [kind.__name__], "dtype": model.dtype})
        self._config._attn_implementation = None  # The caller's choice may need a GPU or half precision.
        self._tokenizer = backend_of(tokenizer).to_str()
        self.tokenizer_config = {"model_max_length": tokenizer.model_max_length, **tokenizer.special_tokens_map}
        weights = model.state_dict(keep_vars=True)
        if any(tensor.is_meta for tensor in weights.values()):
            raise PpplError(f"Some weights of {self.name} are offloaded. Give its name or folder instead.")
        copies = {tensor: tensor.detach().to("cpu", copy=True) for tensor in set(weights.values())}  # Tied ones once.
        self._weights = {name: copies[tensor] for name, tensor in weights.items()}

    @cached_property
    def revision(self) -> str:
        digest = hashlib.sha256(f"{self._config.to_json_string()}{self._tokenizer}{self.tokenizer_config}".encode())
        for tensor in self._weights.values():
            digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
        return digest.hexdigest()[:12]

    def transformers_config(self) -> Any:
        return copy.deepcopy(self._config)

    def _stored_config(self) -> dict[str, Any]:
        config: dict[str, Any] = self._config.to_dict()
        return config

    def _backend(self) -> tokenizers.Tokenizer:
        backend: tokenizers.Tokenizer = tokenizers.Tokenizer.from_str(self._tokenizer)
        return backend

    def tensors(self) -> StoredTensors:
        return {name: tensor.detach for name, tensor in self._weights.items()}
