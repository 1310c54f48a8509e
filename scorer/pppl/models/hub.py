"""Which files make up a model in transformers' layout, and from a hub name to a folder of them in the local cache."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import constants

from pppl.errors import loading
from pppl.io.files import replacing

WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
TOKENIZERS = ("tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "*.model", "*.spm")
SETTINGS = ("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
FOR_GENERATING = ("generation_config.json", "chat_template.jinja", "chat_template.json")


def matching(names: Iterable[str], *patterns: str) -> list[str]:
    return sorted(name for name in names if "/" not in name and any(fnmatch(name, p) for p in patterns))


def weight_files(names: list[str], path_of: Callable[[str], Path]) -> list[str]:
    """One copy of the weights, safetensors where there is a choice. An index stands for the shards that it names."""
    found = next((name for name in WEIGHTS if name in names), None)
    if found and found.endswith(".json"):
        return sorted(set(json.loads(path_of(found).read_bytes())["weight_map"].values()))
    return [found] if found else []


_PINNED = "pppl"
"""A ref of our own in the hub's cache. Other tools move `main` whenever the model is updated."""


def fetch(name: str, revision: str | None = None) -> Path:
    """Makes no request for a model that is already cached. With no `revision`, it is always the one first fetched."""
    cache = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    with loading(name):
        pinned = None if revision else _commit(cache, _PINNED)
        commit = pinned or _commit(cache, revision or "main")
        is_cached = commit and _is_complete(folder := cache / "snapshots" / commit)
    if not is_cached:
        from pppl.models.downloading import download

        folder = download(name, pinned or revision or "main")
    if not revision and not pinned:
        with suppress(OSError), replacing(cache / "refs" / _PINNED) as ref:  # The cache may be read-only.
            ref.write(folder.name.encode())
    return folder


def _commit(cache: Path, revision: str) -> str | None:
    """The cached commit that a branch, a tag or the beginning of a commit's hash stands for."""
    if (ref := cache / "refs" / revision).is_file():
        return ref.read_text().strip()
    snapshots = cache.glob(f"snapshots/{revision}*") if re.fullmatch("[0-9a-f]{7,40}", revision) else ()
    return next((snapshot.name for snapshot in snapshots), None)


def _is_complete(folder: Path) -> bool:
    names = [path.name for path in folder.glob("*")]
    weights = weight_files(names, folder.joinpath)
    has_weights = bool(weights) and all((folder / name).is_file() for name in weights)
    return has_weights and "config.json" in names and bool(matching(names, *TOKENIZERS))
