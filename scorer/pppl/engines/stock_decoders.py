"""GPT-style and T5-style models on the stock engine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from pppl.engines.base import Pass
from pppl.engines.packing import padded, rows_before_reads
from pppl.engines.stock import StockEngine, load_pretrained
from pppl.options import Precision
from pppl.types import Floats


class StockCausal(StockEngine):
    auto_class: Any = transformers.AutoModelForCausalLM

    def __init__(self, folder: Path, device: torch.device, precision: Precision) -> None:
        super().__init__(load_pretrained(self.auto_class, folder, device), precision)
        # Neighbours in a sorted batch are padded to one length, so more and smaller batches pad less.
        self.batch_rows //= 2
        self.stride *= 2

    def _inputs(self, passes: Sequence[Pass], ids: Tensor) -> dict[str, Tensor]:
        return {"input_ids": ids}

    def states(self, passes: Sequence[Pass]) -> Tensor:
        # No position sees a later one, so padding on the right needs no mask, and the last token no row.
        ids = self.tensor(padded([one.ids[:-1] for one in passes]))
        rows: Tensor = self._model(**self._inputs(passes, ids), use_cache=False).logits
        return rows.flatten(0, 1)[self.tensor(rows_before_reads(passes, ids.shape[1]))]

    @torch.inference_mode()
    def step(self, new_ids: Sequence[int], cache: Any) -> tuple[Floats, Any]:
        """The next token's log-probabilities, and the keys and values to give to the next step."""
        output = self._model(input_ids=self.tensor(np.array([new_ids])), cache=cache, use_cache=True)
        logprobs = self.logprobs(output.logits[0, -1:])[0]
        return logprobs.cpu().numpy(), output.cache


class StockSeq2Seq(StockCausal):
    auto_class = transformers.AutoModelForSeq2SeqLM

    def _inputs(self, passes: Sequence[Pass], ids: Tensor) -> dict[str, Tensor]:
        sources = [np.asarray(one.source) for one in passes]
        present = padded([np.ones_like(source) for source in sources])
        return {
            "input_ids": self.tensor(padded(sources)),
            "attention_mask": self.tensor(present),
            "decoder_input_ids": ids,
        }
