"""Refuse a graph that memory cannot hold."""

from pathlib import Path

import psutil  # type: ignore[import-untyped, unused-ignore]

from lunecut.errors import TooLarge

# What one edge takes while the result is put together, with room to spare.
_BYTES_PER_EDGE = 56
# Requests below this are not worth the look-up.
_SMALL_BYTES = 2**25

# Where versions 2 and 1 of control groups keep the limit, the usage, and the part of it that is idle file cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_bytes(root: Path = Path("/")) -> int:
    """What this process can still take: the machine's free memory, or less where a control group limits it."""
    available = int(psutil.virtual_memory().available)
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller in _CGROUP_FILES:
            group = Path(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                folder = root / "sys/fs/cgroup" / controller / ancestor
                available = min(available, _headroom(folder, *_CGROUP_FILES[controller]))
    return max(available, 0)


def _headroom(folder: Path, limit: str, usage: str, idle: str) -> int:
    try:
        counters = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        return int((folder / limit).read_text()) - int((folder / usage).read_text()) + int(counters[idle])
    except (OSError, ValueError, KeyError):  # a group that is out of sight, or whose limit is "max"
        return 2**63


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
