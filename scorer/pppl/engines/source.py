"""What an engine is built from."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from pppl.engines.base import Pass
from pppl.options import Precision

Config = Mapping[str, Any]
StoredTensors = Mapping[str, Callable[[], torch.Tensor]]
"""Each tensor is read when called for, so that a checkpoint is never all in memory twice. Never write to one."""

NO_HEAD = (
    "It has no language-model head, so its scores would be random: it was probably fine-tuned for "
    "another task. Use the model that it was made from."
)


class Source(Protocol):
    """A pretrained model's configuration and weights, wherever they are kept."""

    @property
    def config(self) -> Config: ...

    def transformers_config(self) -> Any:
        """The configuration as transformers' own object. Importing transformers takes seconds."""

    def tensors(self) -> StoredTensors: ...


class Blueprint(NamedTuple):
    """All that decides an engine's results."""

    source: Source
    device: torch.device
    precision: Precision
    samples: Sequence[Pass]
    """Passes over fixed text, on which the engine calibrates int8 and checks its own shortcuts."""
    mask_id: int = 0
    first_position: int = 0
