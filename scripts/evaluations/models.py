"""The baseline that evaluations put beside BERT."""

from pathlib import Path

import pppl
from pppl.training.ngram import train_ngram
from pppl.training.options import Destination, NgramOptions
from scripts.measuring import sentences


def baseline(data: Path, language: str, folder: Path) -> pppl.Scorer:
    """A Kneser-Ney trigram on the tuning half of the sentences: of characters in Chinese, of words in English."""
    options = NgramOptions(order=3, unit="char" if language == "zh" else "word")
    train_ngram(sentences(data, language, "tune"), folder / language, options, Destination(overwrite=True))
    return pppl.load(folder / language)
