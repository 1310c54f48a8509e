"""Pseudo-log-likelihood: each token is predicted from the rest of the text, or a student estimates that in one pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pppl.engines.base import Pass
from pppl.options import Options
from pppl.planners.base import Family, OffsetPass, Planner, window_rows, windows
from pppl.planners.maskings import MASKINGS, share_passes
from pppl.planners.passages import Passage
from pppl.text.tokens import Frame
from pppl.types import Ints

MASKED = Family(description="it masks each token in turn", maskable=True, pseudo=True)
FAST_PASSES = 12
FAST_PASSES_BY_CHARACTER = 16  # Chinese perplexities lie close together, so a small error reorders them.


@dataclass(frozen=True, kw_only=True)
class MaskedPlanner(Planner):
    frame: Frame
    longest: int
    """Most tokens in a pass, the frame included."""
    fast_passes: int = FAST_PASSES
    family: Family = MASKED

    def window(self, options: Options) -> int:
        return min(options.window or self.longest, self.longest)

    def _pass_limit(self, options: Options) -> int | None:
        return options.passes or (self.fast_passes if options.fast else None)

    def passes(self, passage: Passage, options: Options) -> Iterator[OffsetPass]:
        masking = MASKINGS["whole-word" if passage.together else options.masking]
        by_word, limit = options.masking != "token" and not passage.together, self._pass_limit(options)
        for ids, seen, scored, offset in self._windows(passage, options):
            if passage.unmasked:
                yield OffsetPass(Pass(ids, range(scored.start - offset, scored.stop - offset)), offset)
                continue
            words = passage.words_in(scored) if by_word else [scored]
            masks = [mask for word in words for mask in masking(range(word.start - offset, word.stop - offset))]
            blanks = [index - offset for index in passage.hidden if index in seen]
            for hide, read in share_passes(masks, ids.tolist(), limit) if limit else masks:
                yield OffsetPass(Pass(ids, read, [*hide, *blanks] if blanks else hide), offset)

    def passes_without_copies(
        self, passage: Passage, options: Options, copies: Mapping[int, Sequence[int]]
    ) -> Iterator[OffsetPass]:
        for ids, seen, scored, offset in self._windows(passage, options):
            originals = [index for index in scored if index in copies]
            count = min(len(originals), self._pass_limit(options) or len(originals))
            for read in (originals[first::count] for first in range(count)):
                hide = sorted(index - offset for each in read for index in (each, *copies[each]) if index in seen)
                yield OffsetPass(Pass(ids, [index - offset for index in read], hide), offset)

    def _windows(self, passage: Passage, options: Options) -> Iterator[tuple[Ints, range, range, int]]:
        for seen, scored in windows(passage, self.window(options) - self.frame.length):
            ids = self.frame.around(passage.tokens.ids[seen.start : seen.stop])
            yield ids, seen, scored, seen.start - len(self.frame.before)

    def rows(self, scored: int, length: int, options: Options) -> float:
        return window_rows(scored, length, self.window(options), self.frame.length, self._pass_limit(options))

    def settings(self, options: Options) -> dict[str, object]:
        passes = self._pass_limit(options) or "all"
        return {"masking": options.masking, "window": self.window(options), "passes": passes}


ONE_PASS = Family(
    description="it only estimates, in one pass, the scores that its teacher gives",
    refused_options=("masking", "passes"),
    pseudo=True,
    distributions=False,
    words=False,
)


@dataclass(frozen=True, kw_only=True)
class OnePassPlanner(MaskedPlanner):
    """Keeps the teacher's windows."""

    family: Family = ONE_PASS

    def passes(self, passage: Passage, options: Options) -> Iterator[OffsetPass]:
        for ids, _, scored, offset in self._windows(passage, options):
            yield OffsetPass(Pass(ids, range(scored.start - offset, scored.stop - offset)), offset)

    def passes_without_copies(
        self, passage: Passage, options: Options, copies: Mapping[int, Sequence[int]]
    ) -> Iterator[OffsetPass]:
        hidden = {index for some in copies.values() for index in some}
        for ids, seen, scored, offset in self._windows(passage, options):
            read = [index - offset for index in scored if index in copies]
            hide = [index - offset for index in seen if index in hidden]
            if read and hide:
                yield OffsetPass(Pass(ids, read, hide), offset)

    def rows(self, scored: int, length: int, options: Options) -> float:
        return window_rows(scored, length, self.window(options), self.frame.length, most_passes=1)

    def settings(self, options: Options) -> dict[str, object]:
        return {"window": self.window(options)}
