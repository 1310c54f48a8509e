"""What the n-gram and character scorers share."""

from pppl.checkpoints.trained import Trained
from pppl.options import Options
from pppl.scoring.left_to_right import LeftToRight
from pppl.text.plain import END, START, PlainTokenizer, Splitter

UNKNOWN_DISCOUNT = 100
"""An unknown token is charged this many times less probability than any known one can have."""
_PASS_TOKENS = 1024  # Only bounds memory: windows overlap by all that the model can see.


class PlainScorer(LeftToRight):
    start_id = START

    def __init__(self, trained: Trained, memory: int) -> None:
        """The model sees `memory` tokens before the one that it predicts."""
        settings = trained.settings
        tokenizer = PlainTokenizer(Splitter(settings["unit"], settings["lowercase"]), trained.vocabulary)
        super().__init__(trained.name, trained.revision, tokenizer, unknown_logprob=0.0)
        self.stop_id = END if settings["boundaries"] else None
        self._memory = memory

    def ending(self, options: Options) -> int | None:
        return self.stop_id

    def capacity(self, options: Options) -> int:
        return _PASS_TOKENS + self._memory

    def overlap(self, options: Options) -> int:
        return self._memory

    def settle(self, options: Options) -> Options:
        return self.only_exact(options, "it reads the last few tokens", "window")
