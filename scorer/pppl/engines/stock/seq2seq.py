"""T5-style models. Passes with the same source share one run of the encoder."""

from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor

from pppl.engines.base import Pass
from pppl.engines.packing import padded, rows_before_reads, shape, split_evenly
from pppl.engines.stock.engine import StockEngine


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
