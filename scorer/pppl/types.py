"""Type names that every layer uses."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = dict[str, Any]
FilePath = str | os.PathLike[str]
Span = tuple[int, int]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
OnRows = Callable[[float], None]
"""Hears how many rows a model has just computed."""
