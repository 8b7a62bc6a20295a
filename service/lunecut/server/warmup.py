"""Have a child load what an upload needs before the first one comes."""

from lunecut.app.reviews import reports  # noqa: F401
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.example import example_csv
from lunecut.data.files.reader import read_table
from lunecut.server import large_predictions, uploads  # noqa: F401


def warm_up() -> None:
    read_table(example_csv(), ReadOptions(), TableLimits())
