"""An estimate of the pseudo-log-likelihood: a distilled student reads the unmasked text once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pppl.engines.base import Pass
from pppl.options import Options
from pppl.planners.base import Family, OffsetPass
from pppl.planners.masked import MaskedPlanner
from pppl.planners.passages import Passage
from pppl.planners.windows import window_rows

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

    def passes_with_stop(self, passage: Passage, options: Options) -> Iterator[OffsetPass]:
        """None, since it would double the cost."""
        return iter(())

    def rows(self, scored: int, length: int, options: Options) -> float:
        return window_rows(scored, length, self.window(options), self.frame.length, most_passes=1)

    def settings(self, options: Options) -> dict[str, object]:
        return {"window": self.window(options)}
