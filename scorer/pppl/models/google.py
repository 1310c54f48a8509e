"""Google's original BERT checkpoints: `bert_model.ckpt`, `bert_config.json` and `vocab.txt`."""

import glob
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import tokenizers
import torch

from pppl.engines.neural import StoredTensors
from pppl.errors import PpplError
from pppl.models.checkpoint import Checkpoint, wordpiece_tokenizer

_RENAMED = {
    "/": ".",
    "layer_": "layer.",
    "_embeddings": "_embeddings.weight",
    "kernel": "weight",
    "output_bias": "bias",
}


def find_prefix(path: Path) -> Path | None:
    """The checkpoint that a prefix names, or the only one in a folder."""
    if Path(f"{path}.index").is_file():
        return path
    found = [] if (path / "config.json").exists() else sorted(path.glob("*.ckpt*.index"))
    if len(found) > 1:
        raise PpplError(f"{path} holds several checkpoints. Name one, such as {found[-1].with_suffix('')}.")
    return found[0].with_suffix("") if found else None


class GoogleCheckpoint(Checkpoint):
    def __init__(self, name: str, prefix: Path, config: Path | None = None, vocabulary: Path | None = None):
        super().__init__(name, prefix.parent)
        self._prefix = prefix.absolute()
        self.location = str(self._prefix)
        self._config_file = config or self.folder / "bert_config.json"
        self._vocabulary = vocabulary or self.folder / "vocab.txt"
        for needed in self._config_file, self._vocabulary:
            if not needed.is_file():
                raise PpplError(f"The checkpoint {prefix} needs {needed}, which is missing.")

    def files(self) -> list[Path]:
        shards = sorted(self.folder.glob(f"{glob.escape(self._prefix.name)}.data-*"))
        return [self._config_file, self._vocabulary, *shards]

    def transformers_config(self) -> Any:
        from transformers import AutoConfig

        return AutoConfig.for_model(**self.config)

    def _stored_config(self) -> dict[str, Any]:
        return {"model_type": "bert", **orjson.loads(self._config_file.read_bytes())}

    def _backend(self) -> tokenizers.Tokenizer:
        return wordpiece_tokenizer(self._vocabulary, lowercase=False)

    def tensors(self) -> StoredTensors:
        try:
            import tensorflow
        except ImportError:
            raise PpplError("Reading a TensorFlow checkpoint needs the tf extra: pip install '.[tf]'.") from None
        reader = tensorflow.train.load_checkpoint(str(self._prefix))

        def read(name: str) -> torch.Tensor:
            tensor = torch.from_numpy(reader.get_tensor(name))
            return tensor.T.contiguous() if name.endswith("/kernel") else tensor

        return {_renamed(name): partial(read, name) for name in reader.get_variable_to_shape_map()}


def _renamed(name: str) -> str:
    for google, ours in _RENAMED.items():
        name = name.replace(google, ours)
    return name
