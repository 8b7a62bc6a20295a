"""The modules that only helper processes load. To mypy each is the real one, and at run time only its name."""
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from lunecut.core.processes import Unloaded

if TYPE_CHECKING:
    from lunecut.app import datasets, evaluation, plots, versions
    from lunecut.app.prediction_log import calls as log
    from lunecut.app.releases import comparison, drift, operating_points
    from lunecut.app.reviews import reports as edits
    from lunecut.server import large_predictions as predictions
    from lunecut.server import uploads
else:
    comparison = Unloaded("lunecut.app.releases.comparison")
    datasets = Unloaded("lunecut.app.datasets")
    drift = Unloaded("lunecut.app.releases.drift")
    edits = Unloaded("lunecut.app.reviews.reports")
    evaluation = Unloaded("lunecut.app.evaluation")
    log = Unloaded("lunecut.app.prediction_log.calls")
    operating_points = Unloaded("lunecut.app.releases.operating_points")
    plots = Unloaded("lunecut.app.plots")
    predictions = Unloaded("lunecut.server.large_predictions")
    uploads = Unloaded("lunecut.server.uploads")
    versions = Unloaded("lunecut.app.versions")
