"""The HTTP API as methods, in the order of the data's way."""

import os
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, quote

from httpx2 import Response
from rich.console import Console
from rich.progress import Progress

from lunecut.client.frames import (
    Data,
    Frame,
    Library,
    as_json,
    frame_of,
    frame_of_arrow,
    installed_library,
    is_rows,
    library_of,
    opened,
    with_whole_numbers,
)
from lunecut.client.network import Certificates, PemFile
from lunecut.client.transport import Transport
from lunecut.core.options.exporting import USUAL_REASONS
from lunecut.errors import Conflict, Forbidden, InvalidInput, JobFailed, LunecutError, NotBetter, NotFound
from lunecut.model.metrics.groups import Evaluation
from lunecut.wire.aliases import Alias, AliasEvent, AliasState, Target
from lunecut.wire.comparison import Comparison, ComparisonQuery, Promotion, PromotionRequest
from lunecut.wire.datasets import Dataset, UploadQuery, name_of_file
from lunecut.wire.drift import Drift, DriftQuery
from lunecut.wire.edits import Edit, EditRequest, RowAction
from lunecut.wire.jobs import ACTIVE, EditResult, Job, Status, TrainResult
from lunecut.wire.keys import AuditEntry, Identity, IssuedKey, Key, NewKey, Role
from lunecut.wire.log import Erased, Log, LoggedDataset, LogSettings, OutcomeQuery, OutcomesTaken, Performance
from lunecut.wire.models import (
    EvaluationRequest,
    ExportFormat,
    ExportQuery,
    Model,
    TrainRequest,
    Version,
    VersionInterface,
    VersionSummary,
)
from lunecut.wire.names import CSV, PRODUCTION, beside
from lunecut.wire.operating_points import DecisionCurve, DecisionQuery, DecisionRequest
from lunecut.wire.paging import Page
from lunecut.wire.predictions import ExplanationRecord, PlainPrediction, Prediction, reasons_by_column
from lunecut.wire.reviews import (
    ApplyRequest,
    NewRuling,
    RankedPage,
    RankedRow,
    Review,
    ReviewAction,
    ReviewChoice,
    StoredRuling,
)

DOING = {"edit": "Editing", "train": "Training"}
BAR_SECONDS, QUIET_SECONDS = 0.25, 20  # between looks at a job. Proxies cut a request off after 30 s or more
SUSPECT_COLUMNS = ("row", "id", "label", "suggested", "score")
LATEST_FIRST = [("time", "descending"), ("request_id", "ascending"), ("row", "ascending")]
AnyDataset = Dataset | Edit | str
"""A dataset, its id, or the edit that made it."""


