"""Names for the kinds of array that kernels take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.int8]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
Floats = NDArray[np.float32]
Reals = NDArray[np.floating[Any]]

_CACHE_LINE = 64


def aligned_zeros(words: int) -> np.ndarray:
    """Of int32, from the start of a cache line."""
    spare = np.zeros(words + _CACHE_LINE // 4, np.int32)
    return spare[-spare.ctypes.data % _CACHE_LINE // 4 :][:words]
