"""A hub name to a folder in the local cache."""

import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants

from pppl.checkpoints.layout import TOKENIZERS, matching, weight_files
from pppl.errors import loading
from pppl.files import replacing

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
        from pppl.checkpoints.downloading import download  # The hub's client would slow every command's start.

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
