"""A pretrained model's files: its configuration, tokenizer and weights. Its code is never run."""

import copy
import hashlib
import json
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import tokenizers
import torch
from safetensors import safe_open

from pppl.engines.neural import StoredTensors
from pppl.errors import PpplError
from pppl.io.files import digest
from pppl.models import hub
from pppl.text.subwords import SubwordTokenizer

_OF_THE_WHOLE_MODEL = ("model_type", "architectures", "dtype", "bos_token_id", "eos_token_id")


def wordpiece_tokenizer(vocabulary: Path, lowercase: bool) -> tokenizers.Tokenizer:
    built = tokenizers.BertWordPieceTokenizer(str(vocabulary), lowercase=lowercase)
    backend: tokenizers.Tokenizer = tokenizers.Tokenizer.from_str(built.to_str())
    return backend


def backend_of(tokenizer: object) -> tokenizers.Tokenizer:
    """A copy of the `tokenizers` object within one of transformers' tokenizers."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if not isinstance(backend, tokenizers.Tokenizer):
        raise PpplError(f"Its tokenizer, a {type(tokenizer).__name__}, cannot report where tokens lie in the text.")
    copy: tokenizers.Tokenizer = tokenizers.Tokenizer.from_str(backend.to_str())
    return copy


def _read_tensor(path: Path, name: str) -> torch.Tensor:
    # Read and not mapped, so that the memory goes with the tensor, and a file that changes later changes no score.
    with safe_open(path, "pt", backend="pread") as file:
        tensor: torch.Tensor = file.get_tensor(name)
        return tensor


class Checkpoint:
    """A folder in transformers' layout."""

    commit: str | None = None

    def __init__(self, name: str, folder: Path, commit: str | None = None) -> None:
        self.name = name
        self.folder = folder.absolute()  # Weights are read later, when the working directory may have changed.
        self.location = f"{name}@{commit}" if commit else str(self.folder)
        """What another process can open it by."""
        self.commit = commit
        self._names = [path.name for path in folder.iterdir()]
        self._opened_state = self._folder_state()

    def _folder_state(self) -> list[tuple[int, int]]:
        """The sizes and times of the weights. A commit's files never change."""
        paths = [self.folder / name for name in hub.matching(self._names, "*.safetensors", "pytorch_model*.bin")]
        return [] if self.commit else [(path.stat().st_size, path.stat().st_mtime_ns) for path in paths]

    def _json(self, name: str) -> dict[str, Any]:
        # Python's own parser, since configurations may hold Infinity.
        return json.loads((self.folder / name).read_bytes()) if name in self._names else {}

    def _weight_files(self) -> list[Path]:
        names = hub.weight_files(self._names, self.folder.joinpath)
        if not names:
            raise PpplError("It has no model.safetensors or pytorch_model.bin.")
        for name in names:
            if not (self.folder / name).is_file():
                raise PpplError(f"Its index names the shard {name}, which is missing.")
        return [self.folder / name for name in names]

    def files(self) -> list[Path]:
        """Those that decide the scores."""
        names = hub.matching(self._names, *hub.SETTINGS, *hub.TOKENIZERS)
        return [self.folder / name for name in names] + self._weight_files()

    def files_for_generating(self) -> list[Path]:
        """Those that scoring does not need, and that a cached model may therefore lack."""
        if self.commit:
            from pppl.models.downloading import download

            with suppress(PpplError):  # Without a network, the cache is all that there is.
                download(self.name, self.commit)
        return [path for name in hub.FOR_GENERATING if (path := self.folder / name).is_file()]

    @cached_property
    def revision(self) -> str:
        return (self.commit or digest(self.files()))[:12]

    @cached_property
    def config(self) -> dict[str, Any]:
        """For a model that also sees or hears, this includes the settings of its text half."""
        config = self._stored_config()
        if "text_config" not in config:
            return config
        stated = {name: value for name, value in config.items() if value is not None}
        text: dict[str, Any] = self.transformers_config().get_text_config().to_dict()
        return stated | text | {name: stated[name] for name in _OF_THE_WHOLE_MODEL if name in stated}

    def transformers_config(self) -> Any:
        from transformers import AutoConfig

        return AutoConfig.from_pretrained(self.folder, local_files_only=True, trust_remote_code=False)

    def _stored_config(self) -> dict[str, Any]:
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

        return backend_of(AutoTokenizer.from_pretrained(self.folder, local_files_only=True, trust_remote_code=False))

    def tensors(self) -> StoredTensors:
        if self._folder_state() != self._opened_state:
            raise PpplError("Its weights have changed since it was opened. Load it again.")
        stored: dict[str, Any] = {}
        for path in self._weight_files():
            if path.suffix == ".safetensors":
                with safe_open(path, "pt", backend="pread") as file:
                    stored |= {key: partial(_read_tensor, path, key) for key in list(file.keys())}
            else:
                loaded = torch.load(path, map_location="cpu", weights_only=True)
                stored |= {key: tensor.detach for key, tensor in loaded.items()}
        return stored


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
