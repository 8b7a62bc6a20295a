"""Datasets, and finding their wrong labels."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lunecut.client.base import ClientBase, path_of
from lunecut.client.frames import Data, Frame, beside, opened
from lunecut.errors import InvalidInput
from lunecut.wire.datasets import Dataset, RowCells, UploadQuery, name_of_file
from lunecut.wire.edits import Edit, EditRequest, RowAction
from lunecut.wire.jobs import EditResult, Job
from lunecut.wire.reviews import ApplyRequest, NewDecision, RankedRow, ReviewAction, StoredDecision

SUSPECT_COLUMNS = ("row", "id", "label", "suggested", "score")
AnyDataset = Dataset | Edit | str
"""A dataset, its id, or the edit that made it."""


def dataset_id(dataset: AnyDataset) -> str:
    if isinstance(dataset, Edit):
        if dataset.dataset_id is None:
            raise InvalidInput(f"Edit {dataset.id} has no dataset. Apply its review, or use its source_id.")
        return dataset.dataset_id
    if not isinstance(dataset, Dataset | str):
        raise InvalidInput(f"Give a dataset or its id, not a {type(dataset).__name__}. `upload` makes one.")
    return dataset if isinstance(dataset, str) else dataset.id


def _edit_path(edit: Edit | str, *parts: str) -> str:
    return path_of("edits", edit if isinstance(edit, str) else edit.id, *parts)


class Datasets(ClientBase):
    def upload(self, data: Data, **options: Any) -> Dataset:
        """The options are those of `UploadQuery`, such as `label`, `id`, `name` and `like`."""
        if isinstance(data, str | os.PathLike) and options.get("name") is None:
            options["name"] = name_of_file(Path(data).name) or None
        options |= {name: dataset_id(options[name]) for name in ("like", "replaces") if options.get(name)}
        query = UploadQuery.checked(options).model_dump(exclude_unset=True)
        with opened(data) as file:
            return self._transport.call(Dataset, "POST", "/datasets", file, query=query)

    def datasets(self) -> list[Dataset]:
        return list(self._transport.items(Dataset, "/datasets"))

    def dataset(self, dataset: AnyDataset) -> Dataset:
        return self._transport.call(Dataset, "GET", path_of("datasets", dataset_id(dataset)))

    def rows(self, dataset: AnyDataset) -> Frame:
        return self._frame(self._transport.items(RowCells, path_of("datasets", dataset_id(dataset), "rows")))

    def delete_dataset(self, dataset: AnyDataset) -> None:
        self._transport.send("DELETE", path_of("datasets", dataset_id(dataset)))

    def edit(self, dataset: AnyDataset, **options: Any) -> Edit:
        """Find the wrong labels, and make a dataset without them. The options are those of `EditRequest`."""
        return self._edit_of(self.start_edit(dataset, **options))

    def start_edit(self, dataset: AnyDataset, **options: Any) -> Job:
        path = path_of("datasets", dataset_id(dataset), "edits")
        return self._transport.call(Job, "POST", path, EditRequest.checked(options))

    def suspects(self, edit: Edit | str, **filters: Any) -> Frame:
        """The flagged rows with their cells, most suspect first. The filters are those of `RowsQuery`."""
        rows = self.ranked_rows(edit, **filters)
        flat = (beside({name: getattr(row, name) for name in SUSPECT_COLUMNS}, row.values) for row in rows)
        return self._frame(flat, SUSPECT_COLUMNS)

    def ranked_rows(self, edit: Edit | str, **filters: Any) -> Iterator[RankedRow]:
        """The same one by one, with their neighbours and decisions."""
        return self._transport.items(RankedRow, _edit_path(edit, "rows"), filters)

    def decide(self, edit: Edit | str, action: ReviewAction, **decision: Any) -> StoredDecision:
        """Keep, remove or relabel the row with this `id` or `row`. The other keywords are those of `NewDecision`."""
        new = NewDecision.checked({"action": action, **decision})
        return self._transport.call(StoredDecision, "POST", _edit_path(edit, "decisions"), new)

    def apply_review(self, edit: Edit | str, undecided: RowAction | None = None) -> Edit:
        """Make a dataset from the decisions so far."""
        asked = ApplyRequest.checked({"undecided": undecided})
        return self._edit_of(self._transport.call(Job, "POST", _edit_path(edit, "apply"), asked))

    def _edit_of(self, job: Job) -> Edit:
        result = self.wait(job).result
        assert isinstance(result, EditResult)
        return self._transport.call(Edit, "GET", _edit_path(result.edit_id))
