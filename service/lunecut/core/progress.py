"""How long work tells how far it has come."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

Progress: TypeAlias = Callable[[float], None]
"""Is told a share from 0 to 1."""


def between(progress: Progress, start: float, end: float) -> Progress:
    """For one stage, which counts from 0 to 1 itself."""
    return lambda share: progress(start + (end - start) * float(share))


def in_parts(progress: Progress, count: int) -> list[Progress]:
    """For equal parts, which may run side by side."""
    shares = [0.0] * count

    def tell(place: int, share: float) -> None:
        shares[place] = max(shares[place], float(share))
        progress(sum(shares) / count)

    return [partial(tell, place) for place in range(count)]
