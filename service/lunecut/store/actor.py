"""On whose behalf the database is being used. A request or a job sets it, and every transaction follows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class KeyScope(NamedTuple):
    """What a limited key may touch: whole names, or beginnings that end in `*`."""

    models: tuple[str, ...]
    datasets: tuple[str, ...]

    def has_model(self, name: str) -> bool:
        return any(name.startswith(each[:-1]) if each[-1] == "*" else name == each for each in self.models)


class AuditedRequest(NamedTuple):
    """A request, as the audit trail keeps it."""

    id: str
    method: str
    path: str
    request_id: str


class Actor(NamedTuple):
    name: str | None = None
    key_scope: KeyScope | None = None
    call: AuditedRequest | None = None


NOBODY = Actor()
_actor = ContextVar("actor", default=NOBODY)
current_actor = _actor.get


def current_author() -> str | None:
    return current_actor().name


@contextmanager
def acting_as(actor: Actor) -> Iterator[None]:
    token = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(token)
