"""GPT-style models. What several passes share is computed once: as a prefix tree, or from the model's own cache."""

import copy
from collections import defaultdict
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
# Caching a context costs another run of the model, so a prefix tree is better for all but long ones.
_WORTH_CACHING, _WORTH_CACHING_BESIDE_TREES = 8, 128

Context = tuple[int, ...]


class StockCausal(StockEngine):
    family = "causal"

    def __init__(self, blueprint: Blueprint) -> None:
        self._first_position = blueprint.first_position
        self._widest = 0
        """The widest line of prefix trees that the model computes rightly. 0 if it cannot take them."""
        self._shortest_cached: int | None = None
        """The length from which a context is cached. None if the model cannot go on from a cache."""
        self._last_context: tuple[Context, Any] = (), None
        super().__init__(blueprint)
        self.stride *= 2

    def inspect(self, samples: Sequence[Pass]) -> None:
        """Scores three short texts that begin alike: apart, as a tree, and from a cache."""
        self._widest, self._shortest_cached = 0, None
        beginning, ending = np.split(samples[0].ids[:8], [3])
        texts = [np.concatenate([beginning, ending[:1], np.roll(ending[1:], shift)]) for shift in range(3)]
        forks = [Pass(ids, range(len(beginning), len(ids)), distributions=True) for ids in texts]
        apart = self.run(forks)
        one, other, _ = (np.asarray(reading.distributions)[:2] for reading in apart)
        if not np.allclose(one, other, rtol=0, atol=_MOST_LOOKAHEAD, equal_nan=True):
            raise PpplError("It does not read from left to right: its predictions depend on the tokens that follow.")

        def works(widest: int, shortest_cached: int | None) -> bool:
            self._widest, self._shortest_cached = widest, shortest_cached
            return agree(attempt(lambda: self.scores(forks)), np.concatenate([each.logprobs for each in apart]))

        # Trees fail where layers are recurrent or convolutional, or the model works out positions for itself.
        widest = _WIDEST_LINE if works(_WIDEST_LINE, None) else 0
        caches = works(widest, 1) and works(0, 1)
        spans = [getattr(self._model.config.get_text_config(), name, None) or 0 for name in _SPANS]
        self._widest = min([widest, *(span for span in spans if span > 0)])
        self._shortest_cached = (_WORTH_CACHING_BESIDE_TREES if widest else _WORTH_CACHING) if caches else None
        self._last_context = (), None

    def _context(self, one: Pass) -> Context:
        """The tokens before the first row that is read, if they are worth caching."""
        length = min(one.read) - 1
        return tuple(one.ids[:length].tolist()) if self._shortest_cached and length >= self._shortest_cached else ()

    def _shared_context(self, passes: Sequence[Pass]) -> Context:
        context, *others = {self._context(one) for one in passes}
        return context if not others and (len(passes) > 1 or context == self._last_context[0]) else ()

    def batches(self, passes: Sequence[Pass]) -> Iterable[Sequence[Pass]]:
        by_context, others = defaultdict(list), []
        for one in sorted(passes, key=shape):
            by_context[self._context(one)].append(one)
        for some in by_context.values():
            if self._shared_context(some):  # Each line takes a copy of the cache, so its rows count too.
                yield from split_evenly(some, 4 * self.batch_rows)
            else:
                others += some
        fitting = [one for one in others if len(one.ids) <= self._widest]
        groups = sorted(group_by_prefix(fitting, self._widest), key=lambda group: group.rows)
        for batch in split_evenly(groups, self.batch_rows):
            yield [fitting[index] for group in batch for index in group.members]
        # Neighbours in a sorted batch are padded to one length, so more and smaller batches pad less.
        unfitting = sorted((one for one in others if len(one.ids) > self._widest), key=shape)
        yield from split_evenly(unfitting, self.batch_rows // 2)

    def states(self, passes: Sequence[Pass]) -> Tensor | States:
        if context := self._shared_context(passes):
            passes = [Pass(one.ids[len(context) :], [at - len(context) for at in one.read]) for one in passes]
        # No position sees a later one, so padding on the right needs no mask, and the last token no row.
        ids, room = padded([one.ids[:-1] for one in passes]), self._widest - len(context)
        if len(passes) > 1 and ids.shape[1] < room:
            forest = plant(passes, room, len(context))
            if forest.ids.shape[1] <= room and (forest.ids.size < ids.size or len(forest.ids) < len(ids)):
                return self._tree_states(forest, context)
        seen = torch.ones(len(ids), len(context) + ids.shape[1], dtype=torch.int64, device=self.device)
        rows = self._forward(self.tensor(ids), context, attention_mask=seen)
        return rows[self.tensor(rows_before_reads(passes, ids.shape[1]))]

    def _tree_states(self, forest: Forest, context: Context) -> States:
        unseen = torch.from_numpy(np.pad(~forest.sees, ((0, 0), (0, 0), (len(context), 0)))).to(self.device)
        rows = self._forward(
            self.tensor(forest.ids),
            context,
            position_ids=self.tensor(forest.positions + len(context) + self._first_position),
            attention_mask=unseen[:, None].float() * torch.finfo(torch.float32).min,
        )
        distinct, row_of_read = np.unique(forest.read_rows, return_inverse=True)
        return States(rows[self.tensor(distinct)], row_of_read)

    def _forward(self, ids: Tensor, context: Context, **inputs: Any) -> Tensor:
        """The rows of all lines, end to end. Each line goes on from `context`."""
        if context:
            cached, cache = self._last_context
            if cached != context:
                cache = self._model(input_ids=self.tensor(np.array([context])), use_cache=True).cache
                self._last_context = context, cache
            inputs["cache"] = copy.deepcopy(cache)  # The model appends to it.
            inputs["cache"].reorder_cache(ids.new_zeros(len(ids)))
        rows: Tensor = self._model(input_ids=ids, use_cache=bool(context), **inputs).logits
        return rows.flatten(0, 1)

    @torch.inference_mode()
    def step(self, new_ids: Sequence[int], cache: Any) -> tuple[Floats, Any]:
        """The next token's log-probabilities, and the keys and values to give to the next step."""
        with hardware.exact_arithmetic(self.device):
            output = self._model(input_ids=self.tensor(np.array([new_ids])), cache=cache, use_cache=True)
            return self.logprobs(output.logits[0, -1:])[0].cpu().numpy(), output.cache
