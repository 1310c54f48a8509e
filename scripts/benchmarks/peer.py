"""minicons, the fastest peer, as a function from texts to summed log-probabilities."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from scripts.measuring import interleaved


class Peer:
    def __init__(self, model: str, device: str = "cpu", masked: bool = True) -> None:
        from minicons import scorer

        self._scorer: Any = (scorer.MaskedLMScorer if masked else scorer.IncrementalLMScorer)(model, device)
        tokenizer = self._scorer.tokenizer
        tokenizer.batch_encode_plus = tokenizer.__call__  # Removed in transformers 5.
        self._options = {} if masked else {"bos_token": True}
        self.batch_size = 1

    def score(self, texts: Sequence[str], batch_size: int | None = None) -> list[float]:
        size = batch_size or self.batch_size
        return [
            total
            for start in range(0, len(texts), size)
            for total in self._scorer.sequence_score(
                list(texts[start : start + size]), reduction=lambda each: each.sum().item(), **self._options
            )
        ]

    def tune(self, texts: Sequence[str], sizes: Sequence[int] = (1, 2, 4)) -> None:
        """Keeps the batch size at which it is fastest."""
        self.score(texts[:1])
        times = interleaved({str(size): partial(self.score, texts, size) for size in sizes}, rounds=1)
        self.batch_size = int(min(times, key=times.__getitem__))


if __name__ == "__main__":
    print(Peer(sys.argv[1]).score(sys.argv[2:]))
