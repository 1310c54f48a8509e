"""What the torch engines share: batching, and the vocabulary projection of the rows being read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from pppl.engines import hardware, heap
from pppl.engines.base import Pass, Reading, readings
from pppl.engines.packing import shape, split_evenly
from pppl.errors import PpplError
from pppl.types import Ints

_BATCHES_PER_STRIDE = 4
_SMALLEST_BATCH = 64


class NeuralEngine(ABC):
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.off_cpu = device.type != "cpu"
        self.batch_rows = hardware.batch_rows(device)
        heap.keep_freed_memory()
        self.stride = _BATCHES_PER_STRIDE * self.batch_rows

    @abstractmethod
    def states(self, passes: Sequence[Pass]) -> Tensor:
        """One row for each position read, in order."""

    @abstractmethod
    def logits(self, states: Tensor) -> Tensor: ...

    def logprobs(self, states: Tensor) -> Tensor:
        return self.logits(states).log_softmax(-1, dtype=torch.float32)

    def batches(self, passes: Sequence[Pass]) -> Iterable[Sequence[Pass]]:
        """`passes` come sorted by length."""
        return split_evenly(passes, self.batch_rows)

    def tensor(self, array: Ints) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def run(self, passes: Sequence[Pass]) -> list[Reading]:
        heap.release_holes()
        order = sorted(range(len(passes)), key=lambda index: shape(passes[index]))
        while True:
            try:
                in_order = self._run_sorted([passes[index] for index in order])
            except torch.OutOfMemoryError:
                if self.batch_rows <= _SMALLEST_BATCH:
                    raise PpplError("The GPU is out of memory. Try --window or --device cpu.") from None
                self.batch_rows //= 2
            else:
                return [in_order[place] for place in np.argsort(order)]

    @torch.inference_mode()
    def _run_sorted(self, passes: Sequence[Pass]) -> list[Reading]:
        targets = self.tensor(np.concatenate([one.ids[list(one.read)] for one in passes]))
        keep = any(one.distributions for one in passes)
        picked, kept, done = [], [], 0
        for states in self._gathered_states(passes):
            logprobs = self.logprobs(states)
            picked.append(logprobs.gather(1, targets[done : done + len(states), None]))
            kept += [logprobs] if keep else []
            done += len(states)
        values = torch.cat(picked).flatten().cpu().numpy()
        whole = torch.cat(kept).cpu().numpy() if keep else values
        return readings(passes, values, whole.__getitem__)

    def _gathered_states(self, passes: Sequence[Pass]) -> Iterator[Tensor]:
        """Enough rows at a time to amortise the projection's weights, and few enough to bound logits."""
        size = self.batch_rows // 8
        waiting: list[Tensor] = []
        for batch in self.batches(passes):
            waiting.append(self.states(batch))
            if (count := sum(map(len, waiting))) >= size:
                yield from torch.cat(waiting).tensor_split(count // size)
                waiting = []
        if waiting:
            yield torch.cat(waiting)
