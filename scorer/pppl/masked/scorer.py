"""Pseudo-log-likelihood: the sum over tokens of ln P(token | the rest, with that token masked)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from pppl.checkpoints.checkpoint import Checkpoint
from pppl.engines import encoder
from pppl.engines.base import Engine, Pass
from pppl.errors import PpplError
from pppl.masked.maskings import MASKINGS
from pppl.masked.sharing import share_passes
from pppl.options import LoadOptions, Options, Precision
from pppl.scoring.model import Placed
from pppl.scoring.passages import Passage
from pppl.scoring.pretrained import USUAL_WINDOW, PretrainedScorer, with_precision
from pppl.scoring.windows import windows
from pppl.text.characters import UNIT

_PROBES = ("The children went to the park with their mother .", "我们今天在学校学习中文。")
_CALIBRATION = (
    *_PROBES,
    "On 3 May, the committee (led by Dr. Okafor) said that it wouldn't approve the $40 million plan.",
    "thanks so much, I really love this place! Can you call me back tomorrow?",
    "这座桥建于1957年，全长约一千六百米，是连接两岸的主要通道。",
    "他问：“你为什么不早点告诉我？”可是没有人回答。",
)
SHORTEST_INT8 = 10
_FAST_PASSES = 12
_FAST_PASSES_BY_CHARACTER = 16  # Chinese perplexities lie close together, so a small error reorders them.
_USUAL_SENTENCE = 24
_TRAINED_HEAD = 0.4  # Trained heads reproduce 86 to 100% of unmasked tokens, and random ones none.


def settle_masked(options: Options, device: torch.device, tuned: bool = True) -> Options:
    # The passes that `fast` takes depend on the model, not on the machine, so it stays set.
    return replace(with_precision(options, device, int8=tuned), fast=options.fast)


def estimate_masked(text: str, options: Options, longest: int = USUAL_WINDOW) -> float:
    tokens = len(UNIT.findall(text))
    length = min(tokens, _USUAL_SENTENCE) if options.sentences else tokens
    seen = min(length + 2 + len(options.context) // 4, options.window or longest, longest)
    passes = options.passes or (_FAST_PASSES if options.fast else seen)
    return tokens * seen * min(1, passes / max(1, min(length, seen)))


class MaskedScorer(PretrainedScorer):
    pseudo = maskable = True

    def __init__(self, checkpoint: Checkpoint, load: LoadOptions) -> None:
        super().__init__(checkpoint, load)
        mask_id = self.tokenizer.control_id(checkpoint.control_token("mask_token"), "[MASK]", "<mask>")
        if mask_id is None:
            raise PpplError("Its tokenizer has no mask token.")
        self.mask_id = mask_id
        self._check_head = load.check_head
        chinese = self.tokenizer.encode("喜欢").ids
        by_character = len(chinese) == 2 and self.tokenizer.unknown_id not in chinese
        self._fast_passes = _FAST_PASSES_BY_CHARACTER if by_character else _FAST_PASSES

    def _pass_count(self, options: Options) -> int | None:
        return options.passes or (self._fast_passes if options.fast else None)

    def open_engine(self, precision: Precision) -> Engine:
        engine: Engine
        if encoder.supports(config := self.checkpoint.config):
            engine = encoder.TunedEncoder(self.checkpoint.tensors(), config, self.mask_id, self.device, precision)
        else:
            from pppl.engines.stock import StockMasked  # Importing transformers' models takes seconds.

            engine = StockMasked(self.checkpoint.folder, self.mask_id, self.device, precision)
        if precision == "int8":
            engine.run([probe._replace(hide=probe.read[2::8]) for probe in self._probes(_CALIBRATION)])
        if self._check_head and (share := self._reproduced_share(engine)) < _TRAINED_HEAD:
            raise PpplError(
                f"Its language-model head looks untrained: it reproduces {share:.0%} of unmasked tokens, so "
                "its scores would be meaningless. Use --no-check-head to load it anyway."
            )
        return engine

    def _probes(self, texts: Sequence[str]) -> list[Pass]:
        """Unmasked passes over as much of these texts as the model can read."""
        first, probes = len(self.tokenizer.frame[0]), []
        for text in texts:
            known = [token for token in self.tokenizer.encode(text).ids if token != self.tokenizer.unknown_id]
            if ids := known[: self.window(Options()) - len(self.framed([]))]:
                probes.append(Pass(self.framed(ids), range(first, first + len(ids)), distributions=True))
        return probes

    def _reproduced_share(self, engine: Engine) -> float:
        probes = self._probes(_PROBES)
        return max(
            float(np.mean(np.argmax(np.asarray(reading.distributions), 1) == probe.ids[list(probe.read)]))
            for probe, reading in zip(probes, engine.run(probes), strict=True)
        )

    def passes(self, passage: Passage, options: Options) -> Iterator[Placed]:
        before, after = self.tokenizer.frame
        capacity = self.window(options) - len(before) - len(after)
        ids, count = passage.ids, self._pass_count(options)
        for seen, scored in windows(passage, capacity):
            copy = self.framed(ids[seen.start : seen.stop])
            shift = seen.start - len(before)
            words = passage.words_in(scored) if self.has_words(options) and not passage.together else [scored]
            masking = MASKINGS["whole-word" if passage.together else options.masking]
            masks = [mask for word in words for mask in masking(range(word.start - shift, word.stop - shift))]
            for hide, read in share_passes(masks, copy.tolist(), count) if count else masks:
                yield Placed(Pass(copy, read, hide), shift)

    def engine_for(self, runs: Sequence[Pass], options: Options) -> Engine:
        # int8's errors average out over a text's tokens. A short text has too few, and costs little anyway.
        too_short = options.precision == "int8" and all(run.rows - 2 < SHORTEST_INT8 for run in runs)
        return self.engine("fp32" if too_short else options.precision)

    def has_words(self, options: Options) -> bool:
        return options.masking != "token"

    def settle(self, options: Options) -> Options:
        return settle_masked(options, self.device, encoder.supports(self.checkpoint.config))

    def settings(self, options: Options) -> dict[str, object]:
        return {"masking": options.masking, **super().settings(options), "passes": self._pass_count(options) or "all"}

    def estimate(self, text: str, options: Options) -> float:
        return estimate_masked(text, options, self.window(options))
