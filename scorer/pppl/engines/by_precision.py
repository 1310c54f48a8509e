"""A model's engines: one for each precision, built when it is first needed."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pppl.engines.base import Engine, Pass
from pppl.errors import Option, PpplError
from pppl.options import Options, Precision


class Precisions(NamedTuple):
    """The precisions at which a model runs on this machine."""

    formats: Mapping[Precision, str]
    """Each with the name of its number format in a signature."""
    fastest: Precision
    default: Precision = "fp32"

    def choose(self, options: Options, model: str) -> Precision:
        precision = options.precision or (self.fastest if options.fast else self.default)
        if precision not in self.formats:
            offered = " or ".join(self.formats)
            raise PpplError(Option("precision", precision), f" does not apply to {model} here. It runs at {offered}.")
        return precision


FP32_ONLY = Precisions({"fp32": "fp32"}, "fp32")


class Engines:
    def __init__(
        self, build: Callable[[Precision], Engine], precisions: Precisions = FP32_ONLY, shortest_int8_pass: int = 0
    ) -> None:
        self._shortest_int8_pass = shortest_int8_pass
        self.precisions = precisions
        self.build = build
        self._built: dict[Precision, Engine] = {}
        self._building = threading.Lock()

    def __getitem__(self, precision: Precision) -> Engine:
        if precision not in self._built:  # Checked outside the lock too, so that a built engine needs no waiting.
            with self._building:
                if precision not in self._built:
                    self._built[precision] = self.build(precision)
        return self._built[precision]

    def for_text(self, passes: Sequence[Pass], precision: Precision) -> Engine:
        too_short = precision == "int8" and all(one.rows < self._shortest_int8_pass for one in passes)
        return self["fp32" if too_short else precision]
