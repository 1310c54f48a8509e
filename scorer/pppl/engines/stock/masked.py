"""BERT-style models that the tuned engine does not compute."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from torch import Tensor

from pppl.engines.base import Pass
from pppl.engines.packing import pack, shape, split_evenly
from pppl.engines.source import Blueprint
from pppl.engines.stock.engine import StockEngine


class StockMasked(StockEngine):
    family = "masked"

    def __init__(self, blueprint: Blueprint) -> None:
        self._mask_id = blueprint.mask_id
        super().__init__(blueprint)

    def batches(self, passes: Sequence[Pass]) -> Iterable[Sequence[Pass]]:
        # Padding changes the scores of some architectures, whatever the attention mask.
        for _, same_length in groupby(sorted(passes, key=shape), lambda one: one.rows):
            yield from split_evenly(list(same_length), self.batch_rows)

    def states(self, passes: Sequence[Pass]) -> Tensor:
        batch = pack(passes, self._mask_id)
        rows: Tensor = self._model(input_ids=self.tensor(batch.ids).view(len(passes), -1)).logits
        return rows.flatten(0, 1)[self.tensor(batch.read_rows)]
