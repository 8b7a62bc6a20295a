"""Who may call what. Decided from the request's head, before any of its body is read."""

import re
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlsplit

from lunecut.errors import Forbidden, InvalidInput, Unauthenticated
from lunecut.settings import Settings

OPEN = re.compile(r"(GET|HEAD) (/?|/docs|/openapi\.json|/healthz|/readyz|/v2/health/(live|ready)|/(console|docs)/.*)")
PREDICTING = re.compile(
    r"POST /api/v1/models/[^/]+/predict"
    r"|GET /api/v1/models(/[^/]+(/versions(/[^/]+)?|/aliases/[^/]+(/history)?)?)?"
    r"|(GET|POST) /v2(/.*)?"
)
ROLES = {
    "metrics": (re.compile("GET /metrics"), "This key may only read /metrics."),
    "predict": (PREDICTING, "This key may only predict and read models. Use one from LUNECUT_API_KEYS."),
    "api": (re.compile(".*", re.DOTALL), ""),
}


class Access:
    def __init__(self, settings: Settings) -> None:
        # Looked up by hash, so that the time taken says nothing of a key's first letters.
        self.roles: dict[bytes, list[str]] = {}
        for role in ROLES:
            for key in getattr(settings, f"{role}_keys"):
                self.roles.setdefault(sha256(key.get_secret_value().encode()).digest(), []).append(role)

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> bool:
        """Raises unless the call is allowed. Returns whether the caller may see what comes from training rows."""
        if not self.roles:
            if not _is_own_page(headers.get(b"host", b""), headers.get(b"origin")):
                raise Forbidden("With no keys set, Host and Origin must be this machine's. Set LUNECUT_API_KEYS.")
            return True
        call = f"{method} {path}"
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        roles = self.roles.get(sha256(key.strip()).digest(), []) if scheme.lower() == b"bearer" else []
        for role in roles:
            if ROLES[role][0].fullmatch(call):
                return "api" in roles
        if OPEN.fullmatch(call):
            return False
        if roles:
            raise Forbidden(ROLES[roles[-1]][1])
        raise Unauthenticated("Send a valid key, as the header `Authorization: Bearer KEY`.")


def require_keys_off_loopback(settings: Settings, host: str) -> None:
    if not settings.keys and not _is_loopback(host):
        raise InvalidInput(f"Listening on {host!r} would let anyone in. Set LUNECUT_API_KEYS, or use 127.0.0.1.")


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
