"""The way to the service, through a company's proxies and certificates."""

import os
import ssl
from pathlib import Path
from typing import NamedTuple, TypeAlias

import httpx2

from lunecut.errors import InvalidInput, LunecutError

LOCAL_URL = "http://127.0.0.1:8000"
LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")
CUT_OFF = (ssl.SSLEOFError, ssl.SSLSyscallError, ssl.SSLZeroReturnError)
# How httpcore begins its report that an HTTP or SOCKS proxy was willing, but found no service.
NOTHING_BEHIND = ("5", "Proxy Server could not connect")
PemFile: TypeAlias = str | os.PathLike[str] | None


class Certificates(NamedTuple):
    ca_file: PemFile
    client_cert: PemFile
    client_key: PemFile

    def context(self) -> ssl.SSLContext:
        paths = (path or os.environ.get(f"LUNECUT_{name.upper()}") for name, path in self._asdict().items())
        ca_file, client_cert, client_key = (Path(path).expanduser() if path else None for path in paths)
        try:
            context = ssl.create_default_context(cafile=ca_file) if ca_file else httpx2.create_ssl_context()
        except OSError as error:
            raise InvalidInput(f"The authorities in {ca_file or 'SSL_CERT_FILE'} cannot be read ({error}).") from None
        if client_cert:
            try:
                context.load_cert_chain(client_cert, client_key)
            except OSError as error:
                raise InvalidInput(
                    f"The client certificate {client_cert} cannot be read with its key ({error}). Give both as PEM."
                ) from None
        return context


def address_of(url: str | None) -> httpx2.URL:
    """Without a user, a password or the API's own path."""
    try:
        address = httpx2.URL((url or os.environ.get("LUNECUT_URL") or LOCAL_URL).rstrip("/").removesuffix("/api/v1"))
    except httpx2.InvalidURL:
        address = httpx2.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidInput(f"Give the service's address as a URL, such as {LOCAL_URL}.")
    return address.copy_with(username=None, password=None)


def connect(address: httpx2.URL, timeout: float, certificates: Certificates) -> httpx2.Client:
    context = certificates.context() if address.scheme == "https" else True
    try:
        return httpx2.Client(
            base_url=f"{address}/api/v1",
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
            verify=context,
            trust_env=address.host not in LOCAL_HOSTS,  # a proxy could not reach this machine's own service
        )
    except (ValueError, httpx2.InvalidURL):
        raise InvalidInput(
            "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY cannot be used. A proxy is an http, https or socks5 URL."
        ) from None


def lasting_refusal(fault: httpx2.TransportError, url: str) -> LunecutError | None:
    """If another try would meet the same. A wrong password that is sent again and again may lock its account."""
    if isinstance(fault, httpx2.ProxyError) and not str(fault).startswith(NOTHING_BEHIND):
        return LunecutError(f"The proxy refused the way to {url} ({fault}). Check its user and password, or NO_PROXY.")
    cause: BaseException | None = fault
    while cause and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return LunecutError(
            f"The certificate of {url} is not trusted ({cause.verify_message.rstrip('.')}). If your company signed "
            "it, name that authority's file in ca_file or LUNECUT_CA_FILE."
        )
    if cause and not isinstance(cause, CUT_OFF):
        return LunecutError(
            f"TLS with {url} failed ({cause}). Check that it speaks https, and whether it asks for a client_cert."
        )
    return None
