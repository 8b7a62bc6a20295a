"""What a training job is asked to do."""

from typing import Annotated

from pydantic import Field

from lunecut.options.training import TrainOptions
from lunecut.store.names import IDENTIFIER

DatasetId = Annotated[str, Field(pattern=f"^{IDENTIFIER}$")]


class TrainRequest(TrainOptions):
    dataset_id: DatasetId
    exclude: list[str] = []
    """Columns not to learn from."""
    validation_dataset_id: DatasetId | None = None
    """Score on this dataset, such as a later period, in place of held-out rows. Training never sees it."""
