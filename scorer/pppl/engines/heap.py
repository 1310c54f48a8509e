"""Keeps glibc's allocator from wasting time or memory on activations of ever-changing sizes."""

import ctypes
import sys

import torch

_M_TOP_PAD = -2  # From malloc.h.


def keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block ever freed (32 MB at most) and unmaps the rest.

    Freeing one such block stops each layer's activations from being unmapped and faulted in again.
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def keep_thread_heaps() -> None:
    """Other threads than the main one allocate from heaps of 64 MB, each of which is unmapped whenever it is empty.

    A padding of that size keeps them. It also fixes the limits that `keep_freed_memory` raises, so that comes first.
    """
    keep_freed_memory()
    _call_glibc("mallopt", _M_TOP_PAD, 64 << 20)


def release_holes() -> None:
    """Small lasting allocations pin freed blocks, so without this a long job grows by hundreds of MB."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
