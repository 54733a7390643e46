"""Keeps the service from holding memory that it no longer needs. Some of it applies to glibc only."""

import contextlib
import ctypes
import gc
import mmap
import re
from pathlib import Path

_M_ARENA_MAX = -8
# Only where no page has been written to, so that the file can bring each one back.
_COMPILER_PAGES = re.compile(r"^(\w+)-(\w+) r-.p .*/libllvmlite\.so\n(?:[A-Z].*\n)*?Anonymous: +0 kB", re.M)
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


def unmap_compiler() -> None:
    """Loading kernels maps in much of LLVM, and running them needs none of it."""
    with contextlib.suppress(OSError):
        for found in _COMPILER_PAGES.finditer(Path("/proc/self/smaps").read_text(errors="replace")):
            start, end = (int(address, 16) for address in found.groups())
            _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
