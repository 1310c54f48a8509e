"""A model with a scalar head, which gives one number for each pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pppl.engines.base import Pass, Reading
from pppl.engines.neural import States
from pppl.engines.packing import padded
from pppl.engines.stock.engine import StockEngine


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

    def _read(self, passes: Sequence[Pass], states: States) -> list[Reading]:
        return [Reading(reward) for reward in states.rows.cpu().numpy()[:, None]]
