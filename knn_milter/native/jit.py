"""The decorator for every Numba function of the package, and the disk cache behind it.

Numba's own cache raises when no folder is writable or a file is damaged, misses changes in other files, and loads
the whole compiler before it reads anything. This one keeps a self-checking file for each signature and processor.
"""

import contextlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, overload

import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.runtime.nrt import rtsys
from numba.misc.appdirs import AppDirs

from knn_milter import cache


@overload
def kernel[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first use: serial, with NumPy's arithmetic errors, cached. Options go to `njit`.

    Ask for `nogil` only where threads share long work. In the milter, giving up the GIL costs more than a kernel.
    """

    def decorate(function: Any) -> Any:
        compiled = numba.njit(**{"error_model": "numpy", **options})(function)
        if isinstance(compiled, Dispatcher):  # NUMBA_DISABLE_JIT leaves a plain function
            vars(compiled)["_cache"] = _DiskCache(function, options)
        return compiled

    return decorate if function is None else decorate(function)


# For the parts of a kernel. They allocate nothing, so they can do without the atomic reference counts that Numba puts
# round each array, and Python never calls them.
helper = kernel(_nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _kernel_sources() -> Iterator[bytes]:
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = _read(path)
        if b"kernel" in source or b"numba" in source:
            yield source


# Taken at import, so that an upgrade under a running process cannot file old code under the new sources.
_SOURCES = cache.digest(f"{sys.version} {numba.__version__} {np.__version__}".encode(), *_kernel_sources())


def _constants(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """The globals that Numba freezes into a function and its callees. They may come from files without kernels."""
    seen.add(function)
    names = function.__code__.co_names
    values = [function.__globals__.get(name) for name in names]
    values += [vars(module).get(name) for module in values if isinstance(module, ModuleType) for name in names]
    for value in values + [cell.cell_contents for cell in function.__closure__ or ()]:
        if isinstance(value, Dispatcher) and value.py_func not in seen:
            yield value.py_func.__code__.co_code
            yield from _constants(value.py_func, seen)
        elif isinstance(value, np.ndarray):
            yield value.tobytes()
        elif isinstance(value, int | float | str | bytes | tuple | np.generic):
            yield repr(value).encode()


def _folders(source: Path) -> list[Path]:
    """Numba's cache folders in its order, as far as the first writable one. Those before it can still be read."""
    subfolder = caching.InTreeCacheLocator.get_suitable_cache_subpath(str(source))
    beside_source = source.parent / "__pycache__"
    candidates = [beside_source, Path(AppDirs("numba", appauthor=False).user_cache_dir, subfolder)]
    if chosen := getattr(numba.config, "CACHE_DIR", ""):
        candidates.insert(0, Path(chosen, subfolder))
    folders = [beside_source]  # an installation compiles into it, so it is always read
    for folder in candidates:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if folder != folders[-1]:
            folders.append(folder)
        if os.access(folder, os.W_OK | os.X_OK):
            break
    return folders


class _DiskCache(caching.NullCache):
    """A file holds one pickled compilation."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function = function
        self._source = Path(function.__code__.co_filename)
        self._stamp = cache.digest(_SOURCES, _read(self._source), repr(options).encode())

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        if not self._source.is_file():
            return []
        checks = getattr(numba.config, "BOUNDSCHECK", None)
        variant = cache.digest(repr((self._function.__qualname__, signature, codegen.magic_tuple(), checks)).encode())
        name = f"{self._source.stem}.{self._function.__name__}.{sys.implementation.cache_tag}.{variant.hex()[:16]}.nbc"
        return [folder / name for folder in _folders(self._source)]

    def _key(self) -> bytes:
        return cache.digest(self._stamp, *_constants(self._function, set()))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        key = self._key()
        for path in self._paths(sig, target_context.codegen()):
            payload = cache.read(path, key)
            if payload is None:
                continue
            # Machine code needs Numba's runtime but not its compiler, unless it hashes strings.
            rtsys.initialize(target_context)
            if b"_numba_hashsecret" in payload:
                target_context.refresh()
            with contextlib.suppress(ImportError, AttributeError):  # the pickle names something that has moved
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals or cres.lifted:  # these hold addresses that die with the process
            return
        # Each environment would import a part of the compiler when it is loaded, and only one with constants is used.
        *compiled, environments = cres._reduce()
        payload = serialize.dumps((*compiled, [each for each in environments if each.consts]))
        for path in self._paths(sig, cres.codegen)[-1:]:
            cache.write(path, self._key(), payload)
