"""Keeps glibc's allocator from wasting time or memory on activations of ever-changing sizes."""

import ctypes
import sys
import time

import torch

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
_TRIM_SECONDS = 10.0
_trimmed_at = time.monotonic()


def keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block ever freed (32 MB at most) and unmaps the rest.

    Freeing one such block stops each layer's activations from being unmapped and faulted in again.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def release_holes() -> None:
    """Small lasting allocations pin freed blocks, so without this a long job grows by hundreds of MB."""
    global _trimmed_at
    if _TRIM and time.monotonic() - _trimmed_at > _TRIM_SECONDS:
        _TRIM(0)
        _trimmed_at = time.monotonic()
