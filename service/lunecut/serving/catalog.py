"""Which versions this process holds, and which of them each alias means."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count, islice
from typing import Any, NamedTuple, TypeVar

from sqlalchemy.orm import Session

from lunecut.core.logs import log, repeat
from lunecut.errors import LunecutError
from lunecut.serving.loaded import LoadedVersion, load_stored
from lunecut.serving.outages import Outages
from lunecut.store import aliases, versions
from lunecut.store.aliases import Route
from lunecut.store.database import Database
from lunecut.store.log import all_logs
from lunecut.store.revision import current_revision

Result = TypeVar("Result")
POLL_SECONDS = 0.2
REFRESH_SECONDS = 3


class Lineup(NamedTuple):
    """The versions that take part in a request to an alias or a number."""

    version: LoadedVersion
    canary: LoadedVersion | None
    share: float
    shadow: LoadedVersion | None
    is_logged: bool


class Catalog:
    """The event loop only reads `routes`, `logs` and `loaded`. One thread changes them, so they need no lock."""

    def __init__(self, database: Database, capacity: int) -> None:
        self.database, self.capacity = database, capacity
        self.routes: dict[tuple[str, str], Route] = {}
        self.loaded: dict[tuple[str, int], LoadedVersion] = {}
        self.logs: dict[str, bool] = {}
        self.lineups: dict[tuple[str, str | int], Lineup] = {}
        """Made from those three by the event loop. The thread puts an empty one here after each change."""
        self.revision: int | None = None
        self.outages = Outages()
        self.uses = count(1)
        self.loader = ThreadPoolExecutor(1, "catalog")

    async def find(self, model: str, selector: str | int) -> LoadedVersion:
        """By alias or number. The database is asked only about what is not in memory."""
        if isinstance(selector, str):
            selector = (await self.route(model, selector)).version
        loaded = self.loaded.get((model, selector)) or await self._in_loader(self._load, model, selector)
        loaded.last_used = next(self.uses)
        return loaded

    def omissions(self) -> set[tuple[str, int, int]]:
        """Each loaded version with the place of each feature that this process's callers have left out."""
        return {(*key, loaded.places[name]) for key, loaded in self.loaded.copy().items() for name in loaded.omitted}

    def known_lineup(self, model: str, selector: str | int) -> Lineup | None:
        if lineup := self.lineups.get((model, selector)):
            lineup.version.last_used = use = next(self.uses)
            for other in (lineup.canary, lineup.shadow):
                if other:
                    other.last_used = use
        return lineup

    async def lineup(self, model: str, selector: str | int) -> Lineup:
        if lineup := self.known_lineup(model, selector):
            return lineup
        lineups, canary, share, shadow = self.lineups, None, 0.0, None
        route = await self.route(model, selector) if isinstance(selector, str) else None
        version = await self.find(model, route.version if route else selector)
        if route and route.canary_version and route.canary_share:
            canary, share = await self.find(model, route.canary_version), route.canary_share
        if route and route.shadow_version:
            with suppress(LunecutError):  # no shadow is worth a caller's answer
                shadow = await self.find(model, route.shadow_version)
        lineup = Lineup(version, canary, share, shadow, self.logs.get(model, False))
        if shadow or not (route and route.shadow_version):
            lineups[model, selector] = lineup
        return lineup

    async def route(self, model: str, alias: str) -> Route:
        return self.routes.get((model, alias)) or await self._in_loader(self._find_route, model, alias)

    async def refresh(self) -> None:
        await self._in_loader(self._refresh)

    async def follow(self) -> None:
        """Keep up with other processes' changes, and notice when the database goes and comes back."""

        async def look() -> None:
            if await self.outages.probe(lambda: probe.read(current_revision)) != self.revision:
                await asyncio.wait_for(self.refresh(), REFRESH_SECONDS)

        with closing(Database(self.database.url)) as probe:  # its own connection, which no request can take
            await repeat(look, POLL_SECONDS, "Following other replicas failed")

    async def _in_loader(self, work: Callable[..., Result], *arguments: Any) -> Result:
        loop = asyncio.get_running_loop()
        return await self.outages.guard(lambda: loop.run_in_executor(self.loader, self.database.read, work, *arguments))

    def _find_route(self, session: Session, model: str, alias: str) -> Route:
        self._refresh(session)
        if (model, alias) not in self.routes:
            aliases.get_alias(session, model, alias)  # raises, naming what is absent
        return self.routes[model, alias]

    def _refresh(self, session: Session) -> None:
        revision = current_revision(session)
        if revision == self.revision:
            return
        routes = aliases.all_routes(session)
        changed = [key for key, route in routes.items() if route != self.routes.get(key)]
        in_use = {key for key in changed if key in self.routes and (key[0], self.routes[key].version) in self.loaded}
        # Others are loaded ahead while there is room, so that they too outlast a database outage.
        ahead = islice((key for key in changed if key not in in_use), max(0, self.capacity - len(self.loaded)))
        for key in [*in_use, *ahead]:
            if not self._load_route(session, key[0], routes[key]) and key in self.routes:
                routes[key] = self.routes[key]
        self.routes, self.logs, self.revision = routes, all_logs(session), revision
        self.lineups = {}
        spare = self._spare()
        for gone in spare - versions.still_stored(session, spare):
            self._unload(gone)

    def _load_route(self, session: Session, model: str, route: Route) -> bool:
        try:
            for version in route.versions():
                self._load(session, model, version)
        except (LunecutError, ValueError) as error:
            log(
                "A version failed to load; the one before it keeps serving",
                level=logging.ERROR,
                error=error,
                model=model,
            )
            return False
        return True

    def _load(self, session: Session, model: str, version: int) -> LoadedVersion:
        if (loaded := self.loaded.get((model, version))) is None:
            loaded = LoadedVersion(load_stored(session, model, version), shares_a_loop=True)
            loaded.last_used = next(self.uses)
            self.loaded[model, version] = loaded
            if len(self.loaded) > self.capacity:
                for key in sorted(self._spare(), key=lambda key: self.loaded[key].last_used)[: -self.capacity]:
                    self._unload(key)
        return loaded

    def _unload(self, key: tuple[str, int]) -> None:
        del self.loaded[key]
        self.lineups = {}

    def _spare(self) -> set[tuple[str, int]]:
        """The loaded versions that no alias uses."""
        return self.loaded.keys() - {
            (model, number) for (model, _), route in self.routes.items() for number in route.versions()
        }
