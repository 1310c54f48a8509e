"""Step 1: fine-tuning a left-to-right model on plain text, or on the responses to prompts."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from torch import Tensor

from pppl.engines.base import Pass
from pppl.errors import PpplError
from pppl.planners.left_to_right import strided
from pppl.score import perplexity
from pppl.training.loop import TrainingTask
from pppl.training.on_bert import count_reads, fill_batch
from pppl.training.preferences.base import StartingModel
from pppl.training.preferences.decoder import Decoder

Example = str | tuple[str, str]
"""Plain text, or a prompt and its response."""

_WINDOW = 512
_VALIDATION_TOKENS = 2048


def windows(base: StartingModel, examples: Iterable[Example]) -> list[Pass]:
    """Passes that read each text's tokens once, and none of its prompt's. A response's end is learnt with it."""
    size = min(_WINDOW, base.longest)
    passages = (
        base.passage("", each) if isinstance(each, str) else base.passage(*each, base.model.end_id) for each in examples
    )
    passes = [one for each in passages if each for one, _ in strided(each, [base.start_id], size, size // 4)]
    if not passes:
        raise PpplError(f"The text has nothing that {base.model.name} can read.")
    return passes


def first_tokens(passes: list[Pass]) -> list[Pass]:
    """As many as are quick to validate on."""
    return passes[: np.searchsorted(np.cumsum([one.rows for one in passes]), _VALIDATION_TOKENS) + 1]


def text_loss(decoder: Decoder, passes: list[Pass], batch: int, rng: np.random.Generator) -> Tensor:
    """The mean negative log-likelihood of about `batch` tokens, drawn from `passes`."""
    return -decoder.forward(fill_batch(lambda: passes[rng.integers(len(passes))], batch)).logprobs.mean()


def text_perplexity(decoder: Decoder, passes: list[Pass]) -> float:
    return perplexity(decoder.forward(passes).logprobs.sum().item(), count_reads(passes))


class CausalAdaptation(TrainingTask[Example]):
    steps, batch, learning_rate, most_validation_texts = 200, 512, 5e-5, 100
    model: Decoder

    def __init__(self, base: StartingModel) -> None:
        self._base, self.identity = base, {"family": "adapt", **base.identity}

    def prepare(self, training: list[Example], validation: list[Example]) -> None:
        self._training, self._validation = windows(self._base, training), first_tokens(windows(self._base, validation))
        self.model = Decoder(self._base.thaw(self._base.load()))

    def losses(self, batch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        self.model.eval()  # Dropout is slow on a CPU.
        yield text_loss(self.model, self._training, batch, rng)

    def validate(self) -> dict[str, float]:
        return {"perplexity": text_perplexity(self.model, self._validation)}

    def save(self, folder: Path) -> None:
        self._base.save(self.model.model, folder)
