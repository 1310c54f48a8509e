"""The folder that `pppl train` writes: a manifest, a vocabulary and arrays, with no pickle."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from safetensors.numpy import load_file, save_file

from pppl.errors import PpplError
from pppl.io.files import digest

FORMAT = 1
MANIFEST = "pppl.json"
_VOCABULARY = "vocabulary.json"
_WEIGHTS = "weights.safetensors"
FILES = (MANIFEST, _VOCABULARY, _WEIGHTS)


def write_trained(
    folder: Path, family: str, settings: Mapping[str, Any], vocabulary: Any, arrays: Mapping[str, np.ndarray]
) -> None:
    (folder / _VOCABULARY).write_bytes(orjson.dumps(vocabulary))
    save_file(dict(arrays), folder / _WEIGHTS)
    checksum = digest([folder / _VOCABULARY, folder / _WEIGHTS])
    manifest = {"format": FORMAT, "family": family, "settings": settings, "sha256": checksum}
    (folder / MANIFEST).write_bytes(orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


class Trained:
    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        self._folder = folder
        manifest = orjson.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise PpplError(f"It has format {manifest['format']}, from a newer pppl. Upgrade pppl to open it.")
        if digest([folder / _VOCABULARY, folder / _WEIGHTS]) != manifest["sha256"]:
            raise PpplError("Its files are damaged: they do not match their checksum. Copy or train it again.")
        self.family: str = manifest["family"]
        self.settings: dict[str, Any] = manifest["settings"]
        self.revision = digest([folder / MANIFEST])[:12]

    @cached_property
    def vocabulary(self) -> Any:
        return orjson.loads((self._folder / _VOCABULARY).read_bytes())

    def arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = load_file(self._folder / _WEIGHTS)
        return arrays
