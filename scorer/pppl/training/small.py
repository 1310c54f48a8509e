"""Training the small networks: the character MLP, and the left-to-right model on BERT's embeddings."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import orjson
import torch
import torch.nn.functional as F
from torch import Tensor

from pppl.engines.base import Pass
from pppl.engines.small import CharMlp, EmbeddingLm, states_at_reads
from pppl.errors import PpplError
from pppl.models.folder import write_trained
from pppl.options import LoadOptions, Options
from pppl.planners.left_to_right import strided
from pppl.score import perplexity
from pppl.text.whole_tokens import UNKNOWN, Splitter
from pppl.training.corpus import VocabularyBuilder
from pppl.training.loop import TrainingTask, weights_as_arrays
from pppl.training.on_bert import BertTask, count_reads, fill_batch
from pppl.training.options import CharOptions, EmbeddingOptions
from pppl.types import Ints

_VALIDATION_BATCH = 4096


class CharTraining(TrainingTask[str]):
    steps, batch, learning_rate, most_validation_texts = 3000, 256, 0.005, 2000
    model: CharMlp

    def __init__(self, options: CharOptions, device: torch.device) -> None:
        self._options, self._device = options, device
        self.identity = {"family": "char", "unit": "char", **CharOptions.within(options)}

    def prepare(self, training: list[str], validation: list[str]) -> None:
        options = self._options
        vocabulary = VocabularyBuilder(Splitter("char", options.lowercase), options.segmented, options.boundaries)
        self._training = vocabulary.stream(training, options.memory)
        vocabulary.frozen = True
        self._validation = vocabulary.stream(validation, options.memory)
        self._targets, self._held_out = (np.flatnonzero(ids > UNKNOWN) for ids in (self._training, self._validation))
        if not len(self._held_out):
            raise PpplError("The validation text shares no character with the corpus.")
        self._labels = vocabulary.labels
        self.model = CharMlp(len(self._labels), self.identity).to(self._device)

    def _summed_loss(self, stream: Ints, positions: Ints) -> Tensor:
        windows = torch.from_numpy(stream[positions[:, None] + np.arange(-self.model.memory, 1)]).to(self._device)
        return F.cross_entropy(self.model.logits(self.model.states(windows[:, :-1])), windows[:, -1], reduction="sum")

    def losses(self, batch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        positions = self._targets if batch >= len(self._targets) else rng.choice(self._targets, batch)
        yield self._summed_loss(self._training, positions) / len(positions)

    def validate(self) -> dict[str, float]:
        parts = np.array_split(self._held_out, math.ceil(len(self._held_out) / _VALIDATION_BATCH))
        loss = sum(self._summed_loss(self._validation, part).item() for part in parts)
        return {"perplexity": perplexity(-loss, len(self._held_out))}

    def save(self, folder: Path) -> None:
        write_trained(folder, "char", self.identity, self._labels, weights_as_arrays(self.model))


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
