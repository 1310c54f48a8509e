"""Two tiny corpora whose perplexities are known."""

import itertools

import numpy as np

WORDS = [
    "el gato come pescado",
    "el perro come carne",
    "el gato duerme en la cama",
    "el perro duerme en el patio",
    "la niña come pescado",
    "la niña duerme en la cama",
]


def characters():
    """Text to train on, and text to validate on."""
    parts = (
        ["el gato", "el perro", "la niña", "el niño"],
        ["mira", "busca", "quiere"],
        ["el pan", "la pelota", "la luna", "el agua"],
    )
    sentences = [f"{' '.join(words)}." for words in itertools.product(*parts)]
    shuffled = [sentences[index] for index in np.random.default_rng(0).permutation(48)]
    return "".join(shuffled[8:]), "".join(shuffled[:8])
