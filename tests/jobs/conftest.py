import pytest

import pppl
from pppl.training.ngram import train_ngram
from pppl.training.options import Destination, NgramOptions
from tests import tiny


@pytest.fixture(scope="session")
def ngram_folder(tmp_path_factory):
    """A model that needs no torch, so that a process starts quickly, and whose scores never vary with batching."""
    folder = tmp_path_factory.mktemp("ngram") / "model"
    train_ngram([" ".join(tiny.WORDS[start:][:6]) for start in range(9)], folder, NgramOptions(), Destination())
    return folder


@pytest.fixture(scope="session")
def ngram(ngram_folder):
    return pppl.load(ngram_folder)
