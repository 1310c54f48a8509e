"""A name or folder to a scorer. What needs torch is imported on demand, since that takes seconds."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pppl.checkpoints.trained import MANIFEST, Trained
from pppl.errors import PpplError, loading
from pppl.families.backoff import is_backoff_model, open_backoff_model
from pppl.families.trained import open_trained
from pppl.model import Model
from pppl.options import LoadOptions
from pppl.routing import ModelByLanguage
from pppl.scorer import Scorer
from pppl.text.language import Language

if TYPE_CHECKING:
    from pppl.checkpoints.checkpoint import Checkpoint

ALIASES = {
    "zh": "google-bert/bert-base-chinese",
    "en": "google-bert/bert-base-uncased",
    "multilingual": "google-bert/bert-base-multilingual-cased",
}


def load(model: str | os.PathLike[str] = "auto", **options: Any) -> Scorer:
    """Opens `auto`, `zh`, `en`, `multilingual`, a hub name, a folder or an ARPA file.

    `options` are the fields of `LoadOptions`. Raises `PpplError` for a model that cannot give meaningful scores.
    """
    scorer = open_scorer(model, LoadOptions.of(options))
    if isinstance(scorer.model, Model):
        scorer.model.engines["fp32"]  # Reads and checks the weights now.
    return scorer


def open_scorer(model: str | os.PathLike[str], load: LoadOptions) -> Scorer:
    """A pretrained model's weights are read when the first text needs them, at the precision that it asks for."""
    return Scorer(by_language(partial(open_model, load=load), load) if model == "auto" else open_model(model, load))


def open_model(model: str | os.PathLike[str], load: LoadOptions) -> Model:
    if model not in ALIASES and ((folder := _as_path(model)) / MANIFEST).exists():
        with loading(str(folder)):
            return open_trained(Trained(folder), load)
    if model not in ALIASES and is_backoff_model(file := _as_path(model)):
        with loading(str(file)):
            return open_backoff_model(file)
    from pppl.families.pretrained import open_pretrained

    return open_pretrained(find_checkpoint(model), load)


def by_language(open_language: Callable[[Language], Model], load: LoadOptions) -> ModelByLanguage:
    from pppl.engines.hardware import open_device
    from pppl.families.pretrained import precisions_on

    return ModelByLanguage(open_language, precisions_on(open_device(load), int8=True))


def _as_path(model: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(model))  # noqa: PTH111 - pathlib's own raises for an unknown user.


def find_checkpoint(model: str | os.PathLike[str]) -> "Checkpoint":
    from pppl.checkpoints import google, hub
    from pppl.checkpoints.checkpoint import Checkpoint

    name = os.fspath(model)
    if model not in ALIASES:  # A folder that happens to be called `en` is `./en`.
        path = _as_path(name)
        if prefix := google.find_prefix(path):
            return google.GoogleCheckpoint(str(path), prefix)
        if path.is_dir():
            return Checkpoint(str(path), path)
        if path.exists():
            raise PpplError(f"{name} is a file. Name the folder that holds the model, or an ARPA file.")
    name = ALIASES.get(name, name)
    folder = hub.fetch(name)
    return Checkpoint(name, folder, revision=folder.name)
