"""Keeps glibc's allocator from wasting time or memory on activations of ever-changing sizes."""

import ctypes
import sys

import torch


def keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block ever freed (32 MB at most) and unmaps the rest.

    Freeing one such block stops each layer's activations from being unmapped and faulted in again.
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def release_holes() -> None:
    """Small lasting allocations pin freed blocks, so without this a long job grows by hundreds of MB."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
