"""The client behind real proxies, and before a real nginx with a company's own certificates."""

import gc
import os
import subprocess
from unittest.mock import patch

import pytest

from lunecut import Client
from lunecut.errors import InvalidInput, LunecutError, Unavailable
from tests.postgres import free_port
from tests.proxies import microsocks, nginx, tinyproxy

ELSEWHERE = "127.0.0.2"  # on loopback too, but not an address for which the client leaves proxies out
PROXIES = {"http": tinyproxy, "socks5": microsocks}


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """Each certificate is its own authority."""
    folder = tmp_path_factory.mktemp("pems")
    for name in ("server", "client"):
        command = f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} "
        command += f"-addext subjectAltName=IP:127.0.0.1,IP:{ELSEWHERE} -keyout {name}.key -out {name}.pem"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def ports(service, pems):
    """Of plain TLS, and of TLS that asks for a client's certificate."""
    plain, mutual = free_port(), free_port()
    common = "ssl_certificate server.pem; ssl_certificate_key server.key; "
    common += f"location / {{ proxy_pass {service.url}; }}"
    strict = f"listen 127.0.0.1:{mutual} ssl; ssl_verify_client on; ssl_client_certificate client.pem;"
    servers = f"listen 127.0.0.1:{plain} ssl; listen {ELSEWHERE}:{plain} ssl; {common} }} server {{ {strict} {common}"
    with nginx(servers, **{path.name: path.read_text() for path in pems.iterdir()}):
        yield plain, mutual


def ask(url, **keywords):
    with Client(url, **keywords) as client:
        client.jobs("queued")


def refusal(url, **keywords):
    """Which must come at the first try."""
    with patch("time.sleep", side_effect=AssertionError("tried again")), pytest.raises(LunecutError) as raised:
        ask(url, **keywords)
    assert not isinstance(raised.value, Unavailable)
    return str(raised.value)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "LUNECUT_CA_FILE"])
def test_an_own_authority_is_trusted_once_it_is_named(ports, pems, monkeypatch, variable):
    url = f"https://127.0.0.1:{ports[0]}"
    assert "not trusted" in refusal(url)
    ask(url, ca_file=pems / "server.pem")
    monkeypatch.setenv(variable, str(pems / "server.pem"))
    ask(url)
    monkeypatch.setenv(variable, str(pems / "absent.pem"))
    assert "cannot be read" in refusal(url)


def test_a_client_certificate(ports, pems, monkeypatch):
    url = f"https://127.0.0.1:{ports[1]}"
    monkeypatch.setenv("LUNECUT_CA_FILE", str(pems / "server.pem"))
    assert "certificate" in refusal(url)
    assert "client.pem cannot be read with its key" in refusal(url, client_cert=pems / "client.pem")
    ask(url, client_cert=pems / "client.pem", client_key=pems / "client.key")


def test_https_to_a_plain_port_is_named(service):
    assert "speaks https" in refusal(f"https://127.0.0.1:{service.port}")


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # httpcore leaves a refused SOCKS connection to the collector
@pytest.mark.parametrize("scheme", PROXIES)
def test_a_proxy_is_used_and_a_wrong_password_is_sent_once(ports, pems, monkeypatch, scheme):
    url = f"https://{ELSEWHERE}:{ports[0]}"
    monkeypatch.setenv("LUNECUT_CA_FILE", str(pems / "server.pem"))
    with PROXIES[scheme]("ann", "right") as port:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://ann:right@127.0.0.1:{port}")
        ask(url)
        with pytest.raises(Unavailable):
            ask(f"https://{ELSEWHERE}:{free_port()}", retry_seconds=0)
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://ann:mistaken@127.0.0.1:{port}")
        assert "proxy refused" in (cause := refusal(url)) and "mistaken" not in cause
        ask(f"https://127.0.0.1:{ports[0]}")
    gc.collect()


def test_a_proxy_of_an_unknown_kind_is_named(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")
    with pytest.raises(InvalidInput, match="ALL_PROXY"):
        Client(f"http://{ELSEWHERE}:1")
