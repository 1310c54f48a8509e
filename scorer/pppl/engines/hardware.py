"""What this machine multiplies fastest. Every such choice is made here."""

import torch

from pppl.errors import PpplError
from pppl.options import DeviceOptions, Precision


def open_device(options: DeviceOptions) -> torch.device:
    if options.threads:
        torch.set_num_threads(options.threads)
    if options.device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if options.device == "cuda":
        raise PpplError("No CUDA device is available to this build of torch. Use --device cpu.")
    return torch.device("cpu")


def _has(feature: str) -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get(feature))


def prefers_onednn() -> bool:
    """With AVX-512, oneDNN on packed weights is up to twice as fast as torch's default. Not with AVX2."""
    return _has("avx512_f") and torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_bf16() -> bool:
    """Elsewhere bf16 is emulated, many times slower than fp32."""
    return prefers_onednn() and _has("avx512_bf16")


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and _has("avx2")


def largest_int8_weight() -> int:
    """Without VNNI, two products are summed in 16 bits, which 8-bit weights would saturate."""
    return 127 if prefers_onednn() and _has("avx512_vnni") else 63


def fast_precision(device: torch.device, int8: bool) -> Precision:
    """`int8` says whether the engine can use it."""
    if device.type == "cuda" or has_bf16():
        return "half"
    return "int8" if int8 and has_int8(device) else "fp32"


def batch_rows(device: torch.device) -> int:
    """On a CPU, enough to amortise reading the weights while activations stay in cache."""
    return 32_768 if device.type == "cuda" else 1024


def spare_rows(rows: int) -> int:
    """Rows to add so that few sizes recur: each new one compiles a kernel and fragments the heap."""
    return -rows % (16 if rows > 64 else 4 if rows > 4 else 1)
