"""A name, a folder or a model in memory to a scorer. What needs torch is imported on demand, as that takes seconds."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pppl.errors import Option, PpplError, loading
from pppl.model import Model
from pppl.models.folder import MANIFEST, Trained
from pppl.models.trained import is_backoff_model, open_backoff_model, open_head, open_trained
from pppl.options import Keywords, LoadOptions, Options
from pppl.scorer import ModelByLanguage, Scorer
from pppl.text.language import Language

if TYPE_CHECKING:
    import torch
    from torch import nn

    from pppl.models.checkpoint import Checkpoint

ALIASES = {
    "zh": "google-bert/bert-base-chinese",
    "en": "google-bert/bert-base-uncased",
    "multilingual": "google-bert/bert-base-multilingual-cased",
}


def load(
    model: "str | os.PathLike[str] | nn.Module" = "auto",
    *,
    tokenizer: Any = None,
    device: "str | torch.device" = "auto",
    threads: int | None = None,
    check_head: bool = True,
    lowercase: bool | None = None,
    **options: Unpack[Keywords],
) -> Scorer:
    """Opens `auto`, `zh`, `en`, `multilingual`, a hub's `NAME` or `NAME@REVISION`, a folder or an ARPA file.

    `model` may also be one of transformers' models, given with its `tokenizer`. Raises `PpplError` for a model that
    cannot give meaningful scores.
    """
    requested = Options.of(dict(options))
    how = LoadOptions(device=str(device), threads=threads, check_head=check_head, lowercase=lowercase)
    if isinstance(model, str | os.PathLike) != (tokenizer is None):
        raise PpplError("Give a model's name or folder alone, or a model in memory with its ", Option("tokenizer"), ".")
    if isinstance(model, str | os.PathLike):
        scorer = open_scorer(model, how).using(requested)
    else:
        from pppl.models.checkpoint import InMemoryCheckpoint

        scorer = Scorer(open_checkpoint(InMemoryCheckpoint(model, tokenizer), how), requested)
    if isinstance(scorer.model, Model):
        scorer.model.engines[scorer.options.precision or "fp32"]  # Reads and checks the weights now.
    return scorer


def open_scorer(model: str | os.PathLike[str], load: LoadOptions) -> Scorer:
    """A pretrained model's weights are read when the first text needs them, at the precision that it asks for."""
    return Scorer(by_language(partial(open_model, load=load), load) if model == "auto" else open_model(model, load))


def open_model(model: str | os.PathLike[str], load: LoadOptions) -> Model:
    path = _as_path(model)
    location = str(path.absolute())
    if model not in ALIASES and (path / MANIFEST).exists():
        with loading(str(path)):
            trained = Trained(path)
            opened = _with_own_head(trained, load) if trained.family == "fluency" else open_trained(trained, load)
    elif model not in ALIASES and is_backoff_model(path):
        with loading(str(path)):
            opened = open_backoff_model(path)
    else:
        checkpoint = find_checkpoint(model)
        opened, location = open_checkpoint(checkpoint, load), checkpoint.location
    return replace(opened, reopen=partial(_reopen, location, opened.name, opened.revision, load))


def _with_own_head(trained: Trained, load: LoadOptions) -> Model:
    """The folder holds only the head, and says where its base is."""
    from pppl.engines.hardware import open_device

    settings = trained.settings
    base = open_model(settings["base"], replace(load, lowercase=settings["lowercase"]))
    if base.revision != settings["base_revision"]:
        raise PpplError(f"It was fitted on {settings['base']}, which has changed since. Train it again.")
    return replace(base, name=trained.name, head=open_head(trained, open_device(load)))


def open_checkpoint(checkpoint: "Checkpoint", load: LoadOptions) -> Model:
    from pppl.models.pretrained import open_pretrained

    return replace(open_pretrained(checkpoint, load), reopen=partial(open_checkpoint, checkpoint, load))


def _reopen(location: str, name: str, revision: str, load: LoadOptions) -> Model:
    model = open_model(location, load)
    if model.revision != revision:
        raise PpplError(f"{name} has changed since this scorer was made from it. Load it again.")
    return replace(model, name=name, reopen=partial(_reopen, location, name, revision, load))


def by_language(open_language: Callable[[Language], Model], load: LoadOptions) -> ModelByLanguage:
    from pppl.engines import catalog, hardware

    precisions = hardware.precisions(hardware.open_device(load), catalog.TUNED.fast)
    return ModelByLanguage(open_language, precisions, partial(by_language, open_language, load), load.lowercase)


def _as_path(model: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(model))  # noqa: PTH111 - pathlib's own raises for an unknown user.


def find_checkpoint(model: str | os.PathLike[str]) -> "Checkpoint":
    from pppl.models import google, hub
    from pppl.models.checkpoint import Checkpoint

    if model not in ALIASES:  # A folder that happens to be called `en` is `./en`.
        path = _as_path(model)
        if prefix := google.find_prefix(path):
            return google.GoogleCheckpoint(str(path), prefix)
        if path.is_dir():
            return Checkpoint(str(path), path)
        if path.exists():
            raise PpplError(f"{os.fspath(model)} is a file. Name the folder that holds the model, or an ARPA file.")
    name, _, revision = os.fspath(model).partition("@")
    name = ALIASES.get(name, name)
    folder = hub.fetch(name, revision or None)
    return Checkpoint(name, folder, commit=folder.name)
