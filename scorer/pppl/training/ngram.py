"""Counting a corpus into an n-gram model."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from pppl.engines.arpa import write_arpa
from pppl.engines.ngram import NgramEngine, count_ngrams
from pppl.errors import Option, PpplError
from pppl.io.files import check_output, extension, writing
from pppl.models.folder import write_trained
from pppl.text.whole_tokens import CONTROL, START, Splitter
from pppl.training.corpus import VocabularyBuilder
from pppl.training.folder import new_folder
from pppl.training.options import Destination, NgramOptions
from pppl.types import Ints


class _Counted(NamedTuple):
    settings: dict[str, Any]
    labels: list[str]
    arrays: dict[str, Ints]
    tokens: int


def train_ngram(
    texts: Iterable[str], output: Path, options: NgramOptions, destination: Destination | None = None
) -> tuple[int, int]:
    """Writes a folder, or an ARPA file if `output` is named so. Returns the counts of tokens and of different ones."""
    destination = destination or Destination()
    if extension(output) == "arpa":
        _check_arpa(output, options, destination)
        settings, labels, arrays, tokens = _count(texts, options)
        with writing(output) as stream:
            write_arpa(NgramEngine(arrays, len(labels), settings), labels, stream)
    else:
        with new_folder(output, destination, {"family": "ngram"}) as (draft, _):
            settings, labels, arrays, tokens = _count(texts, options)
            write_trained(draft, "ngram", settings, labels, arrays)
    return tokens, len(labels) - len(CONTROL) + options.boundaries


def _check_arpa(output: Path, options: NgramOptions, destination: Destination) -> None:
    if not options.boundaries:
        raise PpplError("An ARPA model always has <s> and </s>. Leave out ", Option("boundaries", False), ".")
    check_output(output)
    if output.exists() and not destination.overwrite:
        advice = Option("output"), ", or pass ", Option("overwrite", True), "."
        raise PpplError(f"{output} already exists. Choose another ", *advice)


def _count(texts: Iterable[str], options: NgramOptions) -> _Counted:
    builder = VocabularyBuilder(Splitter(options.unit, options.lowercase), options.segmented, options.boundaries)
    stream = builder.stream(texts, options.order - 1)
    if len(labels := builder.labels) == len(CONTROL):
        raise PpplError("The corpus has no text.")
    arrays = count_ngrams(stream, options.order, len(labels), options.smoothing == "kneser-ney")
    settings = NgramOptions.within(options)
    if options.smoothing == "add-k" and not options.k:
        settings["smoothing"] = "none"
    return _Counted(settings, labels, arrays, int((stream != START).sum()))
