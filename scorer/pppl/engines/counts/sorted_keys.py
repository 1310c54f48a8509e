"""Looking many keys up at once in a sorted array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pppl.types import Ints


def find(keys: NDArray[np.integer[Any]], wanted: NDArray[np.integer[Any]]) -> Ints:
    """Indices into `keys`, and -1 for what is not there."""
    found = np.full(len(wanted), -1)
    if len(keys):
        order = wanted.argsort()  # Searching in order spares the processor cache misses and wrong branches.
        places = np.minimum(keys.searchsorted(wanted := wanted[order]), len(keys) - 1)
        found[order] = np.where(keys[places] == wanted, places, -1)
    return found
