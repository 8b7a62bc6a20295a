"""A light prediction is answered without ASGI. A client must not be able to tell."""

import json
from email.utils import parsedate_to_datetime

import pytest

from lunecut.data.example import EXAMPLE_ROW
from tests.service import Server, eventually

ONE_ROW = json.dumps({"rows": [EXAMPLE_ROW]}).encode()
LONG_WAY = b"Content-Encoding: identity\r\n"


def request(model, body=ONE_ROW, headers=b"", protocol=b"HTTP/1.1"):
    head = b"POST /api/v1/models/%b/predict %b\r\nHost: localhost\r\n" % (model.encode(), protocol)
    return head + headers + b"Content-Length: %d\r\n\r\n" % len(body) + body


def reply_from(replies):
    status, *lines = iter(replies.readline, b"\r\n")
    headers = dict(line.strip().split(b": ", 1) for line in lines)
    assert parsedate_to_datetime(headers.pop(b"date").decode())
    return status, headers, replies.read(int(headers[b"content-length"]))


@pytest.fixture
def loaded(server, model):
    server.predict(model, [EXAMPLE_ROW])
    return model


@pytest.mark.parametrize("body", [ONE_ROW, b'{"rows": [[1]]}'], ids=["answered", "refused"])
@pytest.mark.parametrize(
    ("headers", "protocol"), [(b"", b"HTTP/1.1"), (b"Connection: close\r\n", b"HTTP/1.1"), (b"", b"HTTP/1.0")]
)
def test_both_ways_give_the_same_reply(server, loaded, body, headers, protocol):
    found = []
    for way in (b"", LONG_WAY):
        with server.connect() as connection, connection.makefile("rb") as replies:
            connection.sendall(request(loaded, body, b"X-Request-Id: r\r\n" + headers + way, protocol))
            found.append(reply_from(replies))
            assert b"connection" not in found[-1][1] or replies.read() == b""
    assert found[0] == found[1]


def test_requests_sent_at_once_are_answered_in_order(server, loaded):
    as_file = f"{','.join(EXAMPLE_ROW)}\n{','.join(map(str, EXAMPLE_ROW.values()))}\n".encode()  # for a helper
    bodies = [ONE_ROW, ONE_ROW, as_file, ONE_ROW] * 3
    with server.connect() as connection, connection.makefile("rb") as replies:
        for first in (0, 2):
            sent = [request(loaded, body, b"X-Request-Id: %d\r\n" % n) for n, body in enumerate(bodies[first:])]
            connection.sendall(b"".join(sent))
            for number in range(len(sent)):
                _, headers, body = reply_from(replies)
                assert (int(headers[b"x-request-id"]), json.loads(body)["labels"]) == (number, ["yes"])


def test_a_body_that_is_on_its_way_outlasts_a_shutdown_and_one_given_up_is_counted(tmp_path, example_export):
    with Server(f"sqlite:///{tmp_path}/db", "--no-jobs") as server:
        server.call("POST", "/models/m/import", example_export)
        server.predict("m", [EXAMPLE_ROW])
        with server.connect() as slow, slow.makefile("rb") as replies, server.connect() as idle:
            slow.sendall(request("m")[:-9])
            with server.connect() as leaving:
                leaving.sendall(request("m")[:-9])
            eventually(lambda: 'status="499"' in server.http.get("/metrics").text)
            server.process.terminate()
            assert idle.recv(1) == b""
            slow.sendall(request("m")[-9:])
            assert json.loads(reply_from(replies)[2])["labels"] == ["yes"]
        assert server.exit_code() == 0
