"""A name or folder to a scorer. Families are imported on demand, since torch takes a while."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pppl.auto import AutoScorer
from pppl.checkpoints.trained import MANIFEST, Trained
from pppl.errors import PpplError, loading
from pppl.options import LoadOptions, Precision
from pppl.scoring.model import ModelScorer
from pppl.scoring.pipeline import Pipeline

if TYPE_CHECKING:
    from pppl.checkpoints.checkpoint import Checkpoint

ALIASES = {
    "zh": "google-bert/bert-base-chinese",
    "en": "google-bert/bert-base-uncased",
    "multilingual": "google-bert/bert-base-multilingual-cased",
}
_FAMILIES = {
    "masked": "masked.scorer.MaskedScorer",
    "causal": "autoregressive.causal.CausalScorer",
    "seq2seq": "autoregressive.seq2seq.Seq2SeqScorer",
    "ngram": "baselines.ngram.NgramScorer",
    "char": "baselines.char_mlp.CharScorer",
    "embedding": "baselines.embedding.EmbeddingScorer",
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
    if model not in ALIASES and ((folder := _as_path(model)) / MANIFEST).exists():
        with loading(str(folder)):
            trained = Trained(folder)
            return _family(trained.family)(trained, options)
    return from_checkpoint(find_checkpoint(model), options, precision)


def _as_path(model: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(model))  # noqa: PTH111 - pathlib's own raises for an unknown user.


def auto_scorer(open_model: Callable[[str], Pipeline], options: LoadOptions) -> AutoScorer:
    from pppl.engines.hardware import open_device
    from pppl.masked.scorer import estimate_masked, settle_masked

    return AutoScorer(open_model, partial(settle_masked, device=open_device(options)), estimate_masked)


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
            raise PpplError(f"{name} is a file. Give -m the folder that holds the model.")
    name = ALIASES.get(name, name)
    folder = hub.fetch(name)
    return Checkpoint(name, folder, revision=folder.name)


def from_checkpoint(checkpoint: "Checkpoint", options: LoadOptions, precision: Precision | None) -> Pipeline:
    with loading(checkpoint.name):
        scorer = _family(_family_name(checkpoint.config))(checkpoint, options)
    if precision:
        scorer.engine(precision)
    return scorer


def _family(name: str) -> Callable[..., ModelScorer]:
    if name not in _FAMILIES:
        raise PpplError(f"It is a model of the kind {name!r}, from a newer pppl. Upgrade pppl to open it.")
    module, _, scorer = _FAMILIES[name].rpartition(".")
    family: Callable[..., ModelScorer] = getattr(import_module(f"pppl.{module}"), scorer)
    return family


def _family_name(config: dict[str, Any]) -> str:
    from pppl.engines import encoder

    if encoder.supports(config):
        return "masked"
    from transformers.models.auto import modeling_auto as known

    kind, built_as = config.get("model_type", ""), set(config.get("architectures") or ())
    masked, causal = known.MODEL_FOR_MASKED_LM_MAPPING_NAMES, known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    if kind in known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES and causal.get(kind) not in built_as:
        return "seq2seq"
    if kind in masked and not config.get("is_decoder"):
        return "masked"
    if kind in causal:
        return "causal"
    raise PpplError(f"transformers knows no language model of the type {kind!r}, and a model's own code is never run.")
