"""No client holds a connection for ever, and none is cut off in the middle of honest work."""

import http.client
import json
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from lunecut.core.settings import Settings
from lunecut.data.example import EXAMPLE_ROW
from lunecut.server.connection import MAX_HEAD_BYTES
from tests.server.production.processes import temporary_files
from tests.service import Server, eventually, new_name

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
UPLOAD = b"POST /api/v1/datasets HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('connections')}/db"
    with Server(url, "--no-jobs", request_seconds=1, keep_alive_seconds=3) as server:
        yield server


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


def status_on(connection):
    """None if the connection ends without a reply."""
    with http.client.HTTPResponse(connection) as reply, suppress(ConnectionError):
        reply.begin()
        reply.read()
        return reply.status


def statuses(server, *pieces, pause=0):
    """Of all replies until the server closes the connection."""
    with connect(server) as connection:
        with suppress(ConnectionError):
            for piece in pieces:
                connection.sendall(piece)
                time.sleep(pause)
        return list(iter(lambda: status_on(connection), None))


def test_a_head_has_a_limit(impatient):
    def head(size):
        return (HEALTH + b"Connection: close\r\nX: ").ljust(size - 4, b"x") + b"\r\n\r\n"

    assert statuses(impatient, head(MAX_HEAD_BYTES)) == [200]
    assert statuses(impatient, head(MAX_HEAD_BYTES + 1)) == [431]
    trailers = UPLOAD + b"Transfer-Encoding: chunked\r\n\r\n0\r\n" + b"X: y\r\n" * 12_000
    assert statuses(impatient, trailers) == [431]


@pytest.mark.parametrize("line", [b"GET /healthz", b"POST /api/v1/models/m/predict"])
@pytest.mark.parametrize("hosts", [b"", b"Host: localhost\r\nhost: localhost\r\n"])
def test_a_request_needs_one_host(impatient, line, hosts):
    with connect(impatient) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"%b HTTP/1.1\r\n%b\r\n" % (line, hosts))
        reply = replies.read()
    assert reply.startswith(b"HTTP/1.1 400") and b"one Host header" in reply and b"\r\ndate: " in reply


@pytest.mark.parametrize("kind", ["file", "download", "predictions"])
def test_a_reader_that_stalls_loses_its_connection(impatient, example_export, kind):
    name, rows = new_name(), json.dumps({"rows": [EXAMPLE_ROW] * 1000}).encode()
    impatient.call("POST", f"/models/{name}/import", example_export)
    impatient.predict(name, [EXAMPLE_ROW])
    rest = b" HTTP/1.1\r\nHost: localhost\r\n"
    predict = b"POST /api/v1/models/%b/predict" % name.encode()
    request, count = {
        "file": (b"GET /docs/static/swagger-ui-bundle.js%b\r\n" % rest, 20),
        "download": (predict + b"?explain=true", 20),
        "predictions": (predict + b"?probabilities=true", 200),
    }[kind]
    if kind != "file":
        request += b"%bContent-Length: %d\r\n\r\n%b" % (rest, len(rows), rows)
    with connect(impatient) as connection:
        connection.sendall(HEALTH + b"\r\n")
        assert status_on(connection) == 200
        with suppress(ConnectionError):
            connection.sendall(request * count)  # for more replies than the system's buffers hold
        own, server = connection.getsockname(), psutil.Process(impatient.process.pid)
        eventually(lambda: own not in [each.raddr for each in server.net_connections()])
        eventually(lambda: temporary_files(impatient) == 0)


def test_whatever_a_client_leaves_unsaid_its_connection_ends(impatient):
    cases = [
        ([b""], []),
        ([b"\r\n"], []),
        ([UPLOAD], [408]),
        ([UPLOAD + b"Content-Length: 50\r\n\r\nx,y"], [408]),
        ([HEALTH + b"\r\n"], [200]),
        ([HEALTH + b"\r\n", b"\r\n"], [200]),
        ([HEALTH + b"Content-Length: 1\r\n\r\n", b"x"], [200]),
        ([HEALTH + b"Content-Length: 2\r\n\r\n", b"x"], [200]),
        ([b"CONNECT localhost:1 HTTP/1.1\r\n\r\n"], [400]),
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        found = pool.map(lambda case: statuses(impatient, *case[0], pause=0.1), cases)
    assert list(found) == [expected for _, expected in cases]


def test_requests_sent_at_once_are_all_answered(impatient):
    offer = b"Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx"
    with connect(impatient) as connection, connection.makefile("rb") as replies:
        connection.sendall((HEALTH + offer) * 2000 + HEALTH + b"Connection: close\r\n\r\n")
        assert replies.read().count(b"HTTP/1.1 200") == 2001


def test_headers_cannot_trickle_but_a_body_can(impatient):
    with connect(impatient) as connection, pytest.raises(ConnectionError):
        connection.sendall(HEALTH)
        for _ in range(300):
            connection.sendall(b"X: y\r\n")
            time.sleep(0.1)
    head = UPLOAD + b"Content-Length: 64\r\nConnection: close\r\n\r\nx,y\n"
    assert statuses(impatient, head, *[b"1,a\n", b"2,b\n", b"3,a\n"] * 5, pause=0.1) == [201]


def test_neither_a_slow_answer_nor_an_idle_spell_is_timed_as_a_request(impatient):
    dataset = impatient.upload(b"x,y\n" + b"1,a\n2,b\n" * 20)
    assert impatient.call("POST", f"/datasets/{dataset['id']}/edits", {}, wait=2)["status"] == "queued"
    with connect(impatient) as connection:
        for pause in (1.5, 0):
            connection.sendall(HEALTH + b"\r\n")
            assert status_on(connection) == 200
            time.sleep(pause)
    assert Settings.model_fields["keep_alive_seconds"].default > 600


def test_idle_connections_make_way_and_busy_ones_are_told_of_a_shutdown(tmp_path):
    def keep_asking(client):
        while True:
            client.request("GET", "/healthz")
            with client.getresponse() as reply:
                reply.read()
                answered.add(client)
                if reply.will_close:
                    return reply.status

    answered = set()
    with Server(f"sqlite:///{tmp_path}/db", "--no-jobs", shutdown_notice_seconds=2) as server, ExitStack() as stack:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (200, 200))
        for _ in range(30):
            for _ in range(10):
                stack.enter_context(connect(server)).sendall(UPLOAD)
            assert statuses(server, HEALTH + b"Connection: close\r\n\r\n") == [200]
        clients = [http.client.HTTPConnection("127.0.0.1", server.port, timeout=30) for _ in range(4)]
        with ThreadPoolExecutor(len(clients)) as pool:
            endings = pool.map(keep_asking, clients)
            try:
                eventually(lambda: len(answered) == len(clients))
            finally:
                server.process.terminate()
            assert list(endings) == [200] * len(clients)
        assert server.process.wait(30) == 0
