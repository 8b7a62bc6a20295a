"""Who may call what. Decided from the request's head, before any of its body is read."""

import re
from contextlib import closing
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from lunecut.core.settings import Settings
from lunecut.errors import Forbidden, InvalidInput, Unauthenticated
from lunecut.store.actor import Actor, AuditedRequest, KeyScope
from lunecut.store.database import Database, database_url
from lunecut.store.keys import keys_by_digest
from lunecut.store.schema import new_id
from lunecut.wire.keys import Key, Role

OPEN = re.compile(r"(GET|HEAD) (/?|/docs|/openapi\.json|/healthz|/readyz|/v2/health/(live|ready)|/(console|docs)/.*)")
PREDICTING = (
    r"POST /api/v1/models/[^/]+/predict|GET /api/v1/whoami"
    r"|GET /api/v1/models(/[^/]+(/versions(/[^/]+)?|/aliases/[^/]+(/history)?)?)?"
    r"|(GET|POST) /v2(/.*)?"
)
WORK = r"/api/v1/(datasets|edits|jobs|models|example\.csv)(/.*)?"
READING = rf"{PREDICTING}|GET {WORK}|POST /api/v1/models/[^/]+/versions/[^/]+/evaluate"
ROLES: dict[Role, tuple[re.Pattern[str], str]] = {
    "metrics": (re.compile("GET /metrics"), "This key may only read /metrics."),
    "predict": (re.compile(PREDICTING), "This key may only predict and read models."),
    "read": (re.compile(READING), "This key may only predict, and read datasets and models."),
    "review": (
        re.compile(rf"{READING}|(POST|PUT) /api/v1/edits/[^/]+/(decisions|review)"),
        "This key may only read and review.",
    ),
    "write": (re.compile(rf"{PREDICTING}|[A-Z]+ {WORK}"), "This needs a key with the role admin."),
    "admin": (re.compile(".*", re.DOTALL), ""),
}
VARIABLES: dict[str, Role] = {"metrics_keys": "metrics", "predict_keys": "predict", "api_keys": "admin"}
# A limited key is let through to its own models, and to what `store/scope.py` filters. Any other path is refused.
OF_A_MODEL = re.compile(r"(?:/api/v1|/v2)/models/([^/]+)")
FILTERED = re.compile(r"/api/v1/((datasets|edits|jobs)(/.*)?|models|whoami|example\.csv)|/v2")


class Caller(NamedTuple):
    name: str | None = None
    roles: tuple[Role, ...] = ()  # the widest last
    key_scope: KeyScope | None = None

    @property
    def sees_all(self) -> bool:
        """Whether the caller may see what comes from training rows."""
        return bool(self.roles) and self.roles[-1] not in ("metrics", "predict")

    def making(self, method: str, path: str, request_id: str) -> Actor:
        call = None if method in ("GET", "HEAD") else AuditedRequest(new_id(), method, quote(path[:500]), request_id)
        return Actor(self.name, self.key_scope, call)


STRANGER, LOCAL_USER = Caller(), Caller(roles=("admin",))


class Access:
    def __init__(self, settings: Settings) -> None:
        # Looked up by hash, so that the time taken says nothing of a key's first letters.
        self.from_environment: dict[bytes, Caller] = {}
        for variable, role in VARIABLES.items():
            for place, key in enumerate(getattr(settings, variable), 1):
                digest = sha256(key.get_secret_value().encode()).digest()
                roles = (*self.from_environment.get(digest, STRANGER).roles, role)
                self.from_environment[digest] = Caller(f"LUNECUT_{variable.upper()}:{place}", roles)
        self.callers = self.from_environment

    def admit(self, stored: dict[bytes, Key]) -> None:
        """A revoked key is nobody, but still keeps the service closed."""
        self.callers = {digest: _caller(key) for digest, key in stored.items()} | self.from_environment

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> Caller:
        """Raises unless the call is allowed."""
        if not self.callers:
            if not _is_own_page(headers.get(b"host", b""), headers.get(b"origin")):
                raise Forbidden("With no keys set, Host and Origin must be this machine's. Set LUNECUT_API_KEYS.")
            return LOCAL_USER
        call = f"{method} {path}"
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        digest = sha256(key.strip()).digest() if scheme.lower() == b"bearer" else b""
        caller = self.callers.get(digest, STRANGER)
        for role in caller.roles:
            if ROLES[role][0].fullmatch(call):
                if caller.key_scope and not OPEN.fullmatch(call):
                    _require_within(caller.key_scope, path)
                return caller
        if OPEN.fullmatch(call):
            return STRANGER
        if caller.roles:
            raise Forbidden(ROLES[caller.roles[-1]][1])
        if digest in self.callers:
            raise Unauthenticated("This key has been revoked. Ask for a new one.").coded("key_revoked")
        raise Unauthenticated("Send a valid key, as the header `Authorization: Bearer KEY`.")


def require_keys_off_loopback(settings: Settings, host: str) -> None:
    if settings.keys or _is_loopback(host):
        return
    with closing(Database(database_url(settings))) as database:
        if not database.read(keys_by_digest):
            raise InvalidInput(f"Listening on {host!r} would let anyone in. Set LUNECUT_API_KEYS, or use 127.0.0.1.")


def _caller(key: Key) -> Caller:
    key_scope = KeyScope(tuple(key.models or ()), tuple(key.datasets or ())) if key.is_limited else None
    return STRANGER if key.revoked_at else Caller(key.name, (key.role,), key_scope)


def _require_within(key_scope: KeyScope, path: str) -> None:
    if model := OF_A_MODEL.match(path):
        if not key_scope.has_model(model[1]):
            own = ", ".join(key_scope.models) or "none"
            raise Forbidden(f"This key may not touch the model {model[1][:100]!r}. Its models are: {own}.")
    elif not FILTERED.fullmatch(path):
        raise Forbidden("This needs a key that is not limited to some models and datasets.")


@lru_cache(maxsize=64)
def _is_own_page(host: bytes, origin: bytes | None) -> bool:
    """Host stops a site whose name is pointed at this machine. Origin stops any other site's requests."""
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
    except ValueError:
        return False
    return _is_loopback(name) and origin in (None, b"http://" + host, b"https://" + host)


def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
