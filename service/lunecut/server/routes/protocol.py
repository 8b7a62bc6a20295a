"""The Open Inference Protocol's health and metadata calls. The gateway answers `infer` itself."""

import json
from contextlib import suppress
from importlib.metadata import version as installed_version
from typing import Annotated, Self

from fastapi import Path

from lunecut.core.records import Record
from lunecut.errors import Unavailable
from lunecut.server.prediction_request import selector_of
from lunecut.server.routing import ModelName, Served, new_router
from lunecut.serving.formats.open_inference import output_types
from lunecut.store import versions
from lunecut.wire.names import PRODUCTION

router = new_router("/v2", "Open Inference Protocol")
Selector = Annotated[str, Path(description="A number or an alias.", examples=["1"])]
LISTED_VERSIONS = 100


class Live(Record):
    live: bool = True


class Ready(Record):
    ready: bool = True


class ModelReady(Ready):
    name: str


class ServerMetadata(Record):
    name: str
    version: str
    extensions: list[str]


class TensorMetadata(Record):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(Record):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    properties: dict[str, str]
    """`classes`: a JSON list, in the order of the columns of `probabilities`. The protocol allows only text here."""


class TensorConfig(Record):
    name: str
    data_type: str
    dims: list[int]
    """Of one row."""

    @classmethod
    def of(cls, tensor: TensorMetadata) -> Self:
        data_type = "TYPE_" + tensor.datatype.replace("BYTES", "STRING")
        return cls(name=tensor.name, data_type=data_type, dims=tensor.shape[1:])


class ModelConfig(Record):
    name: str
    platform: str
    max_batch_size: int
    input: list[TensorConfig]
    output: list[TensorConfig]


@router.get("")
async def server_metadata() -> ServerMetadata:
    """The server's name and version."""
    extensions = ["binary_tensor_data", "model_configuration"]
    return ServerMetadata(name="lunecut", version=installed_version("lunecut"), extensions=extensions)


@router.get("/health/live")
async def server_live() -> Live:
    """The process is alive."""
    return Live()


@router.get("/health/ready")
async def server_ready() -> Ready:
    """The process can serve."""
    return Ready()


@router.get("/models/{name}")
async def model_metadata(service: Served, name: ModelName) -> ModelMetadata:
    """The production version's tensors, and the numbers of the latest hundred versions."""
    metadata = await version_metadata(service, name, PRODUCTION)
    with suppress(Unavailable):  # clients ask this before they predict, so it must outlast the database
        page = await service.read(versions.list_versions, name, None, LISTED_VERSIONS)
        return metadata.model_copy(update={"versions": [str(item.version) for item in reversed(page.items)]})
    return metadata


@router.get("/models/{name}/versions/{version}")
async def version_metadata(service: Served, name: ModelName, version: Selector) -> ModelMetadata:
    """One input for each feature. A single [rows, features] tensor under any name does as well."""
    loaded = await service.catalog.find(name, selector_of(name, version))
    datatypes = {"numeric": "FP64", "categorical": "BYTES", "text": "BYTES"}
    inputs = [TensorMetadata(name=each.name, datatype=datatypes[each.kind], shape=[-1]) for each in loaded.features]
    outputs = [
        TensorMetadata(
            name=output, datatype=datatype, shape=[-1, len(loaded.classes)] if output == "probabilities" else [-1]
        )
        for output, datatype in output_types(loaded.walker.model.scale is not None).items()
    ]
    properties = {"classes": json.dumps(loaded.classes, ensure_ascii=False)}
    if doubt := loaded.walker.doubt:
        properties["otherwise"] = doubt.otherwise
    return ModelMetadata(
        name=name,
        versions=[str(loaded.version)],
        platform="lunecut",
        inputs=inputs,
        outputs=outputs,
        properties=properties,
    )


@router.get("/models/{name}/config")
async def model_config(service: Served, name: ModelName) -> ModelConfig:
    """The production version's tensors in Triton's terms, which perf_analyzer asks for."""
    return await version_config(service, name, PRODUCTION)


@router.get("/models/{name}/versions/{version}/config")
async def version_config(service: Served, name: ModelName, version: Selector) -> ModelConfig:
    """The version's tensors in Triton's terms. Their first dimension is the batch."""
    metadata = await version_metadata(service, name, version)
    return ModelConfig(
        name=name,
        platform=metadata.platform,
        max_batch_size=min(service.settings.max_rows, 2**31 - 1),
        input=list(map(TensorConfig.of, metadata.inputs)),
        output=list(map(TensorConfig.of, metadata.outputs)),
    )


@router.get("/models/{name}/ready")
async def model_ready(service: Served, name: ModelName) -> ModelReady:
    """The production version is loaded."""
    return await version_ready(service, name, PRODUCTION)


@router.get("/models/{name}/versions/{version}/ready")
async def version_ready(service: Served, name: ModelName, version: Selector) -> ModelReady:
    """The version is loaded."""
    await service.catalog.find(name, selector_of(name, version))
    return ModelReady(name=name)
