import re

import numpy as np
import pandas as pd
import pytest

from tests.service import as_csv, new_name


def squares(rows, seed):
    """A chessboard of four, which no single scorecard can tell."""
    points = np.random.default_rng(seed).normal(size=(rows, 2)).round(3)
    table = pd.DataFrame(points, columns=["x", "y"]).assign(label=np.where(points.prod(axis=1) > 0, "black", "white"))
    return as_csv(table)


@pytest.mark.parametrize("has_validation", [False, True])
def test_a_version_says_what_its_brevity_costs(sqlite_server, has_validation):
    name, server = new_name(), sqlite_server
    options = {"validation_dataset_id": server.upload(squares(300, 1))["id"]} if has_validation else {}
    server.train(name, server.upload(squares(400, 0))["id"], max_steps=1, **options)
    version = server.call("GET", f"/models/{name}/versions/1")
    cost, rows, own, base = map(float, re.findall(r"\d[\d.]*\d", version["notes"][0]))
    assert rows == version["metrics"]["rows"] and own == pytest.approx(version["metrics"]["roc_auc"], abs=0.01)
    assert base > 0.97 and cost == pytest.approx(base - own) and cost > 0.2
