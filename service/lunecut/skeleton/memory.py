"""Refuse a graph that memory cannot hold."""

from lunecut.errors import TooLarge
from lunecut.numeric.limits import available_bytes

# What one edge takes while the result is put together, with room to spare.
_BYTES_PER_EDGE = 56
# Requests below this are not worth the look-up.
_SMALL_BYTES = 2**25


class EdgeBudget:
    """How many edges fit in the memory that was free when it was first asked about a large number."""

    def __init__(self) -> None:
        self._available: int | None = None

    def fits(self, edges: float) -> bool:
        if edges * _BYTES_PER_EDGE <= _SMALL_BYTES:
            return True
        if self._available is None:
            self._available = available_bytes()
        return edges * _BYTES_PER_EDGE <= self._available

    def require(self, edges: float, remedy: str) -> None:
        if not self.fits(edges):
            needed, free = edges * _BYTES_PER_EDGE / 1e9, (self._available or 0) / 1e9
            raise TooLarge(f"The graph needs about {needed:,.1f} GB of memory and {free:,.1f} GB is free. {remedy}")
