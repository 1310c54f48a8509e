"""One linear layer, on each of the multiplies that `hardware` chooses between."""

import os

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pppl.engines import hardware
from pppl.options import Precision

TYPICAL_ROWS = 1024  # oneDNN lays weights out for a batch size, but takes any.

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
        return gelu_in_place(outputs) if gelu else outputs


class PackedLinear(Linear):
    """oneDNN on weights laid out once, with GELU applied before results leave the registers."""

    def _prepare(self, weight: Tensor) -> Tensor:
        packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.to(self.dtype).contiguous(), TYPICAL_ROWS)
        return packed

    def forward(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        after, variant = ("gelu", "none") if gelu else ("none", "")
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            padded_rows(inputs.to(self.dtype)), self.weight, self.bias, after, [], variant
        )
        return outputs[: len(inputs)]


class RoundedLinear(Linear):
    """bf16's numbers at fp32's speed, so that a job begun in half precision can end on any CPU."""

    def _prepare(self, weight: Tensor) -> Tensor:
        return weight.bfloat16().float()

    def forward(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        return super().forward(inputs.bfloat16(), gelu).bfloat16().float()


class Int8Linear(Linear):
    """oneDNN's int8 multiply. Every row has its own scale, so texts cannot affect each other.

    Its first call runs in fp32 and calibrates it, so that call must be on fixed text.
    """

    _packed: Tensor | None = None

    def _calibrate(self, inputs: Tensor) -> None:
        self._shrink = smoothing(inputs, self.weight)
        weight = self.weight / self._shrink
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / hardware.largest_int8_weight()
        whole = (weight / self._scales[:, None]).round()
        rounded = whole * self._scales[:, None]
        # Rounding the weights shifts each output's mean, which the bias can take back.
        self.bias += (weight - rounded) @ (inputs.mean(0) * self._shrink)
        self._sums = rounded.sum(1)
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), [TYPICAL_ROWS, weight.shape[1]])
        del self.weight

    def forward(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        if self._packed is None:
            outputs = F.linear(inputs, self.weight, self.bias)
            self._calibrate(inputs)
        else:
            outputs = self._multiply(padded_rows(inputs))[: len(inputs)]
        return gelu_in_place(outputs) if gelu else outputs

    def _multiply(self, inputs: Tensor) -> Tensor:
        rows = inputs * self._shrink
        low = rows.amin(1, keepdim=True)
        step = (rows.amax(1, keepdim=True) - low).clamp_(min=1e-12) / 255
        # Converting truncates, so add a half. Converting to uint8 is several times faster by way of int16.
        whole = rows.sub_(low - step / 2).div_(step).to(torch.int16).to(torch.uint8)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, self._packed, self._scales, self._zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, outputs, step, out=outputs).addcmul_(low, self._sums)


def smoothing(inputs: Tensor, weight: Tensor) -> Tensor:
    """A factor for each input channel. A few are always far larger than the rest, and would use up the 8 bits.

    Half of that excess moves into the weights (Xiao et al. 2023, SmoothQuant).
    """
    spread = inputs.abs().amax(0)
    spread = spread.clamp(min=spread.median().clamp(min=1e-3))
    return weight.abs().amax(0).clamp(min=1e-5) ** 0.5 / spread**0.5


def padded_rows(rows: Tensor) -> Tensor:
    spare = hardware.spare_rows(len(rows))
    return F.pad(rows, (0, 0, 0, spare)) if spare else rows


def gelu_in_place(values: Tensor) -> Tensor:
    activated: Tensor = torch.ops.aten.gelu_(values)
    return activated


def make_linear(weight: Tensor, bias: Tensor | None, precision: Precision) -> Linear:
    """The fastest layer at this precision on the weights' device. `weight` is outputs by inputs."""
    bias = weight.new_zeros(len(weight)) if bias is None else bias
    if precision == "int8":
        return Int8Linear(weight, bias)
    if weight.is_cuda:
        return Linear(weight, bias, torch.float16 if precision == "half" else torch.float32)
    if precision == "half":
        return PackedLinear(weight, bias, torch.bfloat16) if hardware.has_bf16() else RoundedLinear(weight, bias)
    return PackedLinear(weight, bias) if hardware.prefers_onednn() else Linear(weight, bias)
