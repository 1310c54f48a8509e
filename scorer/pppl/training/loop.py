"""The one training loop: it validates, keeps the best weights, and resumes after a kill."""

import hashlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch
from torch import Tensor, nn

from pppl.errors import PpplError
from pppl.files import replacing
from pppl.training.corpus import hold_out
from pppl.training.folder import new_folder
from pppl.training.options import Destination, Schedule

_VALIDATIONS = 10
_WARM_UP = 0.05
_SAVE_SECONDS = 30.0


class Lesson(ABC):
    """What one kind of model brings to the loop. The class attributes are its defaults."""

    steps: int
    batch: int
    learning_rate: float
    most_validation_texts: int
    identity: Mapping[str, Any]
    """What, besides the texts and the schedule, decides the result."""
    model: nn.Module

    @abstractmethod
    def prepare(self, training: list[str], validation: list[str]) -> None:
        """Sets `model`."""

    @abstractmethod
    def loss(self, tokens: int, chance: np.random.Generator) -> Tensor:
        """On a random batch of about this many tokens."""

    @abstractmethod
    def validation_ppl(self) -> float: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...


@dataclass
class Outcome:
    before: float
    """Validation perplexity, as is `after`."""
    after: float
    best_step: int
    step: int
    steps: int


def train(
    lesson: Lesson,
    texts: list[str],
    output: Path,
    schedule: Schedule | None = None,
    destination: Destination | None = None,
    validation: list[str] | None = None,
    on_step: Callable[[Outcome], None] = lambda outcome: None,
) -> Outcome:
    schedule, destination = schedule or Schedule(), destination or Destination()
    if validation is None:
        texts, validation = hold_out(texts, schedule.validation_share, lesson.most_validation_texts, schedule.seed)
    corpus = hashlib.sha256(orjson.dumps([texts, validation])).hexdigest()
    asked = {**lesson.identity, **Schedule.within(schedule), "validation": None, "corpus": corpus}
    with new_folder(output, destination, asked) as (draft, checkpoint):
        torch.manual_seed(schedule.seed)
        lesson.prepare(texts, validation)
        outcome = _fit(lesson, schedule, checkpoint, on_step)
        lesson.save(draft)
    return outcome


def _validate(lesson: Lesson) -> float:
    lesson.model.eval()
    with torch.no_grad():
        return lesson.validation_ppl()


def _fit(lesson: Lesson, schedule: Schedule, checkpoint: Path, on_step: Callable[[Outcome], None]) -> Outcome:
    steps, peak = schedule.steps or lesson.steps, schedule.learning_rate or lesson.learning_rate
    learning = {name: value for name, value in lesson.model.named_parameters() if value.requires_grad}
    optimizer = torch.optim.Adam(learning.values(), peak, fused=True)

    def snapshot() -> dict[str, Tensor]:
        return {name: value.detach().to("cpu", copy=True) for name, value in learning.items()}

    if checkpoint.exists():
        saved = torch.load(checkpoint, "cpu", weights_only=True)
        lesson.model.load_state_dict(saved.pop("weights"), strict=False)
        optimizer.load_state_dict(saved.pop("optimizer"))
        outcome, best = Outcome(**saved["outcome"]), saved["best"]
    else:
        before = _validate(lesson)
        outcome, best = Outcome(before, before, 0, 0, steps), snapshot()
    on_step(outcome)

    saved_at = time.monotonic()
    for step in range(outcome.step + 1, steps + 1):
        # Each step has its own seed, so a resumed run repeats an unbroken one.
        chance = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(chance.integers(2**62))
        progress = step / steps
        optimizer.param_groups[0]["lr"] = peak * min(progress / _WARM_UP, 1 - 0.9 * progress)
        lesson.model.train()
        lesson.loss(schedule.batch or lesson.batch, chance).backward()
        if not nn.utils.clip_grad_norm_(learning.values(), 1.0).isfinite():
            raise PpplError(f"Training diverged at step {step}. Lower --learning-rate, and pass --restart.")
        optimizer.step()
        optimizer.zero_grad()
        outcome.step = step
        if (step % math.ceil(steps / _VALIDATIONS) == 0 or step == steps) and (
            ppl := _validate(lesson)
        ) < outcome.after:
            outcome.after, outcome.best_step, best = ppl, step, snapshot()
        if time.monotonic() - saved_at > _SAVE_SECONDS:
            state = {"weights": snapshot(), "optimizer": optimizer.state_dict(), "best": best, "outcome": vars(outcome)}
            with replacing(checkpoint, checkpoint.with_suffix(".draft")) as file:
                torch.save(state, file)
            saved_at = time.monotonic()
        on_step(outcome)
    lesson.model.load_state_dict(best, strict=False)
    return outcome


def arrays_of(model: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().contiguous().numpy() for name, value in model.state_dict().items()}
