"""A pretrained model's files: its configuration, tokenizer and weights. Its code is never run."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

import orjson
import tokenizers
import torch
from safetensors import safe_open

from pppl.checkpoints import hub
from pppl.engines.weights import StoredTensors
from pppl.errors import PpplError
from pppl.files import digest
from pppl.text.subwords import SubwordTokenizer


def wordpiece_tokenizer(vocabulary: Path, lowercase: bool) -> tokenizers.Tokenizer:
    built = tokenizers.BertWordPieceTokenizer(str(vocabulary), lowercase=lowercase)
    backend: tokenizers.Tokenizer = tokenizers.Tokenizer.from_str(built.to_str())
    return backend


def _read_tensor(path: Path, name: str) -> torch.Tensor:
    # A mapping of its own for each tensor, so that its pages are released with it.
    with safe_open(path, "pt") as file:
        tensor: torch.Tensor = file.get_tensor(name)
        return tensor


class Checkpoint:
    """A folder in transformers' layout."""

    def __init__(self, name: str, folder: Path, revision: str | None = None) -> None:
        self.name = name
        self.folder = folder
        self._revision = revision
        self._names = [path.name for path in folder.iterdir()]

    def _json(self, name: str) -> dict[str, Any]:
        return orjson.loads((self.folder / name).read_bytes()) if name in self._names else {}

    def files(self) -> list[Path]:
        """Those that decide the scores."""
        names = hub.matching(self._names, *hub.SETTINGS, *hub.TOKENIZERS) + hub.weight_files(self._names)
        return [self.folder / name for name in names]

    @cached_property
    def revision(self) -> str:
        return (self._revision or digest(self.files()))[:12]

    @cached_property
    def config(self) -> dict[str, Any]:
        if "config.json" not in self._names:
            raise PpplError("It has no config.json, so it is not a model folder.")
        return self._json("config.json")

    @cached_property
    def tokenizer_config(self) -> dict[str, Any]:
        return self._json("special_tokens_map.json") | self._json("tokenizer_config.json")

    def control_token(self, role: str) -> str | None:
        """The text of `mask_token` or the like, where the files name it."""
        token = self.tokenizer_config.get(role)
        return token["content"] if isinstance(token, dict) else token

    def token_id(self, role: str) -> int | None:
        """`eos_token_id` or the like. Where the configuration lists several, the first."""
        token = self.config.get(role)
        return token[0] if isinstance(token, list) else token

    def tokenizer(self, lowercase: bool | None) -> SubwordTokenizer:
        return SubwordTokenizer(self._backend(), self.config["vocab_size"], lowercase)

    def _backend(self) -> tokenizers.Tokenizer:
        if "tokenizer.json" in self._names:
            return tokenizers.Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        if not hub.matching(self._names, *hub.TOKENIZERS):
            raise PpplError("It has no tokenizer files. Save the tokenizer into the same folder.")
        from transformers import AutoTokenizer  # Takes seconds, so only where there is converting to do.

        converted = AutoTokenizer.from_pretrained(self.folder, local_files_only=True, trust_remote_code=False)
        backend = getattr(converted, "backend_tokenizer", None)
        if not isinstance(backend, tokenizers.Tokenizer):
            raise PpplError("Its tokenizer cannot report where tokens lie in the text.")
        return backend

    def tensors(self) -> StoredTensors:
        stored: dict[str, Any] = {}
        for name in hub.weight_files(self._names):
            path = self.folder / name
            if path.suffix == ".safetensors":
                with safe_open(path, "pt") as file:
                    stored |= {key: partial(_read_tensor, path, key) for key in list(file.keys())}
            else:
                loaded = torch.load(path, map_location="cpu", weights_only=True)
                stored |= {key: tensor.detach for key, tensor in loaded.items()}
        if not stored:
            raise PpplError("It has no model.safetensors or pytorch_model.bin.")
        return stored
