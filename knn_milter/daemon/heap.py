"""Keeps the service from holding memory that it no longer needs."""

import ctypes
import gc

_libc = ctypes.CDLL(None)


def release() -> None:
    """Give back what a compiler or an old model has left in the middle of the heap."""
    gc.collect()
    if hasattr(_libc, "malloc_trim"):  # only glibc has it
        _libc.malloc_trim(ctypes.c_size_t(0))
