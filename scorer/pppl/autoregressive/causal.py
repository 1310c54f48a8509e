"""GPT-style models."""

from collections.abc import Sequence
from typing import Any

from pppl.checkpoints.checkpoint import Checkpoint
from pppl.engines.stock_decoders import StockCausal
from pppl.errors import PpplError
from pppl.options import LoadOptions, Options, Precision
from pppl.scoring.left_to_right import LeftToRight, Step
from pppl.scoring.pretrained import PretrainedScorer, with_precision
from pppl.types import Floats

_LONGEST_BY_DEFAULT = 2048  # Newer models allow far more than a CPU can attend over.


class CausalScorer(PretrainedScorer, LeftToRight):
    def __init__(self, checkpoint: Checkpoint, load: LoadOptions) -> None:
        super().__init__(checkpoint, load)
        self.stop_id = checkpoint.token_id("eos_token_id")
        # A model with no start token saw each document after the end of the one before.
        starts = [*self.tokenizer.frame[0], checkpoint.token_id("bos_token_id"), self.stop_id]
        if (start := next((token for token in starts if token is not None), None)) is None:
            raise PpplError("It has no start or end token to score a first token from.")
        self.start_id = start

    def open_engine(self, precision: Precision) -> StockCausal:
        return StockCausal(self.checkpoint.folder, self.device, precision)

    def settle(self, options: Options) -> Options:
        self.refuse_options(options, "it reads left to right, in one pass", "masking", "passes")
        return with_precision(options, self.device)

    def window(self, options: Options) -> int:
        return min(super().window(options), options.window or _LONGEST_BY_DEFAULT)

    def capacity(self, options: Options) -> int:
        return self.window(options)  # The start token takes the place of the last, which is only predicted.

    def stepper(self, options: Options) -> Step:
        engine, window = self.engine(options.precision), self.window(options)
        assert isinstance(engine, StockCausal)
        cache: Any = None
        cached = 0

        def step(ids: Sequence[int]) -> Floats:
            nonlocal cache, cached
            new = ids[-1:]
            if cache is None or cached == window:
                new = [self.start_id, *ids[-(window // 2 if cached else window - 1) :]]
                cache, cached = None, 0
            logprobs, cache = engine.step(new, cache)
            cached += len(new)
            return logprobs

        return step
