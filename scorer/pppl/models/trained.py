"""The models that `pppl train` writes, and n-gram models in one ARPA or KenLM file. Only the neural ones need torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import orjson
import tokenizers

from pppl.engines.arpa import read_arpa
from pppl.engines.backoff import KENLM_MAGIC, BackoffEngine, KenlmEngine
from pppl.engines.base import Engine
from pppl.engines.by_precision import Engines
from pppl.engines.ngram import NgramEngine
from pppl.errors import PpplError
from pppl.io.files import decompressed, digest, extension
from pppl.model import Model
from pppl.models.fluency import HEADS, Head
from pppl.models.folder import Trained
from pppl.options import LoadOptions
from pppl.planners.base import Family
from pppl.planners.left_to_right import LeftToRightPlanner
from pppl.text.subwords import SubwordTokenizer
from pppl.text.whole_tokens import END, START, SpacedWordTokenizer, Splitter, WholeTokenizer, WordIds

if TYPE_CHECKING:
    import torch
    from torch import nn

Network = TypeVar("Network", bound="nn.Module")

_RECURRENT = Family(
    description="it reads left to right, exactly and in one pass", refused_options=("masking", "passes", "fast")
)
_FIXED_MEMORY = Family(
    description="it reads the last few tokens, exactly and in one pass",
    refused_options=(*_RECURRENT.refused_options, "window"),
    copies=False,
)
_PASS_TOKENS = 1024  # This only bounds memory: windows overlap by all that the model can see.
# The models that the shipped heads were fitted for: by their commit on the hub, the digest of a copy's files, or that
# of their weights. A name would not do, since a fine-tuned model may keep it.
_FITTED_FOR = {
    **dict.fromkeys(["86b5e0934494", "5dc9be1795c8", "4b4c48f35642"], "en"),
    **dict.fromkeys(["8f23c25b06e1", "aaa05c142758", "60fc3aff1546"], "zh"),
}
FITTED_VOCABULARY_SIZES = (30522, 21128)


def open_trained(trained: Trained, load: LoadOptions) -> Model:
    if trained.family not in _FAMILIES:
        raise PpplError(f"It is a model of the kind {trained.family!r}, from a newer pppl. Upgrade pppl to open it.")
    return _FAMILIES[trained.family](trained, load)


def _ngram(trained: Trained, load: LoadOptions) -> Model:
    engine = NgramEngine(trained.arrays(), len(trained.vocabulary), trained.settings)
    settings = {key: trained.settings[key] for key in ("order", "unit", "smoothing")}
    model = _with_fixed_memory(trained, engine, trained.settings["order"] - 1)
    return replace(model, settings=settings | {"unknown": f"{engine.unknown_prob:.3g}"})


def _char(trained: Trained, load: LoadOptions) -> Model:
    from pppl.engines.hardware import open_device
    from pppl.engines.small import CharEngine, CharMlp

    network = _with_weights(CharMlp(len(trained.vocabulary), trained.settings), trained)
    model = _with_fixed_memory(trained, CharEngine(network, open_device(load)), trained.settings["memory"])
    return replace(model, settings={"family": "char"})


def _embedding(trained: Trained, load: LoadOptions) -> Model:
    from pppl.engines.hardware import open_device
    from pppl.engines.small import EmbeddingEngine, EmbeddingLm

    settings = trained.settings
    tokenizer = _stored_bert_tokenizer(trained)
    (start_id,), (end_id,) = tokenizer.frame
    planner = LeftToRightPlanner(start_id=start_id, end_id=end_id, longest=settings["window"], family=_RECURRENT)
    engine = EmbeddingEngine(_with_weights(EmbeddingLm(settings), trained), open_device(load))
    named = {"embeddings": settings["embeddings"]}
    return Model(trained.name, trained.revision, tokenizer, planner, Engines(lambda _: engine), named, end_id)


def _distilled(trained: Trained, load: LoadOptions) -> Model:
    from pppl.models.distilled import open_student

    return open_student(trained, _stored_bert_tokenizer(trained), load)


def open_head(trained: Trained, device: "torch.device") -> Head:
    from pppl.engines.small import FluencyNetwork

    network = _with_weights(FluencyNetwork(trained.settings), trained).to(device).eval()
    return Head(trained.revision, network, trained.settings["language"])


def shipped_head(digest: str, device: "torch.device") -> Head | None:
    return open_head(Trained(HEADS / _FITTED_FOR[digest]), device) if digest in _FITTED_FOR else None


def _stored_bert_tokenizer(trained: Trained) -> SubwordTokenizer:
    backend = tokenizers.Tokenizer.from_str(orjson.dumps(trained.vocabulary).decode())
    return SubwordTokenizer(backend, trained.settings["bert"]["vocab_size"], trained.settings["lowercase"])


def fixed_memory_planner(memory: int, end_id: int | None) -> LeftToRightPlanner:
    """For a model that sees `memory` tokens before the one that it predicts."""
    return LeftToRightPlanner(
        start_id=START, end_id=end_id, longest=_PASS_TOKENS + memory, memory=memory, family=_FIXED_MEMORY
    )


def _with_fixed_memory(trained: Trained, engine: Engine, memory: int) -> Model:
    settings = trained.settings
    tokenizer = WholeTokenizer(Splitter(settings["unit"], settings["lowercase"]), trained.vocabulary)
    end_id = END if settings["boundaries"] else None
    planner = fixed_memory_planner(memory, end_id)
    model = Model(trained.name, trained.revision, tokenizer, planner, Engines(lambda _: engine), end_id=end_id)
    return replace(model, word_ids=tokenizer.word_ids) if settings["unit"] == "word" else model


def _with_weights(network: Network, trained: Trained) -> Network:
    import torch

    network.load_state_dict({name: torch.from_numpy(array) for name, array in trained.arrays().items()}, assign=True)
    return network


_FAMILIES: dict[str, Callable[[Trained, LoadOptions], Model]] = {
    "ngram": _ngram,
    "char": _char,
    "embedding": _embedding,
    "distilled": _distilled,
}
"""By the `family` in a folder's pppl.json."""