class Client:
    """A Lunecut service. Calls are retried safely, jobs are waited for, and a refusal raises a `LunecutError`."""

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        frames: Library | None = None,
        progress: bool | None = None,
        timeout: float = 600,
        retry_seconds: float = 60,
        ca_file: PemFile = None,
        client_cert: PemFile = None,
        client_key: PemFile = None,
    ) -> None:
        """`url` and `key` default to LUNECUT_URL, or else this machine's port 8000, and to LUNECUT_KEY.

        `frames` is the library of the frames that come back: by default the first that is installed of pandas, polars
        and pyarrow. `progress` shows a bar for jobs: by default in a terminal or a notebook. `timeout` is the longest
        wait for one reply, and `retry_seconds` how long a call is tried again.

        `ca_file` holds the authorities to trust, and `client_cert` and `client_key` this client's own certificate. They
        default to LUNECUT_CA_FILE, LUNECUT_CLIENT_CERT and LUNECUT_CLIENT_KEY.
        """
        self._transport = Transport(url, key, timeout, retry_seconds, Certificates(ca_file, client_cert, client_key))
        self._frames, self._progress = frames or installed_library(), progress
        self.url = self._transport.url

    def close(self) -> None:
        self._transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Jobs

    def jobs(self, status: Status | None = None) -> list[Job]:
        return list(self._transport.items(Job, "/jobs", {"status": status}))

    def wait(self, job: Job | str, timeout: float | None = None) -> Job:
        """Raises JobFailed unless the job succeeds, or TimeoutError after `timeout` seconds, while the job goes on."""
        job = job if isinstance(job, Job) else self._transport.call(Job, "GET", _path_of("jobs", job))
        console, deadline = Console(stderr=True), time.monotonic() + (float("inf") if timeout is None else timeout)
        shows_bar = console.is_terminal or console.is_jupyter if self._progress is None else self._progress
        with Progress(console=console, disable=not shows_bar, transient=console.is_terminal) as bar:
            task = bar.add_task("Queued", total=1)
            while job.status in ACTIVE:
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError(f"Job {job.id} is still {job.status}.")
                query = {"wait": min(left, BAR_SECONDS if shows_bar else QUIET_SECONDS)}
                job = self._transport.call(Job, "GET", _path_of("jobs", job.id), query=query)
                doing = "Queued" if job.status == "queued" else DOING[job.kind]
                bar.update(task, completed=job.progress, description=doing)
        if job.status != "succeeded":
            raise JobFailed(f"Job {job.id} {'failed' if job.status == 'failed' else 'was cancelled'}.", job.error or "")
        return job

    def cancel(self, job: Job | str) -> Job:
        return self._transport.call(Job, "POST", _path_of("jobs", job.id if isinstance(job, Job) else job, "cancel"))

    # Datasets and their wrong labels

    def upload(self, data: Data, **options: Any) -> Dataset:
        """The options are those of `UploadQuery`, such as `label`, `id`, `name` and `like`."""
        if isinstance(data, str | os.PathLike) and options.get("name") is None:
            options["name"] = name_of_file(Path(data).name) or None
        options |= {name: _dataset_id(options[name]) for name in ("like", "replaces") if options.get(name)}
        query = UploadQuery.checked(options).model_dump(exclude_unset=True)
        with opened(data) as file:
            return self._transport.call(Dataset, "POST", "/datasets", file, query=query)

    def datasets(self) -> list[Dataset]:
        return list(self._transport.items(Dataset, "/datasets"))

    def dataset(self, dataset: AnyDataset) -> Dataset:
        return self._transport.call(Dataset, "GET", _path_of("datasets", _dataset_id(dataset)))

    def rows(self, dataset: AnyDataset) -> Frame:
        table = self._transport.download(_path_of("datasets", _dataset_id(dataset), "rows"))
        return frame_of_arrow(with_whole_numbers(table), self._frames)

    def delete_dataset(self, dataset: AnyDataset) -> None:
        self._transport.send("DELETE", _path_of("datasets", _dataset_id(dataset)))

    def edit(self, dataset: AnyDataset, **options: Any) -> Edit:
        """Find the wrong labels, and make a dataset without them. The options are those of `EditRequest`."""
        return self._edit_of(self.start_edit(dataset, **options))

    def start_edit(self, dataset: AnyDataset, **options: Any) -> Job:
        path = _path_of("datasets", _dataset_id(dataset), "edits")
        return self._transport.call(Job, "POST", path, EditRequest.checked(options))

    def suspects(self, edit: Edit | str, **filters: Any) -> Frame:
        """The flagged rows with their cells, most suspect first. The filters are those of `RowsQuery`."""
        own: dict[str, list[Any]] = {name: [] for name in SUSPECT_COLUMNS}
        cells = defaultdict(list)
        for row in self.ranked_rows(edit, **filters):
            for name, column in own.items():
                column.append(getattr(row, name))
            for name, cell in row.values.items():
                cells[name].append(cell)
        return frame_of(beside(own, cells), self._frames)

    def ranked_rows(self, edit: Edit | str, **filters: Any) -> Iterator[RankedRow]:
        """The same one by one, with their neighbours and decisions."""
        return self._transport.items(RankedRow, _edit_path(edit, "rows"), filters)

    def questions(self, edit: Edit | str, limit: int = 10) -> list[RankedRow]:
        """The undecided rows whose answers would teach the most. Decide them, and ask again."""
        return self._transport.call(RankedPage, "GET", _edit_path(edit, "questions"), query={"limit": limit}).items

    def review(self, edit: Edit | str, undecided: RowAction | None = None) -> Review:
        """What is decided and left, and the estimated share of wrong labels. `undecided` first sets that choice."""
        if undecided is None:
            return self._transport.call(Review, "GET", _edit_path(edit, "review"))
        choice = ReviewChoice.checked({"undecided": undecided})
        return self._transport.call(Review, "PUT", _edit_path(edit, "review"), choice)

    def decide(self, edit: Edit | str, action: ReviewAction, **ruling: Any) -> StoredRuling:
        """Keep, remove or relabel the row with this `id` or `row`. The other keywords are those of `NewRuling`."""
        new = NewRuling.checked({"action": action, **ruling})
        return self._transport.call(StoredRuling, "POST", _edit_path(edit, "decisions"), new)

    def apply_review(self, edit: Edit | str, undecided: RowAction | None = None, revision: int | None = None) -> Edit:
        """Make a dataset from the decisions so far."""
        asked = ApplyRequest.checked({"undecided": undecided, "revision": revision})
        return self._edit_of(self._transport.call(Job, "POST", _edit_path(edit, "apply"), asked))

    def _edit_of(self, job: Job) -> Edit:
        result = self.wait(job).result
        assert isinstance(result, EditResult)
        return self._transport.call(Edit, "GET", _edit_path(result.edit_id))

    # Models and predictions

    def train(self, model: str, dataset: AnyDataset | Sequence[AnyDataset], **options: Any) -> Version:
        """A model's first version goes into production. The options are those of `TrainRequest`."""
        result = self.wait(self.start_training(model, dataset, **options)).result
        assert isinstance(result, TrainResult)
        return self.version(model, result.version)

    def start_training(self, model: str, dataset: AnyDataset | Sequence[AnyDataset], **options: Any) -> Job:
        several: Sequence[Any] = dataset if isinstance(dataset, list | tuple) else [dataset]
        ids = list(map(_dataset_id, several))
        options |= {"dataset_id": ids[0]} if len(ids) == 1 else {"dataset_ids": ids}
        return self._transport.call(Job, "POST", _path_of("models", model, "versions"), TrainRequest.checked(options))

    def models(self) -> list[Model]:
        return list(self._transport.items(Model, "/models"))

    def model(self, model: str) -> Model:
        return self._transport.call(Model, "GET", _path_of("models", model))

    def versions(self, model: str) -> list[VersionSummary]:
        return list(self._transport.items(VersionSummary, _path_of("models", model, "versions")))

    def version(self, model: str, version: int | str = PRODUCTION) -> Version:
        """By number or alias, with its metrics and scorecards."""
        reply = self._transport.send("GET", self._version_path(model, version))
        try:
            return self._transport.read(Version, reply)
        except LunecutError:
            self._transport.read(VersionInterface, reply)  # which is all that a predict key is shown
            raise Forbidden("This key may only predict. Reading a version whole needs the role read.") from None

    def evaluate(self, model: str, dataset: AnyDataset, version: int | str = PRODUCTION, **options: Any) -> Evaluation:
        """With `by`, also on each group of that column. The options are those of `EvaluationRequest`."""
        asked = EvaluationRequest.checked({"dataset_id": _dataset_id(dataset), **options})
        return self._transport.call(Evaluation, "POST", f"{self._version_path(model, version)}/evaluate", asked)

    def decisions(self, model: str, version: int | str = PRODUCTION, **options: Any) -> DecisionCurve:
        """What each threshold would give. The options are those of `DecisionQuery`."""
        query = DecisionQuery.checked(options).model_dump()
        return self._transport.call(
            DecisionCurve, "GET", f"{self._version_path(model, version)}/decisions", query=query
        )

    def change_decision(
        self, model: str, decision: dict[str, Any] | None, version: int | str = PRODUCTION, on: AnyDataset | None = None
    ) -> Version:
        """Store the same steps under another decision, or none. It is chosen on the dataset `on`, or held-out rows."""
        asked = DecisionRequest.checked({"decision": decision, "dataset_id": None if on is None else _dataset_id(on)})
        return self._transport.call(Version, "POST", f"{self._version_path(model, version)}/decisions", asked)

    def export(
        self, model: str, version: int | str = PRODUCTION, format: ExportFormat = "json", **options: Any
    ) -> bytes:
        """The options are those of `SqlOptions`, such as `dialect` and `table`."""
        query = ExportQuery.checked({"format": format, **options}).model_dump(exclude_defaults=True)
        return self._transport.send("GET", f"{self._version_path(model, version)}/export", query=query).content

    def import_version(self, model: str, export: Data) -> Version:
        with opened(export) as file:
            return self._transport.call(Version, "POST", _path_of("models", model, "import"), file)

    def delete_version(self, model: str, version: int) -> None:
        self._transport.send("DELETE", _path_of("models", model, "versions", version))

    def delete_model(self, model: str) -> None:
        self._transport.send("DELETE", _path_of("models", model))

    def predict(self, model: str, data: Data, **options: Any) -> Frame:
        """A frame like the one given, with its index: `label`, `confidence`, `step` and `version` for each row.

        The options are `alias` or `version`, `probabilities`, `reasons`, `reasons_for`, and those for reading a file.
        """
        if options.get("reasons") is None and options.get("reasons_for") is not None:
            options["reasons"] = USUAL_REASONS
        answer, library = self._transport.read(PlainPrediction, self._predict(model, data, options)), library_of(data)
        if answer.unseen:
            warnings.warn(_unseen_warning(answer.unseen), stacklevel=2)
        index = getattr(data, "index", None) if library == "pandas" else None
        return frame_of(_answer_columns(answer, int(options.get("reasons") or 0)), library or self._frames, index)

    def explain(self, model: str, data: Data, **options: Any) -> list[Any]:
        """An `ExplanationRecord` of each row's label, or with `reasons_for` of what speaks for that class."""
        explanations = self.answer(model, data, explain=True, **options).explanations or []
        return [ExplanationRecord(**explanation) for explanation in explanations]

    def answer(self, model: str, data: Data, **options: Any) -> Prediction:
        """The service's own reply to a prediction."""
        return self._transport.read(Prediction, self._predict(model, data, options))

    def predict_csv(self, model: str, data: Data, **options: Any) -> bytes:
        """For a file or frame: the answers as CSV, beside each row's number and identifiers."""
        reply = self._predict(model, data, options, CSV)
        if unseen := reply.headers.get("lunecut-unseen"):
            warnings.warn(_unseen_warning({name: int(count) for name, count in parse_qsl(unseen)}), stacklevel=2)
        return reply.content

    def alias(self, model: str, alias: str = PRODUCTION) -> AliasState:
        return self._transport.call(AliasState, "GET", _path_of("models", model, "aliases", alias))

    def _version_path(self, model: str, version: int | str) -> str:
        number = self.alias(model, str(version)).version if _is_alias(version) else version
        return _path_of("models", model, "versions", number)

    def _predict(self, model: str, data: Data, options: dict[str, Any], accept: str = "application/json") -> Response:
        if _is_alias(options.get("version")) and not options.get("alias"):
            options["alias"] = options.pop("version")
        with opened(as_json({"rows": data}) if is_rows(data) else data) as file:
            return self._transport.send("POST", _path_of("models", model, "predict"), file, options, {"Accept": accept})

    # The log, and releases

    def set_log(self, model: str, **settings: Any) -> Log:
        """Keep the model's predictions from now on. The settings are `keep_days` and `paused`."""
        return self._transport.call(Log, "PUT", _path_of("models", model, "log"), LogSettings.checked(settings))

    def log(self, model: str) -> Log:
        return self._transport.call(Log, "GET", _path_of("models", model, "log"))

    def delete_log(self, model: str) -> None:
        self._transport.send("DELETE", _path_of("models", model, "log"))

    def predictions(self, model: str, **filters: Any) -> Frame:
        """Logged answers with their inputs. The filters are those of `PredictionFilter`, such as `doubted=True`."""
        table = self._transport.download(_path_of("models", model, "predictions"), filters)
        order = [("confidence", "ascending"), *LATEST_FIRST] if filters.get("least_sure") else LATEST_FIRST
        return frame_of_arrow(table.sort_by(order), self._frames)

    def predictions_csv(self, model: str, **filters: Any) -> bytes:
        """The same as the service sends it. With its `outcome` column filled in, it is a file of outcomes."""
        path = _path_of("models", model, "predictions")
        return self._transport.send("GET", path, query=filters, headers={"Accept": CSV}).content

    def erase(self, model: str, id: str) -> Erased:
        """Remove one id's predictions and outcomes from the log."""
        return self._transport.call(Erased, "DELETE", _path_of("models", model, "predictions"), query={"id": id})

    def add_outcomes(self, model: str, data: Data, **options: Any) -> OutcomesTaken:
        """True labels: a table with the id and label columns. The options are those of `OutcomeQuery`."""
        query = OutcomeQuery.checked(options).model_dump(exclude_unset=True)
        with opened(data) as file:
            return self._transport.call(OutcomesTaken, "POST", _path_of("models", model, "outcomes"), file, query=query)

    def performance(self, model: str, **filters: Any) -> list[Performance]:
        """Each version's metrics on the rows with an outcome, by `version`, `since`, `until` and `every`."""
        path = _path_of("models", model, "performance")
        return self._transport.call(Page[Performance], "GET", path, query=filters).items

    def dataset_from_log(self, model: str, **options: Any) -> Dataset:
        """The logged rows that have an outcome. The options are those of `LoggedDataset`."""
        path = _path_of("models", model, "log", "dataset")
        return self._transport.call(Dataset, "POST", path, LoggedDataset.checked(options))

    def set_alias(
        self,
        model: str,
        version: int,
        alias: str = PRODUCTION,
        force: bool = False,
        *,
        if_revision: int | None = None,
        **more: Any,
    ) -> Alias:
        """The other keywords are those of `Target`: a `canary` and a `shadow`."""
        path, target = _path_of("models", model, "aliases", alias), Target.checked({"version": version, **more})
        return self._transport.call(Alias, "PUT", path, target, query={"force": force, "if_revision": if_revision})

    def rollback(
        self, model: str, alias: str = PRODUCTION, to: int | None = None, if_revision: int | None = None
    ) -> Alias:
        """End the canary, or else go back a version. With `to`, refuse unless it leads there."""
        path = _path_of("models", model, "aliases", alias, "rollback")
        return self._transport.call(Alias, "POST", path, query={"to": to, "if_revision": if_revision})

    def history(self, model: str, alias: str = PRODUCTION) -> list[AliasEvent]:
        return list(self._transport.items(AliasEvent, _path_of("models", model, "aliases", alias, "history")))

    def drift(self, model: str, version: int | str = PRODUCTION, on: AnyDataset | None = None, **period: Any) -> Drift:
        """Whether a dataset's rows, or else those that the version was asked about, look like its training rows."""
        asked = DriftQuery.checked({"dataset_id": on and _dataset_id(on), **period})
        return self._transport.call(Drift, "GET", f"{self._version_path(model, version)}/drift", query=dict(asked))

    def compare(self, model: str, challenger: int, on: AnyDataset | None = None, **options: Any) -> Comparison:
        """Against production, the version `champion`, or a dataset's `champion_column` of scores for `class`.

        The rows are a dataset's, or the logged ones from `since` to `until`.
        """
        asked = ComparisonQuery.checked({"challenger": challenger, "dataset_id": on and _dataset_id(on), **options})
        return self._transport.call(
            Comparison, "GET", _path_of("models", model, "comparison"), query=asked.model_dump()
        )

    def promote(
        self,
        model: str,
        version: int,
        alias: str = PRODUCTION,
        *,
        if_better: bool = False,
        on: AnyDataset | None = None,
        if_version: int | None = None,
        force: bool = False,
        **grounds: Any,
    ) -> Promotion:
        """With `if_better`, raise NotBetter unless the version beats the alias's own, as `compare` finds.

        `metric` and `min_gain` say what counts as better. The other keywords are those of `compare`.
        """
        grounds |= {"dataset_id": _dataset_id(on)} if on else {}
        asked = {"version": version, "if_version": if_version, "evidence": grounds if if_better or grounds else None}
        path = _path_of("models", model, "aliases", alias, "promote")
        try:
            return self._transport.call(
                Promotion, "POST", path, PromotionRequest.checked(asked), query={"force": force}
            )
        except NotFound as refusal:
            if refusal.code != "no_alias" or asked["evidence"] is not None or if_version:
                raise
            return Promotion(**dict(self.set_alias(model, version, alias, force)), comparison=None)
        except Conflict as refusal:
            if refusal.code in ("not_better", "no_shared_rows", "lopsided_outcomes"):
                error = NotBetter(str(refusal))
                error.code = refusal.code
                raise error from None
            raise

    # Keys

    def whoami(self) -> Identity:
        return self._transport.call(Identity, "GET", "/whoami")

    def create_key(
        self, name: str, role: Role, models: Sequence[str] | None = None, datasets: Sequence[str] | None = None
    ) -> IssuedKey:
        new = NewKey.checked({"name": name, "role": role, "models": models, "datasets": datasets})
        return self._transport.call(IssuedKey, "POST", "/keys", new, is_repeatable=False)

    def api_keys(self) -> list[Key]:
        return list(self._transport.items(Key, "/keys"))

    def revoke_key(self, name: str) -> None:
        self._transport.send("DELETE", _path_of("keys", name))

    def audit(self, author: str | None = None, limit: int | None = None) -> list[AuditEntry]:
        """The requests that wrote something, newest first."""
        return list(islice(self._transport.items(AuditEntry, "/audit", {"author": author}), limit))


