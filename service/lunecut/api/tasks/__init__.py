"""Work that a request hands to a helper process. A task's first argument is the settings.

Only helpers import these modules, which load pyarrow. The API names them through `helpers.tasks`. It does load the
module of each class in a task's result, so those must come from elsewhere.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import comparison, datasets, edits, log, operating_points, plots, predictions, versions, warmup

__all__ = ["comparison", "datasets", "edits", "log", "operating_points", "plots", "predictions", "versions", "warmup"]
