"""A hub name to a folder in the local cache."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote

import huggingface_hub
from huggingface_hub import constants, errors, utils
from huggingface_hub.file_download import repo_folder_name

from pppl.errors import PpplError, first_line
from pppl.files import replacing

WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
TOKENIZERS = ("tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "*.model", "*.spm")
SETTINGS = ("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_PINNED = "pppl"
"""A ref of our own in the hub's cache. Other tools move `main` whenever the model is updated."""
_SECONDS_TO_ANSWER = 30


def matching(names: Iterable[str], *patterns: str) -> list[str]:
    return sorted(name for name in names if "/" not in name and any(fnmatch(name, p) for p in patterns))


def weight_files(names: list[str], path_of: Callable[[str], Path]) -> list[str]:
    """One copy of the weights, safetensors where there is a choice. An index stands for the shards that it names."""
    found = next((name for name in WEIGHTS if name in names), None)
    if found and found.endswith(".json"):
        return sorted(set(json.loads(path_of(found).read_bytes())["weight_map"].values()))
    return [found] if found else []


def fetch(name: str, revision: str | None = None) -> Path:
    """Makes no request for a model that is already cached. With no `revision`, it is always the one first fetched."""
    try:
        utils.validate_repo_id(name)
        cache = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))
        pinned = None if revision else _commit(cache, _PINNED)
        commit = pinned or _commit(cache, revision or "main")
        if not commit or not _is_complete(folder := cache / "snapshots" / commit):
            folder = _download(name, pinned or revision or "main")
        if not revision and not pinned:
            with suppress(OSError), replacing(cache / "refs" / _PINNED) as ref:  # The cache may be read-only.
                ref.write(folder.name.encode())
        return folder
    except errors.HFValidationError:
        raise PpplError(f"There is no folder {name}, and it is not the name of a hub model.") from None
    except errors.GatedRepoError:
        raise PpplError(f"{name} is gated. Ask for access on its hub page, then set HF_TOKEN.") from None
    except errors.RevisionNotFoundError:
        raise PpplError(f"{name} has no revision {pinned or revision}. Name a branch, tag or commit.") from None
    except errors.RepositoryNotFoundError:
        raise PpplError(
            f"There is no folder or hub model named {name}. Check the spelling, or set HF_TOKEN if it is private."
        ) from None
    except Exception as error:  # The hub client passes on its HTTP library's errors, which vary by release.
        raise PpplError(
            f"{name} is not cached and could not be downloaded ({first_line(error)}). Check the name and "
            "the network, set HF_ENDPOINT to a mirror, or give a folder that holds the model."
        ) from error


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


def _download(name: str, revision: str) -> Path:
    # This waits and retries when the hub is busy (429, 503), yet fails at once where there is no network.
    address = f"{constants.ENDPOINT}/api/models/{name}"
    address += "" if revision == "main" else f"/revision/{quote(revision, safe='')}"
    answer = utils.http_backoff(
        "GET", address, retry_on_exceptions=(), headers=utils.build_hf_headers(), timeout=_SECONDS_TO_ANSWER
    )
    utils.hf_raise_for_status(answer)
    names = [file["rfilename"] for file in answer.json()["siblings"]]
    folder = Path(huggingface_hub.hf_hub_download(name, "config.json", revision=revision)).parent

    def download(file: str) -> Path:
        return Path(huggingface_hub.hf_hub_download(name, file, revision=folder.name))

    # Weights come last, so that a folder that has them has everything.
    for file in matching(names, *SETTINGS, *TOKENIZERS) + weight_files(names, download):
        download(file)
    return folder
