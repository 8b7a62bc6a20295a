"""How the kernels are compiled, and run on several threads."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from lunecut.numeric.limits import available_cores

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Result = TypeVar("Result")

# Callers allocate every array, so the kernels need no reference counts, which would slow their inner loops.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    # numba's cache, which goes by name, would miss a change to a helper in another file.
    function.__qualname__ += f"_{_SOURCES:x}"
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def thread_count() -> int:
    """numba's thread count, read without starting its pool, which does not survive a fork."""
    try:
        numba.threading_layer()
        threads = int(numba.get_num_threads())
    except ValueError:  # not started, so nobody has called `set_num_threads`
        threads = int(numba.config.NUMBA_NUM_THREADS)
    is_default = threads == numba.config.NUMBA_DEFAULT_NUM_THREADS and "NUMBA_NUM_THREADS" not in os.environ
    return min(threads, available_cores()) if is_default else threads  # numba knows nothing of a CPU quota


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """`map` on all threads. Tasks that have not begun are dropped if the caller stops early."""
    threads = min(thread_count(), len(tasks))
    if threads <= 1:
        yield from map(work, tasks)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, tasks)


def batches(items: Indices, smallest: int) -> list[Indices]:
    """Consecutive runs of `items`: enough to share out evenly, and none so small that calling costs more."""
    size = max(smallest, len(items) // 256)
    return [items[start : start + size] for start in range(0, len(items), size)]
