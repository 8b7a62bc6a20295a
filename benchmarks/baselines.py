"""Each table's last recorded figures, so that a run shows what a change costs."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent / "baselines"


def report(name, results, record):
    """Print figures indexed by (table, method) and how they differ from those stored. `record` stores them instead.

    Methods that were not run, such as slow peers, keep their stored figures.
    """
    path = FOLDER / f"{name}.csv"
    stored = pd.read_csv(path, index_col=["table", "method"]) if path.exists() else results[:0]
    merged = pd.concat([stored.drop(results.index, errors="ignore"), results]).sort_index()
    print(merged.round(3).to_string(na_rep=""), end="\n\n")
    print(merged.groupby("method").mean().round(3).to_string(na_rep=""), end="\n\n")
    if len(change := (results - stored).dropna(how="all")):
        print("Change since the baseline", change.round(3).to_string(na_rep=""), sep="\n", end="\n\n")
        print(change.groupby("method").mean().round(3).to_string(na_rep=""))
    if record:
        FOLDER.mkdir(exist_ok=True)
        merged.round(4).to_csv(path)
