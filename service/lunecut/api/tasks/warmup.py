"""Have a child load what an upload needs before the first one comes."""

from lunecut.api.tasks import datasets, edits, predictions, versions  # noqa: F401
from lunecut.example import example_csv
from lunecut.options.reading import ReadOptions, TableLimits
from lunecut.tables.reader import read_table


def warm_up() -> None:
    read_table(example_csv(), ReadOptions(), TableLimits())
