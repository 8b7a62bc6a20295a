"""This process's counts, and their exchange with the other processes of `--workers N`."""

import asyncio
import os
from bisect import bisect_left
from collections import Counter, defaultdict
from pathlib import Path

import msgspec

from lunecut.core.records import Integers
from lunecut.serving.catalog import Catalog
from lunecut.serving.loaded import LoadedVersion

LATENCY_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0)
SHARE_SECONDS = 0.25
MAX_WATCHED = 50  # versions whose drift is reported, at up to 830 series each
FOLDER_VARIABLE = "LUNECUT_METRICS_EXCHANGE"


class RequestCounts(msgspec.Struct):
    route: str
    method: str
    status: int
    buckets: list[float]
    """Requests in each latency bucket, then past the last, then their total seconds."""


class VersionCounts(msgspec.Struct):
    model: str
    version: int
    steps: int
    labels: list[str]
    claimed: list[int]
    """These two have an entry for each step, and with `otherwise` then another."""
    missing: dict[str, int]
    unseen: dict[str, int]
    out_of_range: dict[str, int]
    reference: str | None
    """As JSON, if drift is reported."""
    binned: list[int]


class Snapshot(msgspec.Struct):
    requests: list[RequestCounts]
    versions: list[VersionCounts]
    log: list[tuple[str, tuple[str, ...], int]]
    refused: dict[str, int]


class Meter:
    """Plain integers, touched only on the event loop. A prometheus-client child costs more than the walk does."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.requests: dict[tuple[str, str, int], list[float]] = defaultdict(lambda: [0] * (len(LATENCY_BUCKETS) + 2))
        self.log = Counter[tuple[str, tuple[str, ...]]]()
        self.refused, self.unstored = Counter[str](), Counter[str]()
        """Each model's refused predictions, and those of them that the database does not have yet."""
        self.has_news = False
        folder = os.environ.get(FOLDER_VARIABLE)
        self.file = Path(folder, f"{os.getpid()}-{os.urandom(4).hex()}.json") if folder else None

    def record(self, route: str, method: str, status: int, seconds: float) -> None:
        buckets = self.requests[route, method, status]
        buckets[bisect_left(LATENCY_BUCKETS, seconds)] += 1
        buckets[-1] += seconds
        self.has_news = True

    def refuse(self, model: str) -> None:
        """Only a model that exists becomes a label."""
        if any(model == name for name, _ in (*self.catalog.routes, *self.catalog.loaded)):
            self.refused[model] += 1
            self.unstored[model] += 1

    def count(self, name: str, labels: tuple[str, ...], rows: int) -> None:
        """For the counters in `LOG_FAMILIES`."""
        self.log[name, labels] += rows
        self.has_news = True

    async def share(self) -> None:
        """A file outlives its process, so totals do not fall back when a worker is replaced."""
        while self.file:
            await asyncio.sleep(SHARE_SECONDS)
            if self.has_news:
                self.has_news = False
                draft = self.file.with_suffix(".draft")
                try:
                    draft.write_bytes(msgspec.json.encode(self._snapshot()))
                    draft.replace(self.file)
                except OSError:  # the temporary folder is full for now
                    self.has_news = True

    async def snapshots(self) -> list[Snapshot]:
        """One for each process, each holding at least every request that had ended when this was called."""
        if not self.file:
            return [self._snapshot()]
        await asyncio.sleep(1.5 * SHARE_SECONDS)
        return [msgspec.json.decode(path.read_bytes(), type=Snapshot) for path in self.file.parent.glob("*.json")]

    def _snapshot(self) -> Snapshot:
        recent = sorted(self.catalog.loaded.copy().values(), key=lambda version: -version.last_used)
        return Snapshot(
            [RequestCounts(*key, buckets.copy()) for key, buckets in self.requests.items()],
            [_counts(version, place < MAX_WATCHED) for place, version in enumerate(recent[: self.catalog.capacity])],
            [(*key, rows) for key, rows in self.log.items()],
            {model: 0 for model, _ in self.catalog.routes} | self.refused,
        )


def _counts(version: LoadedVersion, is_recent: bool) -> VersionCounts:
    """Series start at 0, since Prometheus cannot see the rise of a new one. An unused feature's waits for a count."""
    traffic = version.traffic
    traffic.settle()

    def by_feature(counts: Integers, *kinds: str) -> dict[str, int]:
        features = zip(version.features, counts.tolist(), strict=True)
        return {
            one.name: count
            for one, count in features
            if (count or (is_recent and one.name not in version.cells.optional))
            # A date leaves its training range as the calendar moves, which is no fault.
            and (not kinds or (one.kind in kinds and not one.date_format))
        }

    return VersionCounts(
        version.model,
        version.version,
        len(version.walker.labels),
        version.labels.tolist(),
        traffic.claimed.tolist(),
        missing=by_feature(traffic.missing),
        unseen=by_feature(traffic.outside, "categorical", "text"),
        out_of_range=by_feature(traffic.outside, "numeric"),
        reference=traffic.reference_json if is_recent else None,
        binned=traffic.binned.tolist() if is_recent else [],
    )
