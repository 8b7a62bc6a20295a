"""A body is read whole or refused, however it is sent."""

import asyncio
import gzip
import json
import subprocess
import zlib

import pytest

from lunecut.data.example import example_csv
from lunecut.errors import InvalidInput, TooLarge
from lunecut.server.bodies import CHUNK_BYTES, receive_body, whole

GZIP = {"Content-Encoding": "gzip"}


def received(packed, step=50, limit=10**7):
    async def receive():
        return {"type": "http.request", "body": pieces.pop(0), "more_body": bool(pieces)}

    pieces = [packed[start : start + step] for start in range(0, len(packed), step)]
    return whole(asyncio.run(receive_body(receive, {b"content-encoding": b"GZIP"}, limit, limit, "LIMIT")))


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES])
@pytest.mark.parametrize("step", [1, 50, 10**6])
def test_every_stream_of_a_body_is_read(size, step):
    assert received(gzip.compress(b"a" * size) + gzip.compress(b"b" * size), step) == b"a" * size + b"b" * size


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_a_body_cut_anywhere_or_with_more_behind_is_refused(compress):
    packed = compress(b"a,b\n1,2\n")
    for body in [*(packed[:end] for end in range(1, len(packed))), packed + packed[:-1], packed + b"3,4\n"]:
        with pytest.raises(InvalidInput, match=r"cut short|damaged"):
            received(body)


def test_the_limit_holds_after_unpacking():
    with pytest.raises(TooLarge):
        received(gzip.compress(bytes(10**6)), limit=10**5)


def test_every_route_undoes_the_encoding(server, model, example_export):
    table, path = example_csv(), f"/models/{model}"
    dataset = server.call("POST", "/datasets", zlib.compress(table), {"Content-Encoding": "deflate"})
    assert dataset["rows"] == 1000
    assert server.call("POST", f"{path}/import", gzip.compress(example_export), GZIP)["version"] == 2
    assert server.call("PUT", f"{path}/aliases/next", gzip.compress(b'{"version": 2}'), GZIP)["version"] == 2
    halves = gzip.compress(table[:5000]) + gzip.compress(table[5000:])
    assert len(server.call("POST", f"{path}/predict", halves, GZIP)["labels"]) == 1000
    for route in ("/datasets", f"{path}/predict"):
        assert "cut short" in server.refusal(422, "POST", route, halves[:-8], GZIP)
        assert "gzip or deflate" in server.refusal(422, "POST", route, table, {"Content-Encoding": "br"})


def test_a_form_cut_short_after_its_file_is_refused(server):
    part = b'--edge\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
    form = part % (b"file", b'; filename="t.csv"', b"x,y\n1,a\n2,b\n") + part % (b"label", b"", b"x")
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    assert "cut short" in server.refusal(422, "POST", "/datasets", form, headers)
    assert server.call("POST", "/datasets", form + b"--edge--", headers)["label"] == "x"


@pytest.mark.parametrize("header", ["Accept: */*", "Transfer-Encoding: chunked", "Expect: 100-continue"])
def test_an_offer_of_http2_loses_no_body(server, model, header):
    url = f"{server.url}/api/v1/models/{model}/predict"
    command = ["curl", "-sS", "--noproxy", "*", "--http2", "-H", header, "--data-binary", "@-", "-w", "\n", url, url]
    replies = subprocess.run(command, input=example_csv(), capture_output=True, check=True).stdout.splitlines()
    expected = server.call("POST", f"/models/{model}/predict", example_csv())
    assert list(map(json.loads, replies)) == [expected] * 2
