"""Training the left-to-right model on BERT's embeddings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import orjson
import torch
from torch import Tensor

from pppl.checkpoints.trained import write_trained
from pppl.engines.base import Pass
from pppl.engines.small.embedding import EmbeddingLm, states_at_reads
from pppl.options import LoadOptions, Options
from pppl.planners.left_to_right import strided
from pppl.score import perplexity
from pppl.training.loop import weights_as_arrays
from pppl.training.on_bert import BertTask, count_reads, fill_batch
from pppl.training.options import EmbeddingOptions


class EmbeddingTraining(BertTask):
    steps, batch, learning_rate, most_validation_texts = 400, 512, 0.002, 500
    model: EmbeddingLm

    def __init__(self, model: str, texts: Sequence[str], options: EmbeddingOptions, load: LoadOptions) -> None:
        super().__init__(model, texts, load)
        self.identity = {
            "family": "embedding",
            "base": f"{self.base.name}@{self.checkpoint.revision}",
            "lowercase": self.tokenizer.lowercase,
            "window": self.window,
            "bert": self.checkpoint.config,
            **EmbeddingOptions.within(options),
        }

    @torch.no_grad()
    def prepare(self, training: list[str], validation: list[str]) -> None:
        self._training, self._validation = self._passes(training), self._passes(validation)
        bert = self.pretrained()
        self.model = EmbeddingLm(self.identity).to(self.device).requires_grad_()
        table = bert.get_input_embeddings().weight
        self.model.table.copy_(table - table.mean(0))
        if self.model.encoder is not None:
            self.model.encoder.requires_grad_(False).load_state_dict(bert.base_model.state_dict())
        # Start from the corpus's token frequencies, and for unseen tokens from BERT's own prior.
        counts = np.bincount(np.concatenate([one.ids[list(one.read)] for one in self._training]), minlength=len(table))
        prior = bert.get_output_embeddings().bias.softmax(0) * np.count_nonzero(counts)
        self.model.bias.copy_((prior + torch.from_numpy(counts).to(prior)).log())

    def _passes(self, texts: list[str]) -> list[Pass]:
        opening, (ending,) = self.tokenizer.frame
        found = self.passages(texts, Options(), ending)
        return [run for passage in found for run, _ in strided(passage, opening, self.window, self.window // 2)]

    def _loss(self, passes: Sequence[Pass]) -> Tensor:
        model = self.model

        def logits(part: Sequence[Pass]) -> Tensor:
            return torch.nn.functional.linear(states_at_reads(model, part), model.output_weights(), model.bias)

        return self.summed_loss(passes, logits) / count_reads(passes)

    def losses(self, batch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        yield self._loss(fill_batch(lambda: self._training[rng.integers(len(self._training))], batch))

    def validate(self) -> dict[str, float]:
        return {"perplexity": perplexity(-self._loss(self._validation).item(), 1)}

    def save(self, folder: Path) -> None:
        vocabulary = orjson.loads(self.tokenizer.as_json())
        write_trained(folder, "embedding", self.identity, vocabulary, weights_as_arrays(self.model))
