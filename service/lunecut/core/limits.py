"""The memory and the cores that this process may use, in a container too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil  # type: ignore[import-untyped, unused-ignore]

# Where versions 1 and 2 of control groups keep the limit, the usage, and its file cache, which gives way when asked.
MEMORY_FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_inactive_file", "total_active_file")),
    2: ("memory.max", "memory.current", ("inactive_file", "active_file")),
}
# Where they keep the CPU time that may be used in each period, and the period.
CPU_FILES = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")  # Arrow follows the first too


class MemoryLimit(NamedTuple):
    free: int
    total: int


def available_bytes(root: Path = Path("/")) -> int:
    """What this process can still take: the machine's free memory, or less where a control group limits it."""
    available, limit = int(psutil.virtual_memory().available), memory_limit(root)
    return min(available, limit.free) if limit else available


def memory_limit(root: Path = Path("/")) -> MemoryLimit | None:
    """Of the control group that has the least memory left."""
    limits = []
    for version, folder in _control_groups("memory", root):
        limit, usage, caches = MEMORY_FILES[version]
        with suppress(OSError, ValueError):  # a group that is out of sight, or whose limit is "max"
            total = int((folder / limit).read_text())
            counters = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            used = int((folder / usage).read_text()) - sum(int(counters.get(name, 0)) for name in caches)
            limits.append(MemoryLimit(max(total - used, 0), total))
    return min(limits, default=None)


def available_cores() -> int:
    """The cores that this process may run on, or fewer where a quota would throttle that many threads."""
    cores = _allowed_cores()
    return min(cores, cpu_quota() or cores)


@cache
def cpu_quota(root: Path = Path("/")) -> int | None:
    """In cores, rounded up."""
    quotas = []
    for version, folder in _control_groups("cpu", root):
        with suppress(OSError, ValueError):
            time, period = (int(word) for name in CPU_FILES[version] for word in (folder / name).read_text().split())
            if time > 0:
                quotas.append(math.ceil(time / period))
    return min(quotas, default=None)


def fit_threads_to_quota() -> None:
    """For the libraries that this process and its children have yet to load, which count the machine's cores."""
    if (cores := available_cores()) < _allowed_cores():
        for name in THREAD_VARIABLES:
            os.environ.setdefault(name, str(cores))


def let_idle_threads_sleep() -> None:
    """Left alone, each OpenBLAS thread spins for a tenth of a second when it is loaded, and again after each task."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # as a power of two, in cycles: under a millisecond


def _allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _control_groups(controller: str, root: Path) -> Iterator[tuple[int, Path]]:
    """The version and the folder of this process's group, and of each group around it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            version, mount = (1, controller) if controllers else (2, "")
            group = Path(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield version, root / "sys/fs/cgroup" / mount / ancestor
