"""What the kinds of training that start from a masked model share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pppl.engines import catalog, hardware
from pppl.engines.base import Pass
from pppl.engines.packing import split_evenly
from pppl.engines.stock.loading import load_pretrained
from pppl.errors import Option, PpplError
from pppl.families.pretrained import open_pretrained
from pppl.loading import find_checkpoint
from pppl.options import LoadOptions, Options
from pppl.planners.masked import MaskedPlanner
from pppl.planners.passages import Passage, PassageReader
from pppl.query import Query
from pppl.text.language import language_of
from pppl.text.subwords import SubwordTokenizer
from pppl.training.loop import TrainingTask, mixed_precision

WINDOW = 128
"""Longer texts are trained on in overlapping windows of this many tokens."""


class BertTask(TrainingTask[str]):
    part_rows = 1024

    def __init__(self, model: str, texts: Sequence[str], load: LoadOptions) -> None:
        self.checkpoint = find_checkpoint(language_of("\n".join(texts[:1000])) if model == "auto" else model)
        self.base, self.device = open_pretrained(self.checkpoint, load), hardware.open_device(load)
        tokenizer, planner = self.base.tokenizer, self.base.planner
        if not isinstance(planner, MaskedPlanner) or not catalog.architecture(self.checkpoint).trainable:
            raise PpplError(
                f"{self.base.name} is not a BERT- or RoBERTa-type model. Use ", Option("model", "zh"), " or en."
            )
        assert isinstance(tokenizer, SubwordTokenizer)
        self.tokenizer, self.window = tokenizer, min(WINDOW, planner.longest)

    def pretrained(self) -> Any:
        self.base.engines.build("fp32")  # Refuses a missing or untrained head.
        return load_pretrained(self.checkpoint, "masked", self.device)

    def passages(self, texts: Iterable[str], options: Options, end_id: int | None = None) -> list[Passage]:
        reader = PassageReader(self.tokenizer, end_id=end_id)
        found = [each for text in texts for each in reader.passages(Query(text), options)]
        if not found:
            raise PpplError(f"The text has nothing that {self.base.name} can read.")
        return found

    def summed_loss(self, passes: Sequence[Pass], logits: Callable[[Sequence[Pass]], Tensor]) -> Tensor:
        """Runs the passes in parts of similar length, which need little padding."""
        device, losses = self.device, []
        with mixed_precision(device):
            for part in split_evenly(sorted(passes, key=lambda one: one.rows), self.part_rows):
                targets = torch.from_numpy(np.concatenate([one.ids[list(one.read)] for one in part])).to(device)
                losses.append(torch.nn.functional.cross_entropy(logits(part).float(), targets, reduction="sum"))
        return torch.stack(losses).sum()


def fill_batch(draw: Callable[[], Pass], tokens: int) -> list[Pass]:
    batch = [draw()]
    while sum(one.rows for one in batch) < tokens:
        batch.append(draw())
    return batch


def count_reads(passes: Iterable[Pass]) -> int:
    return sum(len(one.read) for one in passes)
