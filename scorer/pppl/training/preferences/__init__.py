"""What the three steps share: the starting model, and running it in bounded memory."""

import math
import random
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers.activations import NewGELUActivation

from pppl.engines import catalog, hardware
from pppl.engines.base import Pass
from pppl.engines.packing import split_evenly
from pppl.engines.stock.engine import load_pretrained, quiet_transformers, save_pretrained
from pppl.errors import Option, PpplError, loading
from pppl.loading import find_checkpoint
from pppl.models.pretrained import open_pretrained
from pppl.options import LoadOptions, Options
from pppl.planners.left_to_right import LeftToRightPlanner
from pppl.planners.passages import Passage, PassageReader
from pppl.query import Query
from pppl.text.subwords import SubwordTokenizer
from pppl.training.loop import TrainingTask
from pppl.training.options import Schedule

Prompted = TypeVar("Prompted", bound=tuple[Any, ...])

_FEWEST_PROMPTS = 20
_PART_ROWS = 512
_MOST_ROWS_KEPT = 4096


def is_left_to_right(name: str) -> bool:
    if name == "auto":
        return False
    checkpoint = find_checkpoint(name)
    with loading(checkpoint.name):
        return catalog.architecture(checkpoint).family == "causal"


class StartingModel:
    """The pretrained model that a step starts from."""

    def __init__(self, name: str, load: LoadOptions, layers: int | None = None, segmented: bool = False) -> None:
        self.checkpoint, self.device = find_checkpoint(name), hardware.open_device(load)
        self.model, self._layers = open_pretrained(self.checkpoint, load), layers
        assert isinstance(self.model.tokenizer, SubwordTokenizer)
        self.tokenizer, self.family = self.model.tokenizer, catalog.architecture(self.checkpoint).family
        self.longest: int = self.model.planner.longest  # type: ignore[attr-defined]
        self._options = Options(segmented=segmented)
        self.identity = {"base": self.model.signature(self._options), "layers": layers}

    @property
    def start_id(self) -> int:
        assert isinstance(self.model.planner, LeftToRightPlanner)
        return self.model.planner.start_id

    def response(self, sampled: Pass) -> str:
        """Decoded after its prompt, since some tokenizers drop the space that a text starts with."""
        prompt = self.tokenizer.decode(sampled.ids[: sampled.read[0]].tolist())
        return self.tokenizer.decode(sampled.ids.tolist())[len(prompt) :]

    def passage(self, context: str, text: str, end_id: int | None = None) -> Passage | None:
        """The text after its context, tokenized as it is when scored."""
        reader = PassageReader(self.tokenizer, end_id=end_id)
        return next(reader.passages(Query(text), self._options.changed(context=context)), None)

    def load(self) -> Any:
        with loading(self.model.name):
            return load_pretrained(self.checkpoint, self.family, self.device)

    def thaw(self, model: Any) -> Any:
        """Makes all but the embeddings trainable, or only the top layers and what follows them."""
        lists = (part for part in model.modules() if isinstance(part, nn.ModuleList))
        blocks = next(lists)
        if (self._layers or 0) > len(blocks):
            raise PpplError(f"{self.model.name} has only {len(blocks)} layers. Lower ", Option("layers"), ".")
        model.requires_grad_()
        for name, part in list(model.named_modules()):
            if isinstance(part, nn.Embedding) or name.endswith("embeddings") or part is model.get_output_embeddings():
                part.requires_grad_(False)
            elif isinstance(part, NewGELUActivation):  # The same function, in one pass over the activations.
                model.set_submodule(name, nn.GELU("tanh"))
        blocks[: -(self._layers or len(blocks))].requires_grad_(False)
        for parameter in model.parameters():
            if parameter.requires_grad:  # Loaded weights may be shared with the checkpoint.
                parameter.data = parameter.data.clone()
        return model

    @quiet_transformers()
    def save(self, model: Any, folder: Path) -> None:
        save_pretrained(model, self.checkpoint.folder, self.tokenizer.lowercase, folder)
        for path in self.checkpoint.files_for_generating() if model.can_generate() else ():
            shutil.copyfile(path, folder / path.name)


def hold_out_prompts(
    files: Sequence[list[Prompted]], task: TrainingTask[Any], schedule: Schedule
) -> tuple[list[Prompted], list[Prompted]]:
    """Examples to train and to validate on: those of two files, or a split of one. Each begins with its prompt.

    No prompt is on both sides, unless there are only a few. A lone example is on both.
    """
    if len(files) > 1:
        return files[0], files[1]
    (examples,) = files
    by_prompt = len({example[0] for example in examples}) >= _FEWEST_PROMPTS
    keys = [example[0] if by_prompt else repr(example) for example in examples]
    distinct = list(dict.fromkeys(keys))
    count = min(task.most_validation_texts, math.ceil(schedule.validation_share * len(distinct)))
    held = set(random.Random(schedule.seed).sample(distinct, count))
    training, validation = (
        [each for each, key in zip(examples, keys, strict=True) if (key in held) == side] for side in (False, True)
    )
    return training or validation, validation[: task.most_validation_texts]


def in_parts(function: Callable[[Sequence[Pass]], Tensor], passes: Sequence[Pass]) -> Tensor:
    """`function`'s row for each position read, computed in parts of similar length, which need little padding.

    The activations of a large batch are not kept, but computed again for the backward pass.
    """
    order = np.argsort([one.rows for one in passes], kind="stable")
    parts = split_evenly([passes[index] for index in order], _PART_ROWS)
    large = sum(one.rows for one in passes) > _MOST_ROWS_KEPT
    rows = torch.cat([checkpoint(function, part, use_reentrant=False) if large else function(part) for part in parts])
    by_pass = rows.split([len(passes[index].read) for index in order])
    return torch.cat([by_pass[place] for place in np.argsort(order)])
