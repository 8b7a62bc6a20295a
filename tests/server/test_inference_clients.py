"""The Open Inference Protocol, through its real clients."""

import asyncio
import json

import numpy as np
import pytest

from lunecut.data.example import EXAMPLE_ROW
from tests.service import new_name

pytestmark = [
    pytest.mark.one_database,
    pytest.mark.filterwarnings("ignore"),  # the clients' own deprecations and unclosed sockets
]
POINTS = np.array([[-2.0, 0.5], [2.0, 0.25], [-3.0, np.nan]])
SIDES = ["left", "right", "left"]


@pytest.fixture(scope="module")
def sides(server):
    """A model of two numeric features."""
    rows = np.random.default_rng(0).normal(size=(200, 2))
    table = "x,y,label\n" + "".join(f"{x},{y},{'right' if x > 0 else 'left'}\n" for x, y in rows)
    name = new_name()
    server.train(name, server.upload(table.encode())["id"])
    return name


@pytest.fixture
def triton():
    import tritonclient.http

    return tritonclient.http


def test_tritonclient_reads_health_and_metadata(server, sides, triton):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready(sides, "production")
        assert not client.is_model_ready("absent")
        assert client.get_server_metadata()["name"] == "lunecut"
        metadata = client.get_model_metadata(sides)
        assert (metadata["versions"], [tensor["name"] for tensor in metadata["inputs"]]) == (["1"], ["x", "y"])
        assert json.loads(metadata["properties"]["classes"]) == ["left", "right"]
        config = client.get_model_config(sides)
        assert config == client.get_model_config(sides, "1") and config["max_batch_size"] > 1
        assert config["input"][0] == {"name": "x", "data_type": "TYPE_FP64", "dims": []}
        with pytest.raises(triton.InferenceServerException, match="no model 'absent'"):
            client.get_model_metadata("absent")


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_tritonclient_sends_one_tensor(server, sides, triton, compression):
    tensor = triton.InferInput("anything", [3, 2], "FP32").set_data_from_numpy(POINTS.astype(np.float32))
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        result = client.infer(sides, [tensor], "1", request_id="r-1", request_compression_algorithm=compression)
        named = [output["name"] for output in client.get_model_metadata(sides)["outputs"]]
        with pytest.raises(triton.InferenceServerException, match="class_count"):
            client.infer(sides, [tensor], outputs=[triton.InferRequestedOutput("probabilities", class_count=2)])
    expected = server.predict(sides, [[-2, 0.5], [2, 0.25], [-3, None]], probabilities=True)
    assert [output["name"] for output in result.get_response()["outputs"]] == named
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert [label.decode() for label in result.as_numpy("label")] == SIDES
    assert result.as_numpy("confidence").tolist() == expected["confidence"]
    assert result.as_numpy("step").tolist() == expected["steps"]
    assert (result.get_response()["id"], result.get_response()["model_version"]) == ("r-1", "1")


def test_tritonclient_sends_a_tensor_for_each_feature(server, model, triton):
    tensors = [
        triton.InferInput(name, [1, 1], "BYTES" if name == "contract" else "FP64").set_data_from_numpy(
            np.array([[cell]], object if name == "contract" else float), binary_data=name != "months"
        )
        for name, cell in reversed(EXAMPLE_ROW.items())
    ]
    outputs = [triton.InferRequestedOutput("probabilities"), triton.InferRequestedOutput("label", binary_data=False)]
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        result = client.infer(model, tensors, outputs=outputs)
    expected = server.predict(model, [EXAMPLE_ROW], probabilities=True)
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert result.get_output("label")["data"] == expected["labels"]


def test_kserve(server, sides):
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    async def ask():
        client = InferenceRESTClient(RESTConfig(protocol="v2"))
        tensor = InferInput("input-0", [3, 2], "FP64")
        tensor.set_data_from_numpy(POINTS)
        assert await client.is_server_live(server.url) and await client.is_server_ready(server.url)
        assert await client.is_model_ready(server.url, sides)
        reply = await client.infer(server.url, InferRequest(sides, [tensor]), sides)
        await client.close()
        return reply

    assert asyncio.run(ask()).outputs[0].data == SIDES
