"""Single-precision kernels for learning, in which no tie decides anything."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Singles: TypeAlias = NDArray[np.float32]
Function = TypeVar("Function", bound=Callable[..., Any])

ONE = np.float32(1)


def kernel(function: Function) -> Function:
    """Compiled with sums in any order, which lets the loops vectorise."""
    return cast(Function, njit(cache=True, fastmath=True, error_model="numpy", nogil=True)(function))


@kernel
def exponential(x: np.float32, limit: np.float32) -> np.float32:
    """exp(x) for x held within ±limit, as a short series squared seven times. Unlike a call to exp, it vectorises."""
    x = min(max(x, -limit), limit) * np.float32(1 / 128)
    power = ONE + x * (ONE + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(7):
        power *= power
    return power


def one_blas_thread() -> AbstractContextManager[Any]:
    """The matrices are small, and sums split between threads would round differently on each machine."""
    return cast(AbstractContextManager[Any], _thread_pools().limit(limits=1, user_api="blas"))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds, so it is done once
