"""How the kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from lunecut.numeric.kernels import compiled

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

Function = TypeVar("Function", bound=Callable[..., Any])

# Callers allocate every array, so the kernels need no reference counts, which would slow their inner loops.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    # numba's cache, which goes by name, would miss a change to a helper in another file.
    function.__qualname__ += f"_{_SOURCES:x}"
    return compiled(function, **_OPTIONS)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def batches(items: Indices, smallest: int) -> list[Indices]:
    """Consecutive runs of `items`: enough to share out evenly, and none so small that calling costs more."""
    size = max(smallest, len(items) // 256)
    return [items[start : start + size] for start in range(0, len(items), size)]
