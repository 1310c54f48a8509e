"""Type names that every layer uses."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = dict[str, Any]
Span = tuple[int, int]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
OnRows = Callable[[float], None]
"""Hears how many rows a model has just computed."""
