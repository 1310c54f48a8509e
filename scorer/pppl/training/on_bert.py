"""What the kinds of training that start from a masked model share, and continuing its pretraining."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pppl.engines import catalog, hardware
from pppl.engines.base import Pass
from pppl.engines.packing import padded, split_evenly
from pppl.engines.stock.engine import load_pretrained, save_pretrained
from pppl.errors import Option, PpplError
from pppl.loading import find_checkpoint
from pppl.models.pretrained import mask_id, open_pretrained
from pppl.options import LoadOptions, Options
from pppl.planners.masked import MaskedPlanner
from pppl.planners.passages import Passage, PassageReader
from pppl.query import Query
from pppl.score import perplexity
from pppl.text.language import language_of
from pppl.text.subwords import SubwordTokenizer
from pppl.training.loop import TrainingTask, mixed_precision
from pppl.training.options import AdaptOptions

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


_PASSES = range(5, 11)  # A pass then predicts a fifth to a tenth of the tokens, near BERT's own 15%.
_VALIDATION_PASSES = 8


class Adaptation(BertTask):
    steps, batch, learning_rate, most_validation_texts = 200, 768, 2e-5, 100
    part_rows = 512
    model: Any

    def __init__(self, model: str, texts: Sequence[str], options: AdaptOptions, load: LoadOptions) -> None:
        super().__init__(model, texts, load)
        if (options.layers or 0) > (most := self.checkpoint.config["num_hidden_layers"]):
            raise PpplError(f"{self.base.name} has only {most} layers. Lower ", Option("layers"), ".")
        self._layers, self._mask_id = options.layers, mask_id(self.checkpoint, self.tokenizer)
        self._masks = Options(masking="word", segmented=options.segmented, window=self.window)
        self.identity = {
            "family": "adapt",
            "base": f"{self.base.name}@{self.base.revision}",
            "lowercase": self.tokenizer.lowercase,
            **AdaptOptions.within(options),
        }

    def prepare(self, training: list[str], validation: list[str]) -> None:
        self._training = self.passages(training, self._masks)
        lengths = np.cumsum([len(passage.tokens.ids) for passage in self._training])
        self._cumulative_shares = lengths / lengths[-1]
        held_out, masks = self.passages(validation, self._masks), replace(self._masks, passes=_VALIDATION_PASSES)
        self._validation = [run for passage in held_out for run, _ in self.base.planner.passes(passage, masks)]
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
            row[list(one.hide)] = self._mask_id
        states = self.model.base_model(*(torch.from_numpy(part).to(self.device) for part in (ids, present)))[0]
        logits: Tensor = self._head(torch.cat([row[list(one.read)] for row, one in zip(states, passes, strict=True)]))
        return logits

    def losses(self, batch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        def draw() -> Pass:
            # Long texts are drawn more often, but only a window's worth of one is planned.
            passage = self._training[np.searchsorted(self._cumulative_shares, rng.random())]
            start = passage.cuts[rng.integers(len(passage.cuts) - 1)] if len(passage.tokens.ids) > self.window else 0
            passage = replace(passage, scored=passage.scored[start : start + self.window])
            runs = list(self.base.planner.passes(passage, replace(self._masks, passes=int(rng.choice(_PASSES)))))
            return runs[rng.integers(len(runs))].model_pass

        self.model.eval()  # Dropout is slow on a CPU, and random masks already vary the examples.
        passes = fill_batch(draw, batch)
        yield self.summed_loss(passes, self._logits) / count_reads(passes)

    def validate(self) -> dict[str, float]:
        """The perplexity is per word, as `word_ppl` is."""
        loss = self.summed_loss(self._validation, self._logits).item()
        return {"perplexity": perplexity(-loss, self._validation_words)}

    def save(self, folder: Path) -> None:
        save_pretrained(self.model, self.checkpoint.folder, self.tokenizer.lowercase, folder)
