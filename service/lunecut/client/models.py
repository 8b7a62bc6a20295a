"""Models: training, predictions and releases."""

import warnings
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

from httpx2 import Response

from lunecut.client.base import path_of
from lunecut.client.datasets import AnyDataset, Datasets, dataset_id
from lunecut.client.frames import Data, Frame, as_json, frame_of, is_rows, library_of, opened
from lunecut.errors import Forbidden, LunecutError
from lunecut.evaluation.metrics import Metrics
from lunecut.model.explain import Explanation
from lunecut.wire.aliases import AliasState
from lunecut.wire.jobs import Job, TrainResult
from lunecut.wire.models import (
    EvaluationRequest,
    ExportFormat,
    Model,
    TrainRequest,
    Version,
    VersionInterface,
    VersionSummary,
)
from lunecut.wire.names import PRODUCTION
from lunecut.wire.predictions import Prediction


def unseen_warning(unseen: dict[str, int]) -> str:
    counts = ", ".join(f"{count:,} in {name!r}" for name, count in unseen.items())
    return f"Some rows hold categories that training never saw: {counts}."


def answer_columns(answer: Prediction) -> dict[str, Sequence[Any]]:
    columns: dict[str, Sequence[Any]] = {
        "label": answer.labels,
        "confidence": answer.confidence,
        "step": answer.steps,
        "version": answer.versions or [answer.version] * len(answer.labels),
    }
    for place, label in enumerate(answer.classes or []):
        columns[f"probability_{label}"] = [row[place] for row in answer.probabilities or []]
    return columns


class Models(Datasets):
    def train(self, model: str, dataset: AnyDataset | Sequence[AnyDataset], **options: Any) -> Version:
        """A model's first version goes into production. The options are those of `TrainRequest`."""
        result = self.wait(self.start_training(model, dataset, **options)).result
        assert isinstance(result, TrainResult)
        return self.version(model, result.version)

    def start_training(self, model: str, dataset: AnyDataset | Sequence[AnyDataset], **options: Any) -> Job:
        several: Sequence[Any] = dataset if isinstance(dataset, list | tuple) else [dataset]
        ids = list(map(dataset_id, several))
        options |= {"dataset_id": ids[0]} if len(ids) == 1 else {"dataset_ids": ids}
        return self._transport.call(Job, "POST", path_of("models", model, "versions"), TrainRequest.checked(options))

    def models(self) -> list[Model]:
        return list(self._transport.items(Model, "/models"))

    def model(self, model: str) -> Model:
        return self._transport.call(Model, "GET", path_of("models", model))

    def versions(self, model: str) -> list[VersionSummary]:
        return list(self._transport.items(VersionSummary, path_of("models", model, "versions")))

    def version(self, model: str, version: int | str = PRODUCTION) -> Version:
        """By number or alias, with its metrics and scorecards."""
        reply = self._transport.send("GET", self._version_path(model, version))
        try:
            return self._transport.read(Version, reply)
        except LunecutError:
            self._transport.read(VersionInterface, reply)  # which is all that a predict key is shown
            raise Forbidden("This key may only predict. Reading a version whole needs the role read.") from None

    def evaluate(self, model: str, dataset: AnyDataset, version: int | str = PRODUCTION) -> Metrics:
        path = f"{self._version_path(model, version)}/evaluate"
        return self._transport.call(
            Metrics, "POST", path, EvaluationRequest.checked({"dataset_id": dataset_id(dataset)})
        )

    def export(self, model: str, version: int | str = PRODUCTION, format: ExportFormat = "json") -> bytes:
        path = f"{self._version_path(model, version)}/export"
        return self._transport.send("GET", path, query={"format": format}).content

    def import_version(self, model: str, export: Data) -> Version:
        with opened(export) as file:
            return self._transport.call(Version, "POST", path_of("models", model, "import"), file)

    def delete_version(self, model: str, version: int) -> None:
        self._transport.send("DELETE", path_of("models", model, "versions", version))

    def delete_model(self, model: str) -> None:
        self._transport.send("DELETE", path_of("models", model))

    def predict(self, model: str, data: Data, **options: Any) -> Frame:
        """A frame like the one given, with its index: `label`, `confidence`, `step` and `version` for each row.

        The options are `alias` or `version`, `probabilities`, and those for reading a file.
        """
        answer, library = self.answer(model, data, **options), library_of(data)
        if answer.unseen:
            warnings.warn(unseen_warning(answer.unseen), stacklevel=2)
        index = getattr(data, "index", None) if library == "pandas" else None
        return frame_of(answer_columns(answer), library or self._frames, index)

    def explain(self, model: str, data: Data, **options: Any) -> list[Explanation]:
        """Why each row gets its label, or with `reasons_for` what speaks for that class."""
        return self.answer(model, data, explain=True, **options).explanations or []

    def answer(self, model: str, data: Data, **options: Any) -> Prediction:
        """The service's own reply to a prediction."""
        return self._transport.read(Prediction, self._predict(model, data, "application/json", options))

    def predict_csv(self, model: str, data: Data, **options: Any) -> bytes:
        """For a file or frame: the answers as CSV, beside each row's number and identifiers."""
        reply = self._predict(model, data, "text/csv", options)
        if unseen := reply.headers.get("lunecut-unseen"):
            warnings.warn(unseen_warning({name: int(count) for name, count in parse_qsl(unseen)}), stacklevel=2)
        return reply.content

    def alias(self, model: str, alias: str = PRODUCTION) -> AliasState:
        return self._transport.call(AliasState, "GET", path_of("models", model, "aliases", alias))

    def _version_path(self, model: str, version: int | str) -> str:
        is_alias = isinstance(version, str) and not version.isdigit()
        return path_of("models", model, "versions", self.alias(model, str(version)).version if is_alias else version)

    def _predict(self, model: str, data: Data, accept: str, options: dict[str, Any]) -> Response:
        with opened(as_json({"rows": data}) if is_rows(data) else data) as file:
            return self._transport.send("POST", path_of("models", model, "predict"), file, options, {"Accept": accept})
