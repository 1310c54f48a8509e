"""A hub name to a folder in the local cache."""

from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import orjson
from huggingface_hub import errors

from pppl.errors import PpplError, first_line

WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "pytorch_model.bin", "pytorch_model-*-of-*.bin")
TOKENIZERS = ("tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "*.model")
SETTINGS = ("config.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_SECONDS_TO_ANSWER = 30


def matching(names: Iterable[str], *patterns: str) -> list[str]:
    return sorted(name for name in names if "/" not in name and any(fnmatch(name, p) for p in patterns))


def weight_files(names: list[str]) -> list[str]:
    """One copy of the weights: safetensors where there is a choice."""
    return next(filter(None, (matching(names, pattern) for pattern in WEIGHTS)), [])


def fetch(name: str) -> Path:
    """Makes no request for a model that is already cached."""
    try:
        config = huggingface_hub.try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return Path(config).parent
        return _download(name)
    except errors.HFValidationError:
        raise PpplError(f"There is no folder {name}, and it is not the name of a hub model.") from None
    except errors.GatedRepoError:
        raise PpplError(f"{name} is gated. Ask for access on its hub page, then set HF_TOKEN.") from None
    except errors.RepositoryNotFoundError:
        raise PpplError(f"There is no folder or hub model named {name}. Check the spelling of -m.") from None
    except Exception as error:  # The hub client passes on its HTTP library's errors, which vary by release.
        raise PpplError(
            f"{name} is not cached and could not be downloaded ({first_line(error)}). Check the name and "
            "the network, set HF_ENDPOINT to a mirror, or give -m a folder that holds the model."
        ) from error


def _is_complete(folder: Path) -> bool:
    names = [path.name for path in folder.iterdir()]
    weights = weight_files(names)
    if len(weights) > 1 or any("-of-" in name for name in weights):
        indexes = [orjson.loads((folder / name).read_bytes()) for name in matching(names, "*.index.json")]
        if not any(set(index["weight_map"].values()) == set(weights) for index in indexes):
            return False
    return bool(weights and matching(names, *TOKENIZERS))


def _download(name: str) -> Path:
    # Unlike list_repo_files, this does not spend half a minute on retries where there is no network.
    names = [file.rfilename for file in huggingface_hub.model_info(name, timeout=_SECONDS_TO_ANSWER).siblings or ()]
    # Weights come last, so that a folder that has them has everything.
    for wanted in matching(names, *SETTINGS, *TOKENIZERS, "*.index.json"), weight_files(names):
        folder = huggingface_hub.snapshot_download(name, allow_patterns=wanted or ["config.json"])
    return Path(folder)
