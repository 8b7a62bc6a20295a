"""Work shared out over the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
from numpy.typing import NDArray

from lunecut.core.limits import available_cores

Task = TypeVar("Task")
Result = TypeVar("Result")
Other = TypeVar("Other")


def thread_count() -> int:
    """numba's thread count, read without starting its pool, which does not survive a fork."""
    try:
        numba.threading_layer()
        threads = int(numba.get_num_threads())
    except ValueError:  # not started, so nobody has called `set_num_threads`
        threads = int(numba.config.NUMBA_NUM_THREADS)
    is_default = threads == numba.config.NUMBA_DEFAULT_NUM_THREADS and "NUMBA_NUM_THREADS" not in os.environ
    return min(threads, available_cores()) if is_default else threads  # numba knows nothing of a CPU quota


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], most: int | None = None) -> Iterator[Result]:
    """`map` on all threads, or at `most` so many. Tasks that have not begun are dropped if the caller stops early."""
    threads = min(thread_count(), len(tasks), most or len(tasks))
    if threads <= 1:
        yield from map(work, tasks)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, tasks)


def both(first: Callable[[], Result], second: Callable[[], Other], most: int) -> tuple[Result, Other]:
    """Side by side, if there are two threads and `most` allows them."""
    if min(thread_count(), most) <= 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


def batches(items: NDArray[Any], smallest: int) -> list[NDArray[Any]]:
    """Consecutive runs of `items`: enough to share out evenly, and none so small that calling costs more."""
    size = max(smallest, len(items) // 64)
    return [items[start : start + size] for start in range(0, len(items), size)]
