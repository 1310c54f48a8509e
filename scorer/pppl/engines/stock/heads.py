"""The stock engines that need little code of their own: for masked models, encoder-decoders and reward models."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pppl.engines.base import EngineOutput, Pass
from pppl.engines.neural import Blueprint, States
from pppl.engines.packing import pack, padded, rows_before_reads, shape, split_evenly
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


class StockSeq2Seq(StockEngine):
    family = "seq2seq"

    def batches(self, passes: Sequence[Pass]) -> Iterable[Sequence[Pass]]:
        # Neighbours in a sorted batch are padded to one length, so more and smaller batches pad less.
        return split_evenly(sorted(passes, key=shape), self.batch_rows // 2)

    def states(self, passes: Sequence[Pass]) -> Tensor:
        sources = [np.asarray(one.source) for one in passes]
        ids, present = padded(sources), padded([np.ones_like(source) for source in sources])
        # No position sees a later one, so padding on the right needs no mask, and the last token no row.
        targets = padded([one.ids[:-1] for one in passes])
        inputs = {"input_ids": self.tensor(ids), "attention_mask": self.tensor(present)}
        shared = {}
        if len(passes) > 1 and present.all() and (ids == ids[0]).all():
            encoded = self._model.get_encoder()(**{name: rows[:1] for name, rows in inputs.items()})
            encoded.last_hidden_state = encoded.last_hidden_state.expand(len(passes), -1, -1)
            shared = {"encoder_outputs": encoded}
        rows: Tensor = self._model(**inputs, **shared, decoder_input_ids=self.tensor(targets), use_cache=False).logits
        return rows.flatten(0, 1)[self.tensor(rows_before_reads(passes, targets.shape[1]))]


def rewards(model: Any, passes: Sequence[Pass]) -> Tensor:
    if model.config.pad_token_id is None:  # A GPT finds a text's last token by the padding that follows it.
        model.config.pad_token_id = int(np.ravel(model.config.eos_token_id)[0])  # Chat models list several.
    ids, present = padded([one.ids for one in passes]), padded([np.ones_like(one.ids) for one in passes])
    ids[present == 0] = model.config.pad_token_id
    inputs = {"input_ids": ids, "attention_mask": present}
    logits: Tensor = model(**{name: torch.from_numpy(part).to(model.device) for name, part in inputs.items()}).logits
    return logits[:, 0].float()


class StockReward(StockEngine):
    family = "reward"

    def states(self, passes: Sequence[Pass]) -> Tensor:
        return rewards(self._model, passes)

    def _read(self, passes: Sequence[Pass], states: States) -> list[EngineOutput]:
        return [EngineOutput(reward) for reward in states.rows.cpu().numpy()[:, None]]
