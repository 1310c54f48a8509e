"""N-gram models in one file: ARPA, or KenLM's binary form of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pppl.engines.base import Engine
from pppl.engines.by_precision import Engines
from pppl.engines.counts import kenlm_binary
from pppl.engines.counts.arpa_reading import read_arpa
from pppl.engines.counts.backoff import BackoffEngine
from pppl.errors import PpplError
from pppl.families.trained import fixed_memory_planner
from pppl.files import decompressed, digest, extension
from pppl.model import Model
from pppl.text.spaced_words import SpacedWordTokenizer, WordIds
from pppl.text.whole_tokens import END

_HEAD_BYTES = 4096


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return decompressed(file, path).read(_HEAD_BYTES)


def is_backoff_model(path: Path) -> bool:
    if not path.is_file():
        return extension(path) == "arpa" and not path.is_dir()
    return extension(path) == "arpa" or (head := _head(path)).startswith(kenlm_binary.MAGIC) or b"\\data\\" in head


def open_backoff_model(path: Path) -> Model:
    if not path.exists():
        raise PpplError("There is no such file.")
    with path.open("rb") as file:
        if file.peek().startswith(kenlm_binary.MAGIC):
            engine = kenlm_binary.KenlmEngine(path)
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
