"""How kernels are compiled and kept, and the single-precision ones for learning, in which no tie decides anything."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import OpenBLASController, ThreadpoolController

Singles: TypeAlias = NDArray[np.float32]
Function = TypeVar("Function", bound=Callable[..., Any])

ONE = np.float32(1)

_blas_limits: list[Any] = []  # the one in force, once for each caller
_blas_turn = Lock()


def compiled(function: Function, **options: bool | str) -> Function:
    """The code is kept beside the package or in the home folder, or else in the temporary one, or not at all."""
    compile_ = partial(numba.njit, nogil=True, **{"error_model": "numpy"} | options)
    with suppress(RuntimeError):  # how numba says that it can write to none of its folders
        return cast(Function, compile_(cache=True)(function))
    config: Any = numba.config
    usual = config.CACHE_DIR
    try:
        config.CACHE_DIR = _private_folder()
        return cast(Function, compile_(cache=True)(function))
    except (OSError, RuntimeError):
        return cast(Function, compile_()(function))
    finally:
        config.CACHE_DIR = usual


def _private_folder() -> str:
    """numba runs what it finds there, so nobody else may be able to write to it."""
    folder = Path(tempfile.gettempdir(), f"lunecut-kernels-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    return str(folder)


def kernel(function: Function) -> Function:
    """Compiled with sums in any order, which lets the loops vectorise.

    A call would reach one copy of its callee after compiling and another after loading, and the two round differently.
    """
    return compiled(function, fastmath=True, forceinline=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The matrices are small, and sums split between threads would round differently on each machine.

    The limit is the whole process's, so it is lifted only when the last caller is done.
    """
    with _control_of_blas():
        _blas_limits.append(_blas_limits[0] if _blas_limits else _thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _control_of_blas():
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@contextmanager
def _control_of_blas() -> Iterator[None]:
    """threadpoolctl lets only the thread that first set a limit change it, and ignores any other without a word."""
    with _blas_turn:
        OpenBLASController.clear_controlling_thread(force=True)
        yield
        OpenBLASController.clear_controlling_thread()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds, so it is done once
