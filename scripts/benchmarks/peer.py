"""Other scorers, each as a function from texts to summed log-probabilities."""

import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from scripts.measuring import interleaved


class Peer(ABC):
    batch_size = 1

    @abstractmethod
    def score(self, texts: Sequence[str], batch_size: int | None = None) -> list[float]: ...

    def tune(self, texts: Sequence[str], sizes: Sequence[int] = (1, 2, 4)) -> float:
        """Keeps the batch size at which it is fastest, and returns the seconds that it took."""
        self.score(texts[:1])
        times = interleaved({str(size): partial(self.score, texts, size) for size in sizes}, rounds=1)
        self.batch_size = int(min(times, key=times.__getitem__))
        return min(times.values())


class Minicons(Peer):
    def __init__(self, model: str, device: str = "cpu", masked: bool = True, dtype: str = "float32") -> None:
        from minicons import scorer

        self._scorer: Any = (scorer.MaskedLMScorer if masked else scorer.IncrementalLMScorer)(
            model, device, dtype=dtype
        )
        tokenizer = self._scorer.tokenizer
        tokenizer.batch_encode_plus = tokenizer.__call__  # Removed in transformers 5.
        self._options = {} if masked else {"bos_token": True}

    def score(self, texts: Sequence[str], batch_size: int | None = None) -> list[float]:
        size = batch_size or self.batch_size
        batches = [list(texts[start : start + size]) for start in range(0, len(texts), size)]
        return [total for batch in batches for total in self._scorer.sequence_score(batch, _total, **self._options)]

    def score_after(self, context: str, texts: Sequence[str]) -> list[float]:
        return list(self._scorer.conditional_score([context] * len(texts), list(texts), reduction=_total))


def _total(logprobs: Any) -> float:
    return float(logprobs.float().sum())


class CTranslate2(Peer):
    """`score_batch` on a left-to-right model. It sorts texts by length, and its batch size counts tokens."""

    batch_size = 1024

    def __init__(self, model: str, compute_type: str, batches_at_once: int = 1) -> None:
        import ctranslate2
        import torch
        import transformers

        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(model)
        with tempfile.TemporaryDirectory() as folder:
            ctranslate2.converters.TransformersConverter(model).convert(folder, force=True)
            cores = torch.get_num_threads()
            threads = {"inter_threads": batches_at_once, "intra_threads": cores // batches_at_once}
            self._generator = ctranslate2.Generator(folder, compute_type=compute_type, **threads)
            torch.set_num_threads(cores)  # CTranslate2 has just set OpenMP's, which torch shares.

    def score(self, texts: Sequence[str], batch_size: int | None = None) -> list[float]:
        tokens = [[self._tokenizer.bos_token, *self._tokenizer.tokenize(text)] for text in texts]
        results = self._generator.score_batch(tokens, max_batch_size=batch_size or self.batch_size, batch_type="tokens")
        return [sum(result.log_probs) for result in results]


if __name__ == "__main__":
    print(Minicons(sys.argv[1]).score(sys.argv[2:]))
