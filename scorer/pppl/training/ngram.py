"""Counting a corpus into an n-gram model."""

from collections.abc import Iterable
from pathlib import Path

from pppl.checkpoints.trained import write_trained
from pppl.engines.counts.ngram import count_ngrams
from pppl.errors import PpplError
from pppl.text.whole_tokens import CONTROL, START, Splitter
from pppl.training.corpus import VocabularyBuilder
from pppl.training.folder import new_folder
from pppl.training.options import Destination, NgramOptions


def train_ngram(
    texts: Iterable[str], output: Path, options: NgramOptions, destination: Destination | None = None
) -> tuple[int, int]:
    """Returns how many tokens were counted, and how many different ones."""
    with new_folder(output, destination or Destination(), {"family": "ngram"}) as (draft, _):
        encoder = VocabularyBuilder(Splitter(options.unit, options.lowercase), options.segmented, options.boundaries)
        stream = encoder.stream(texts, options.order - 1)
        if len(labels := encoder.labels) == len(CONTROL):
            raise PpplError("The corpus has no text.")
        arrays = count_ngrams(stream, options.order, len(labels), options.smoothing == "kneser-ney")
        settings = NgramOptions.within(options)
        if options.smoothing == "add-k" and not options.k:
            settings["smoothing"] = "none"
        write_trained(draft, "ngram", settings, labels, arrays)
    return int((stream != START).sum()), len(labels) - len(CONTROL) + options.boundaries
