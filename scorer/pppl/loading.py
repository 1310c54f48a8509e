"""A name or folder to a scorer. Families are imported on demand, since torch takes a while."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pppl.auto import AutoScorer
from pppl.errors import PpplError
from pppl.options import LoadOptions, Precision
from pppl.scoring.pipeline import Pipeline

if TYPE_CHECKING:
    from pppl.checkpoints.checkpoint import Checkpoint
    from pppl.scoring.pretrained import PretrainedScorer

ALIASES = {
    "zh": "google-bert/bert-base-chinese",
    "en": "google-bert/bert-base-uncased",
    "multilingual": "google-bert/bert-base-multilingual-cased",
}


def load(model: str | os.PathLike[str] = "auto", **options: Any) -> Pipeline:
    """Opens `auto`, `zh`, `en`, `multilingual`, a hub name or a folder.

    `options` are the fields of `LoadOptions`. Raises `PpplError` for a model that cannot give
    meaningful scores.
    """
    return open_scorer(model, LoadOptions.of(options), "fp32")


def open_scorer(model: str | os.PathLike[str], options: LoadOptions, precision: Precision | None) -> Pipeline:
    """With a `precision`, weights are read and checked now; without, when the first text needs them."""
    if model == "auto":
        return auto_scorer(partial(open_scorer, options=options, precision=None), options)
    return from_checkpoint(find_checkpoint(model), options, precision)


def auto_scorer(open_model: Any, options: LoadOptions) -> AutoScorer:
    from pppl.engines.hardware import open_device
    from pppl.masked.scorer import estimate_masked, settle_masked

    return AutoScorer(open_model, partial(settle_masked, device=open_device(options)), estimate_masked)


def find_checkpoint(model: str | os.PathLike[str]) -> "Checkpoint":
    from pppl.checkpoints import google, hub
    from pppl.checkpoints.checkpoint import Checkpoint

    name = os.fspath(model)
    if model not in ALIASES:  # A folder that happens to be called `en` is `./en`.
        path = Path(name).expanduser()
        if prefix := google.find_prefix(path):
            return google.GoogleCheckpoint(str(path), prefix)
        if path.is_dir():
            return Checkpoint(str(path), path)
        if path.exists():
            raise PpplError(f"{name} is a file. Give -m the folder that holds the model.")
    name = ALIASES.get(name, name)
    folder = hub.fetch(name)
    return Checkpoint(name, folder, revision=folder.name)


def from_checkpoint(checkpoint: "Checkpoint", options: LoadOptions, precision: Precision | None) -> Pipeline:
    from pppl.checkpoints.checkpoint import loading

    with loading(checkpoint.name):
        scorer = _family(checkpoint.config)(checkpoint, options)
    if precision:
        scorer.engine(precision)
    return scorer


def _family(config: dict[str, Any]) -> "type[PretrainedScorer]":
    from pppl.masked.scorer import MaskedScorer

    return MaskedScorer
