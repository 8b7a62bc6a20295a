"""No client holds a connection for ever, and none is cut off in the middle of honest work."""

import http.client
import json
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from select import select

import psutil
import pytest

from lunecut.data.example import EXAMPLE_ROW
from lunecut.server.connection import MAX_HEAD_BYTES
from tests.server.production.processes import temporary_files
from tests.service import PATIENCE, TINY, Server, eventually, new_name

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
UPLOAD = b"POST /api/v1/datasets HTTP/1.1\r\nHost: localhost\r\n"


# The default time-outs, in seconds: for a request, and between two. The service looks at them every 3 s.
REQUEST, KEEP_ALIVE, LOOK = 30, 620, 3


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Server(f"sqlite:///{tmp_path_factory.mktemp('connections')}/db", "--no-jobs") as server:
        yield server


def status_on(connection):
    """None if the connection ends without a reply."""
    with http.client.HTTPResponse(connection) as reply, suppress(ConnectionError):
        reply.begin()
        reply.read()
        return reply.status


def statuses_on(connection):
    """Of all replies until the server closes the connection."""
    return list(iter(lambda: status_on(connection), None))


def statuses(server, request):
    with server.connect() as connection:
        with suppress(ConnectionError):
            connection.sendall(request)
        return statuses_on(connection)


def test_a_head_has_a_limit(api):
    def head(size):
        return (HEALTH + b"Connection: close\r\nX: ").ljust(size - 4, b"x") + b"\r\n\r\n"

    assert statuses(api, head(MAX_HEAD_BYTES)) == [200]
    assert statuses(api, head(MAX_HEAD_BYTES + 1)) == [431]
    trailers = UPLOAD + b"Transfer-Encoding: chunked\r\n\r\n0\r\n" + b"X: y\r\n" * 12_000
    assert statuses(api, trailers) == [431]


@pytest.mark.parametrize("line", [b"GET /healthz", b"POST /api/v1/models/m/predict"])
@pytest.mark.parametrize("hosts", [b"", b"Host: localhost\r\nhost: localhost\r\n"])
def test_a_request_needs_one_host(api, line, hosts):
    with api.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(b"%b HTTP/1.1\r\n%b\r\n" % (line, hosts))
        reply = replies.read()
    assert reply.startswith(b"HTTP/1.1 400") and b"one Host header" in reply and b"\r\ndate: " in reply


@pytest.mark.parametrize("kind", ["file", "download", "predictions"])
def test_a_reader_that_stalls_loses_its_connection(api, example_export, kind):
    name, rows = new_name(), json.dumps({"rows": [EXAMPLE_ROW] * 1000}).encode()
    api.call("POST", f"/models/{name}/import", example_export)
    api.predict(name, [EXAMPLE_ROW])
    rest = b" HTTP/1.1\r\nHost: localhost\r\n"
    predict = b"POST /api/v1/models/%b/predict" % name.encode()
    request, count = {
        "file": (b"GET /docs/static/swagger-ui-bundle.js%b\r\n" % rest, 20),
        "download": (predict + b"?explain=true", 20),
        "predictions": (predict + b"?probabilities=true", 200),
    }[kind]
    if kind != "file":
        request += b"%bContent-Length: %d\r\n\r\n%b" % (rest, len(rows), rows)
    with api.connect() as connection:
        connection.sendall(HEALTH + b"\r\n")
        assert status_on(connection) == 200
        own, server, unsent = connection.getsockname(), psutil.Process(api.process.pid), bytearray(request * count)
        connection.setblocking(False)

        def is_cut_off():
            with suppress(BlockingIOError, ConnectionError):
                del unsent[: connection.send(unsent)]  # for more replies than the system's buffers hold
            if not select([connection], [], [], 0)[0]:
                return False  # no reply has begun
            api.pass_time(REQUEST)
            return own not in [each.raddr for each in server.net_connections()]

        eventually(is_cut_off)
        eventually(lambda: temporary_files(api) == 0)


@pytest.mark.parametrize(
    ("pieces", "expected", "limit"),
    [
        ([b""], [], REQUEST),
        ([b"\r\n"], [], REQUEST),
        ([UPLOAD], [408], REQUEST),
        ([UPLOAD + b"Content-Length: 50\r\n\r\nx,y"], [408], REQUEST),
        ([HEALTH + b"\r\n"], [200], KEEP_ALIVE),
        ([HEALTH + b"\r\n", b"\r\n"], [200], KEEP_ALIVE),
        ([HEALTH + b"Content-Length: 1\r\n\r\n", b"x"], [200], KEEP_ALIVE),
        ([HEALTH + b"Content-Length: 2\r\n\r\n", b"x"], [200], REQUEST),
        ([b"CONNECT localhost:1 HTTP/1.1\r\n\r\n"], [400], 0),
    ],
)
def test_whatever_a_client_leaves_unsaid_its_connection_ends(api, pieces, expected, limit):
    with api.connect() as connection:
        for piece in pieces:
            connection.sendall(piece)
            api.pass_time(LOOK)
        api.pass_time(limit + LOOK)
        assert statuses_on(connection) == expected


def test_requests_sent_at_once_are_all_answered(api):
    offer = b"Connection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx"
    with api.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall((HEALTH + offer) * 2000 + HEALTH + b"Connection: close\r\n\r\n")
        assert replies.read().count(b"HTTP/1.1 200") == 2001


def test_headers_cannot_trickle_but_a_body_can(api):
    with api.connect() as connection:
        connection.sendall(HEALTH)
        for _ in range(3):
            connection.sendall(b"X: y\r\n")
            api.pass_time(REQUEST / 2)
        assert statuses_on(connection) == [408]
    with api.connect() as connection:
        head = UPLOAD + b"Content-Length: 64\r\nConnection: close\r\n\r\nx,y\n"
        for piece in (head, *[b"1,a\n", b"2,b\n", b"3,a\n"] * 5):
            connection.sendall(piece)
            api.pass_time(REQUEST - LOOK)
        assert statuses_on(connection) == [201]


def test_neither_a_slow_answer_nor_an_idle_spell_is_timed_as_a_request(api):
    path = f"/datasets/{api.upload(TINY)['id']}/edits"
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.call, "POST", path, {}, wait=300)
        (job,) = eventually(lambda: api.items("/jobs"))
        api.pass_time(2 * KEEP_ALIVE)
        api.call("POST", f"/jobs/{job['id']}/cancel")
        assert waiting.result()["status"] == "cancelled"
    with api.connect() as connection:
        for _ in range(2):
            connection.sendall(HEALTH + b"\r\n")
            assert status_on(connection) == 200
            api.pass_time(610)  # Google's load balancer reuses a connection for 600 s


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
    with Server(f"sqlite:///{tmp_path}/db", "--no-jobs", shutdown_notice_seconds=1) as server, ExitStack() as stack:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (200, 200))
        for _ in range(30):
            for _ in range(10):
                stack.enter_context(server.connect()).sendall(UPLOAD)
            assert statuses(server, HEALTH + b"Connection: close\r\n\r\n") == [200]
        clients = [http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE) for _ in range(4)]
        with ThreadPoolExecutor(len(clients)) as pool:
            endings = pool.map(keep_asking, clients)
            try:
                eventually(lambda: len(answered) == len(clients))
            finally:
                server.process.terminate()
            assert list(endings) == [200] * len(clients)
        server.pass_time(1)
        assert server.exit_code() == 0
