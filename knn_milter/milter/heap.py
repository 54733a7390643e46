"""Keeps glibc's allocator from hoarding memory in the service. With another C library there is nothing to do."""

import ctypes
import gc

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


def share() -> None:
    """Call before starting threads. libmilter's come and go, and each would grow a heap of its own."""
    if hasattr(_libc, "mallopt"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def release() -> None:
    """Give back what a compiler or an old model has left in the middle of the heap."""
    gc.collect()
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(ctypes.c_size_t(0))
