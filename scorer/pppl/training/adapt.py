"""Continuing BERT's pretraining, with the very masks that `--masking word` scores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from pppl.engines.base import Pass
from pppl.engines.packing import padded
from pppl.errors import PpplError
from pppl.options import LoadOptions, Options
from pppl.training.on_bert import BertLesson, fill_batch, reads
from pppl.training.options import AdaptOptions
from pppl.types import perplexity

_PASSES = range(5, 11)  # So that from a fifth to a tenth of the tokens are predicted, near BERT's own 15%.
_VALIDATION_PASSES = 8


class AdaptLesson(BertLesson):
    steps, batch, learning_rate, most_validation_texts = 200, 768, 2e-5, 100
    part_rows = 512
    model: Any

    def __init__(self, model: str, texts: Sequence[str], options: AdaptOptions, load: LoadOptions) -> None:
        super().__init__(model, texts, load)
        if (options.layers or 0) > (most := self.base.checkpoint.config["num_hidden_layers"]):
            raise PpplError(f"{self.base.name} has only {most} layers. Lower --layers.")
        self._layers = options.layers
        self._masks = Options(masking="word", segmented=options.segmented, window=self.window)
        self.identity = {"family": "adapt", "base": self.base.signature(self._masks), **AdaptOptions.within(options)}

    def prepare(self, training: list[str], validation: list[str]) -> None:
        self._training = self.passages(training, self._masks)
        lengths = np.cumsum([len(passage.ids) for passage in self._training])
        self._shares = lengths / lengths[-1]
        held_out, masks = self.passages(validation, self._masks), replace(self._masks, passes=_VALIDATION_PASSES)
        self._validation = [run for passage in held_out for run, _ in self.base.passes(passage, masks)]
        self._validation_words = sum(len(passage.tokens.words) for passage in held_out)

        self.model = self.pretrained().requires_grad_()
        body = self.model.base_model
        self._head = next(part for part in self.model.children() if part is not body)
        if self._layers:
            body.requires_grad_(False)
            body.encoder.layer[-self._layers :].requires_grad_()

    def _logits(self, passes: Sequence[Pass]) -> Tensor:
        ids, present = padded([one.ids for one in passes]), padded([np.ones_like(one.ids) for one in passes])
        for row, one in zip(ids, passes, strict=True):
            row[list(one.hide)] = self.base.mask_id
        states = self.model.base_model(*(torch.from_numpy(part).to(self.base.device) for part in (ids, present)))[0]
        logits: Tensor = self._head(torch.cat([row[list(one.read)] for row, one in zip(states, passes, strict=True)]))
        return logits

    def loss(self, tokens: int, chance: np.random.Generator) -> Tensor:
        def draw() -> Pass:
            # Long texts are drawn more often, but only a window's worth of one is planned.
            passage = self._training[np.searchsorted(self._shares, chance.random())]
            start = passage.cuts[chance.integers(len(passage.cuts) - 1)] if len(passage.ids) > self.window else 0
            passage = replace(passage, chosen=passage.chosen[start : start + self.window])
            runs = list(self.base.passes(passage, replace(self._masks, passes=int(chance.choice(_PASSES)))))
            return runs[chance.integers(len(runs))].run

        self.model.eval()  # Dropout is slow on a CPU, and random masks already vary the examples.
        batch = fill_batch(draw, tokens)
        return self.summed_loss(batch, self._logits) / reads(batch)

    def validation_ppl(self) -> float:
        """For each word, as `word_ppl` is."""
        return perplexity(-self.summed_loss(self._validation, self._logits).item(), self._validation_words)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        case = {"do_lower_case": True} if self.base.tokenizer.lowercase else {}
        transformers.AutoTokenizer.from_pretrained(self.base.checkpoint.folder, **case).save_pretrained(folder)
