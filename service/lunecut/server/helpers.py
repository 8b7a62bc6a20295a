"""The API's side of its helper processes."""

from collections.abc import Callable
from functools import cache
from io import IOBase
from typing import TypeVar, TypeVarTuple

from threadpoolctl import threadpool_limits

from lunecut.store.actor import Actor, acting_as

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
SMALL_BYTES = 2**18  # of a body whose work may pass others'
MEMORY_FACTOR = 4  # reading a CSV takes 3.8 times its size


def carried_bytes(arguments: tuple[object, ...]) -> int:
    sizes = (
        each.seek(0, 2) if isinstance(each, IOBase) else len(each)
        for each in arguments
        if isinstance(each, IOBase | bytes)
    )
    return sum(sizes)


@cache
def use_one_blas_thread() -> None:
    """On a busy machine BLAS's threads wait on each other, and a request takes ten times as long."""
    threadpool_limits(1)


def run_task(actor: Actor, task: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """In the helper."""
    use_one_blas_thread()
    with acting_as(actor):
        return task(*arguments)
