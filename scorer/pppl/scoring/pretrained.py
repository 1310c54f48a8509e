"""What scorers made from a pretrained checkpoint share."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from pppl.checkpoints.checkpoint import Checkpoint
from pppl.engines import encoder, hardware
from pppl.engines.base import Engine
from pppl.errors import PpplError, loading
from pppl.options import LoadOptions, Options, Precision
from pppl.scoring.model import ModelScorer
from pppl.text.subwords import SubwordTokenizer
from pppl.types import Ints

USUAL_WINDOW = 512


def with_precision(options: Options, device: torch.device, int8: bool = False) -> Options:
    precision = options.precision or (hardware.fast_precision(device, int8) if options.fast else "fp32")
    if precision == "int8" and not (int8 and hardware.has_int8(device)):
        raise PpplError("int8 needs a BERT- or RoBERTa-type model on a CPU with AVX2. Use --precision half or fp32.")
    return replace(options, fast=False, precision=precision)


class PretrainedScorer(ModelScorer):
    tokenizer: SubwordTokenizer

    def __init__(self, checkpoint: Checkpoint, load: LoadOptions) -> None:
        config = checkpoint.config
        # [UNK] stands for very many characters, so any one of them gets a share of its probability.
        share = -math.log(config["vocab_size"])
        super().__init__(checkpoint.name, checkpoint.revision, checkpoint.tokenizer(load.lowercase), share)
        self.checkpoint = checkpoint
        self.device = hardware.open_device(load)
        positions = config.get("max_position_embeddings") or config.get("n_positions") or USUAL_WINDOW
        stated = checkpoint.tokenizer_config.get("model_max_length") or positions
        self._longest = int(min(positions - encoder.first_position(config), stated))

    @abstractmethod
    def open_engine(self, precision: Precision) -> Engine: ...

    def build_engine(self, precision: Precision) -> Engine:
        with loading(self.name):
            return self.open_engine(precision)

    def window(self, options: Options) -> int:
        return min(options.window or self._longest, self._longest)

    def framed(self, ids: Sequence[int]) -> Ints:
        before, after = self.tokenizer.frame
        return np.array([*before, *ids, *after], np.int64)

    def settings(self, options: Options) -> dict[str, object]:
        case = "lower" if self.tokenizer.lowercase else "kept"
        return {"case": case, "window": self.window(options), "precision": options.precision}
