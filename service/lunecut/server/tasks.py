"""The modules that only helper processes load. To mypy each is the real one, and at run time only its name."""

from typing import TYPE_CHECKING

from lunecut.core.processes import Unloaded

if TYPE_CHECKING:
    from lunecut.app import datasets, plots, versions
    from lunecut.app.prediction_log import calls as log
    from lunecut.app.releases import comparison, operating_points
    from lunecut.app.reviews import reports as edits
    from lunecut.server import large_predictions as predictions
    from lunecut.server import uploads, warmup
else:
    log = Unloaded("lunecut.app.prediction_log.calls")
    predictions = Unloaded("lunecut.server.large_predictions")
    datasets = Unloaded("lunecut.app.datasets")
    edits = Unloaded("lunecut.app.reviews.reports")
    operating_points = Unloaded("lunecut.app.releases.operating_points")
    versions = Unloaded("lunecut.app.versions")
    plots = Unloaded("lunecut.app.plots")
    comparison = Unloaded("lunecut.app.releases.comparison")
    uploads = Unloaded("lunecut.server.uploads")
    warmup = Unloaded("lunecut.server.warmup")

__all__ = [
    "comparison",
    "datasets",
    "edits",
    "log",
    "operating_points",
    "plots",
    "predictions",
    "uploads",
    "versions",
    "warmup",
]
