"""Behind a proxy. Lunecut never writes its own scheme or host, so all it needs to know is a sub-path."""

from urllib.parse import urlsplit

from lunecut.core.settings import ROOT_PATH


def sub_path(forwarded_prefix: bytes, default: str) -> str:
    given = forwarded_prefix.decode("latin-1").rstrip("/")
    return given if ROOT_PATH.fullmatch(given) else default


def own_path(path: str, prefix: str) -> str:
    """Some proxies take the prefix off, and some leave it on."""
    is_prefixed = f"{path}/".startswith(f"{prefix}/") and not path.startswith("/api/v1/")
    return path.removeprefix(prefix) if is_prefixed else path


def public_location(location: bytes, prefix: str) -> bytes:
    """A path alone, which the client completes with the scheme and host that it used itself."""
    return prefix.encode() + urlsplit(location)._replace(scheme=b"", netloc=b"").geturl()
