"""One linear layer, on each of the multiplies that `hardware` chooses between."""

import os

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pppl.engines import hardware
from pppl.errors import PpplError
from pppl.options import Precision

_TYPICAL_ROWS = 1024  # oneDNN lays weights out for a batch size, but takes any.

# By default oneDNN and torch each keep 1,024 compiled kernels, of up to a megabyte each.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")


class Linear(nn.Module):
    """torch's own multiply."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.dtype = dtype
        self.weight = self._prepare(weight)
        self.bias = bias.to(dtype, copy=True)

    def _prepare(self, weight: Tensor) -> Tensor:
        return weight.to(self.dtype, copy=True)

    def forward(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        outputs = F.linear(inputs.to(self.dtype), self.weight, self.bias)
        return _gelu(outputs) if gelu else outputs


class PackedLinear(Linear):
    """oneDNN on weights laid out once, with GELU applied before results leave the registers."""

    def _prepare(self, weight: Tensor) -> Tensor:
        packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.to(self.dtype).contiguous(), _TYPICAL_ROWS)
        return packed

    def forward(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        after, variant = ("gelu", "none") if gelu else ("none", "")
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            _padded(inputs.to(self.dtype)), self.weight, self.bias, after, [], variant
        )
        return outputs[: len(inputs)]


class RoundedLinear(Linear):
    """bf16's numbers at fp32's speed, so that a job begun in half precision can end on any CPU."""

    def _prepare(self, weight: Tensor) -> Tensor:
        return weight.bfloat16().float()

    def forward(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        return super().forward(inputs.bfloat16(), gelu).bfloat16().float()


def _padded(rows: Tensor) -> Tensor:
    spare = hardware.spare_rows(len(rows))
    return F.pad(rows, (0, 0, 0, spare)) if spare else rows


def _gelu(values: Tensor) -> Tensor:
    activated: Tensor = torch.ops.aten.gelu_(values)
    return activated


def make_linear(weight: Tensor, bias: Tensor | None, precision: Precision) -> Linear:
    """The fastest layer at this precision on the weights' device. `weight` is outputs by inputs."""
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    if precision == "int8":
        raise PpplError("int8 needs an x86 CPU with AVX2. Use --precision half or fp32.")
    if weight.is_cuda:
        return Linear(weight, bias, torch.float16 if precision == "half" else torch.float32)
    if precision == "half":
        return PackedLinear(weight, bias, torch.bfloat16) if hardware.has_bf16() else RoundedLinear(weight, bias)
    return PackedLinear(weight, bias) if hardware.prefers_onednn() else Linear(weight, bias)
