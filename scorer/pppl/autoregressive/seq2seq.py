"""T5-style models: a text's probability given a source, or each word's between sentinels."""

from collections.abc import Iterator

import numpy as np

from pppl.checkpoints.checkpoint import Checkpoint
from pppl.engines.base import Pass
from pppl.engines.stock_decoders import StockSeq2Seq
from pppl.errors import PpplError
from pppl.masked.scorer import estimate_masked
from pppl.options import LoadOptions, Options, Precision
from pppl.scoring.left_to_right import strided
from pppl.scoring.model import Placed
from pppl.scoring.passages import Passage
from pppl.scoring.pretrained import PretrainedScorer, with_precision
from pppl.scoring.windows import windows


class Seq2SeqScorer(PretrainedScorer):
    pseudo = True  # Without a source. With one, its perplexity is a true, conditional one.

    def __init__(self, checkpoint: Checkpoint, load: LoadOptions) -> None:
        super().__init__(checkpoint, load)
        self.stop_id = checkpoint.token_id("eos_token_id")
        # BART's targets begin with <s> as its sources do; T5's with nothing.
        self._opening: list[int] = [checkpoint.config["decoder_start_token_id"], *self.tokenizer.frame[0]]
        self._sentinel = self.tokenizer.control_id("<extra_id_0>")

    def open_engine(self, precision: Precision) -> StockSeq2Seq:
        return StockSeq2Seq(self.checkpoint.folder, self.device, precision)

    def settle(self, options: Options) -> Options:
        self.refuse_options(options, "an encoder-decoder fills in whole words", "masking", "passes")
        if not options.context and self._sentinel is None:
            raise PpplError(f"{self.name} scores a text given its source. Pass that with --context.")
        if (length := len(self._source(options))) > self.window(options):
            raise PpplError(
                f"The context has {length} tokens, and {self.name} reads {self.window(options)}. Shorten it."
            )
        return with_precision(options, self.device)

    def _source(self, options: Options) -> np.ndarray:
        return self.framed(self.tokenizer.encode(options.context.strip(), segmented=options.segmented).ids)

    def preceding(self, options: Options) -> str:
        return ""

    def ending(self, options: Options) -> int | None:
        return self.stop_id if options.context else None

    def passes(self, passage: Passage, options: Options) -> Iterator[Placed]:
        if not options.context:
            return self._fill_in_words(passage, options)
        capacity, source = self.window(options) + 1 - len(self._opening), self._source(options)
        placed = strided(passage, self._opening, capacity, capacity // 2)
        return (Placed(run._replace(source=source), shift) for run, shift in placed)

    def _fill_in_words(self, passage: Passage, options: Options) -> Iterator[Placed]:
        assert self._sentinel is not None
        ids, opening = passage.ids, [*self._opening, self._sentinel]
        capacity = self.window(options) - len(self.framed([]))
        for seen, scored in windows(passage, capacity):
            for word in passage.words_in(scored):
                source = self.framed([*ids[seen.start : word.start], self._sentinel, *ids[word.stop : seen.stop]])
                target = np.array([*opening, *ids[word.start : word.stop]], np.int64)
                yield Placed(Pass(target, range(len(opening), len(target)), source=source), word.start - len(opening))

    def estimate(self, text: str, options: Options) -> float:
        return len(text + options.context) / 4 if options.context else estimate_masked(text, options)
