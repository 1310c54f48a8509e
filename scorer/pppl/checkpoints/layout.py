"""Which files make up a model in transformers' layout."""

import json
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import Path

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
