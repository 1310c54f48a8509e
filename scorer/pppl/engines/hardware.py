"""What this machine multiplies fastest, and how its memory is kept. Every such choice is made here."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from pppl.engines.by_precision import Precisions
from pppl.errors import Option, PpplError, first_line
from pppl.options import DeviceOptions, Precision

CPU = torch.device("cpu")
_changing_settings = threading.Lock()
_exact_runs = 0
_suspended_settings: dict[Any, str] = {}
_lost_threads = False


def _after_fork() -> None:
    """A forked process has none of OpenMP's threads, and would wait for them for ever. It computes on one instead."""
    global _lost_threads
    _lost_threads = _lost_threads or torch.get_num_threads() > 1
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def open_device(options: DeviceOptions) -> torch.device:
    """Also sets torch's number of threads, if one is asked for or the CPU quota is lower."""
    threads = options.threads or min(torch.get_num_threads(), cpu_quota())
    if threads != torch.get_num_threads() and not _lost_threads:
        torch.set_num_threads(int(threads))
    name = ("cuda" if torch.cuda.is_available() else "cpu") if options.device == "auto" else options.device
    try:
        probe = torch.ones(1, device=name)
        probe.item()
    except Exception as error:  # Each of torch's backends raises a kind of its own.
        raise PpplError(
            f"torch cannot run on the device {name!r} ({first_line(error)}). Use ", Option("device", "cpu"), "."
        ) from None
    return probe.device


def cpu_quota(root: Path = Path("/")) -> float:
    """The whole CPUs' worth of time that Linux's control groups allow this process, or infinity."""
    mount, shares = root / "sys/fs/cgroup", []
    groups = [Path()]
    with suppress(OSError):
        groups += [Path(line.split(":/", 1)[1]) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    for group in {ancestor for own in groups for ancestor in (own, *own.parents)}:
        version_1 = [mount / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
        for files in [mount / group / "cpu.max"], version_1:
            with suppress(OSError, ValueError):  # A group with no limit has no file, or says "max" or -1.
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                shares += [math.ceil(quota / period)] if quota > 0 else []
    return min(shares, default=math.inf)


def room_for_processes(share_weights: bool) -> int:
    """One for each of torch's threads, which keep to the cores and the quota, as far as the free memory goes."""
    import psutil

    free, own = psutil.virtual_memory().available, psutil.Process().memory_info().rss
    for limit in "memory.max", "memory/memory.limit_in_bytes":  # A container's, in either version of control groups.
        with suppress(OSError, ValueError):
            free = min(free, int(Path("/sys/fs/cgroup", limit).read_text()) - own)
    # A forked worker may yet load a second model, as `auto` does.
    return max(1, min(torch.get_num_threads(), int(free // (own / 2 if share_weights else own))))


def visible_gpus() -> list[str]:
    """By the names that CUDA_VISIBLE_DEVICES takes."""
    names = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return [names[index] if any(names) else str(index) for index in range(torch.cuda.device_count())]


@contextmanager
def exact_arithmetic(device: torch.device) -> Iterator[None]:
    """Suspends a host program's autocast and TF32 settings, which would change fp32 scores."""
    global _exact_runs
    backends: Any = torch.backends
    if device.type == "cpu":
        settings = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    else:
        settings = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    # These settings belong to the process, and cuDNN's are TF32 by default. The last run to end puts them back.
    with _changing_settings:
        _exact_runs += 1
        for setting in settings:
            if setting.fp32_precision in ("tf32", "bf16"):
                _suspended_settings[setting], setting.fp32_precision = setting.fp32_precision, "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        with _changing_settings:
            _exact_runs -= 1
            while _suspended_settings and not _exact_runs:
                setting, value = _suspended_settings.popitem()
                setting.fp32_precision = value


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA's caching allocator raises a kind of its own. The CPU, MPS, the CUDA driver and cuBLAS just say so.
    wordings = "out of memory", "allocate memory", "not enough memory", "bad_alloc", "alloc_failed"
    quoted = any(words in str(error).lower() for words in wordings)
    return quoted or isinstance(error, torch.OutOfMemoryError | MemoryError)


@contextmanager
def explaining_out_of_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        message = f"The device {device} is out of memory. Try a smaller model, a lower "
        raise PpplError(message, Option("window"), " or ", Option("precision", "half"), ".") from None


def _cpu_has(feature: str) -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get(feature))
    # torch 2.9 and 2.10 have only private calls, which later releases are free to drop.
    return bool(getattr(torch.cpu, f"_is_{feature.replace('avx512_vnni', 'vnni')}_supported")())


def _has(feature: str) -> bool:
    """Whether oneDNN is on and may use this feature of the CPU. `ATEN_CPU_CAPABILITY=avx2` rules out AVX-512."""
    onednn = torch.backends.mkldnn
    allowed = not feature.startswith("avx512") or torch.backends.cpu.get_cpu_capability() == "AVX512"
    return bool(onednn.is_available() and onednn.enabled and allowed and _cpu_has(feature))


def has_onednn(device: torch.device) -> bool:
    """On x86, oneDNN on packed weights is up to twice as fast as torch's default multiply, and can do int8."""
    return device.type == "cpu" and _has("avx2")


def has_bf16(device: torch.device = CPU) -> bool:
    """Elsewhere bf16 is emulated, many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and _has("avx512_bf16")


def int8_weight_bits() -> int:
    """Without VNNI, two neighbouring products are summed in 16 bits, which two 8-bit weights would saturate."""
    return 8 if _has("avx512_vnni") else 7


def precisions(device: torch.device, preferred: Sequence[Precision]) -> Precisions:
    """Those that run on this device. The fastest is the first of `preferred` that is faster here than fp32."""
    # A format's name goes into signatures, so machines whose numbers differ must give it different names.
    formats: dict[Precision, str] = {"fp32": "fp32", "half": "half"}
    if device.type != "cpu" and not has_bf16(device):
        formats["half"] = "half-fp16"
    if has_onednn(device):
        formats["int8"] = f"int8-{int8_weight_bits()}bit"
    faster = {"half": device.type != "cpu" or has_bf16(), "int8": "int8" in formats}
    return Precisions(formats, next((precision for precision in preferred if faster.get(precision)), "fp32"))


def batch_rows(device: torch.device) -> int:
    """On a CPU, enough to amortise reading the weights while activations stay in cache."""
    return 1024 if device.type == "cpu" else 32_768


def spare_rows(rows: int) -> int:
    """Rows to add so that few sizes recur: each new one compiles a kernel and fragments the heap."""
    return -rows % (16 if rows > 64 else 4 if rows > 4 else 1)


def keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block ever freed (32 MB at most) and unmaps the rest.

    Freeing one such block stops each layer's activations from being unmapped and faulted in again.
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def release_holes() -> None:
    """Small lasting allocations pin freed blocks, so without this a long job grows by hundreds of MB."""
    if sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