def _path_of(*parts: str | int) -> str:
    """A name is always one segment, whatever it holds."""
    if bad := [part for part in map(str, parts) if not part.strip(".") or "/" in part]:
        raise InvalidInput(f"{bad[0]!r} is no name or id.")
    return "".join(f"/{quote(str(part), safe='')}" for part in parts)


def _is_alias(version: object) -> bool:
    return isinstance(version, str) and not version.isdigit()


def _dataset_id(dataset: AnyDataset) -> str:
    if isinstance(dataset, Edit):
        if dataset.dataset_id is None:
            raise InvalidInput(f"Edit {dataset.id} has no dataset. Apply its review, or use its source_id.")
        return dataset.dataset_id
    if not isinstance(dataset, Dataset | str):
        raise InvalidInput(f"Give a dataset or its id, not a {type(dataset).__name__}. `upload` makes one.")
    return dataset if isinstance(dataset, str) else dataset.id


def _edit_path(edit: Edit | str, *parts: str) -> str:
    return _path_of("edits", edit if isinstance(edit, str) else edit.id, *parts)


def _unseen_warning(unseen: dict[str, int]) -> str:
    counts = ", ".join(f"{count:,} in {name!r}" for name, count in unseen.items())
    return f"Some rows hold categories or texts that training never saw: {counts}."


def _answer_columns(answer: PlainPrediction, reasons: int) -> dict[str, Sequence[Any]]:
    columns: dict[str, Sequence[Any]] = {
        "label": answer.labels,
        "confidence": answer.confidence,
        "step": answer.steps,
        "version": answer.versions or [answer.version] * len(answer.labels),
    }
    for place, label in enumerate(answer.classes or []):
        columns[f"probability_{label}"] = list(map(itemgetter(place), answer.probabilities or []))
    if answer.scores is not None:
        columns["score"] = answer.scores
    columns |= reasons_by_column(answer.reasons or [], reasons)
    return columns