_HEAD_BYTES = 4096


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return decompressed(file, path).read(_HEAD_BYTES)


def is_backoff_model(path: Path) -> bool:
    if not path.is_file():
        return extension(path) == "arpa" and not path.is_dir()
    return extension(path) == "arpa" or (head := _head(path)).startswith(KENLM_MAGIC) or b"\\data\\" in head


def open_backoff_model(path: Path) -> Model:
    if not path.exists():
        raise PpplError("There is no such file.")
    with path.open("rb") as file:
        if file.peek().startswith(KENLM_MAGIC):
            engine = KenlmEngine(path)
            return _model(path, digest([path]), engine.labels, engine.ids, engine, engine.order, distributions=False)
        arpa = read_arpa(decompressed(file, path))
    ids = WordIds((label, index) for index, label in enumerate(arpa.labels))
    return _model(path, arpa.sha256, arpa.labels, ids, BackoffEngine(arpa.tables), len(arpa.tables), distributions=True)


def _model(
    path: Path,
    sha256: str,
    labels: Sequence[str],
    ids: Mapping[str, int],
    engine: Engine,
    order: int,
    distributions: bool,
) -> Model:
    planner = fixed_memory_planner(order - 1, END)
    if not distributions:
        description = "it is a KenLM binary model, which reads in one pass and does not list its words"
        family = replace(planner.family, description=description, distributions=False)
        planner = replace(planner, family=family)
    tokenizer = SpacedWordTokenizer(labels, ids)
    return Model(
        str(path),
        sha256[:12],
        tokenizer,
        planner,
        Engines(lambda _: engine),
        {"order": order},
        END,
        rewritten_marks=frozenset(),
        word_ids=tokenizer.word_ids,
    )
