"""GPT-style models."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pppl.engines import hardware
from pppl.engines.base import Pass
from pppl.engines.neural import States
from pppl.engines.packing import padded, rows_before_reads, shape, split_evenly
from pppl.engines.source import Blueprint
from pppl.engines.stock.engine import StockEngine, agree, attempt
from pppl.engines.stock.prefixes import Forest, group_by_prefix, plant
from pppl.errors import PpplError
from pppl.types import Floats

_WIDEST_LINE = 4096
# Under a mask of ours, a model ignores these limits on how far back it sees, or applies them to the line.
_SPANS = ("sliding_window", "sliding_window_size", "window_size", "attention_chunk_size", "max_position_embeddings")
_MOST_LOOKAHEAD = 1e-3


class StockCausal(StockEngine):
    family = "causal"

    def __init__(self, blueprint: Blueprint) -> None:
        self._first_position = blueprint.first_position
        self._widest = 0
        """The widest line of prefix trees that the model computes rightly. 0 if it cannot take them."""
        super().__init__(blueprint)
        self.stride *= 2

    def inspect(self, samples: Sequence[Pass]) -> None:
        """Tries three short texts that begin alike, first each alone and then as one tree."""
        beginning, ending = np.split(samples[0].ids[:7], [3])
        texts = [np.concatenate([beginning, np.roll(ending, shift)]) for shift in range(3)]
        forks = [Pass(ids, range(1, len(ids)), distributions=True) for ids in texts]
        alone = self.run(forks)
        one, other, _ = (np.asarray(reading.distributions)[: len(beginning)] for reading in alone)
        if not np.allclose(one, other, rtol=0, atol=_MOST_LOOKAHEAD, equal_nan=True):
            raise PpplError("It does not read from left to right: its predictions depend on the tokens that follow.")
        self._widest = _WIDEST_LINE
        if agree(attempt(lambda: self.scores(forks)), np.concatenate([reading.logprobs for reading in alone])):
            spans = [getattr(self._model.config.get_text_config(), name, None) or 0 for name in _SPANS]
            self._widest = min(span for span in (*spans, _WIDEST_LINE) if span > 0)
        else:  # Its layers are recurrent or convolutional, or it works out positions for itself.
            self._widest = 0

    def batches(self, passes: Sequence[Pass]) -> Iterable[Sequence[Pass]]:
        fitting = [one for one in passes if len(one.ids) <= self._widest]
        groups = group_by_prefix(fitting, self._widest)
        for some in split_evenly(groups, self.batch_rows):
            yield [fitting[index] for group in some for index in group.members]
        # Neighbours in a sorted batch are padded to one length, so more and smaller batches pad less.
        others = sorted((one for one in passes if len(one.ids) > self._widest), key=shape)
        yield from split_evenly(others, self.batch_rows // 2)

    def states(self, passes: Sequence[Pass]) -> Tensor | States:
        # No position sees a later one, so padding on the right needs no mask, and the last token no row.
        ids = padded([one.ids[:-1] for one in passes])
        if len(passes) > 1 and ids.shape[1] < self._widest:
            forest = plant(passes, self._widest)
            if forest.ids.shape[1] <= self._widest and forest.ids.size < ids.size:
                return self._tree_states(forest)
        inputs = self.tensor(ids)
        rows: Tensor = self._model(input_ids=inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits
        return rows.flatten(0, 1)[self.tensor(rows_before_reads(passes, ids.shape[1]))]

    def _tree_states(self, forest: Forest) -> States:
        hidden = torch.from_numpy(~forest.sees[:, None]).to(self.device)
        rows = self._model(
            input_ids=self.tensor(forest.ids),
            position_ids=self.tensor(forest.positions + self._first_position),
            attention_mask=hidden.float() * torch.finfo(torch.float32).min,
            use_cache=False,
        ).logits
        distinct, row_of_read = np.unique(forest.read_rows, return_inverse=True)
        return States(rows.flatten(0, 1)[self.tensor(distinct)], row_of_read)

    @torch.inference_mode()
    def step(self, new_ids: Sequence[int], cache: Any) -> tuple[Floats, Any]:
        """The next token's log-probabilities, and the keys and values to give to the next step."""
        with hardware.exact_arithmetic(self.device):
            output = self._model(input_ids=self.tensor(np.array([new_ids])), cache=cache, use_cache=True)
            return self.logprobs(output.logits[0, -1:])[0].cpu().numpy(), output.cache
