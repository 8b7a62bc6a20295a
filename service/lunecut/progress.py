"""How long work tells how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float], None]
"""Is told a share from 0 to 1."""


def between(progress: Progress, start: float, end: float) -> Progress:
    """For one stage, which counts from 0 to 1 itself."""
    return lambda share: progress(start + (end - start) * float(share))
