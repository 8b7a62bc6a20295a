"""A made-up table with an id, a name, numbers, a category and a date."""

import numpy as np
import pandas as pd

FEATURES = ["debt", "region", "opened"]


def accounts(count, seed, prefix="A"):
    random = np.random.default_rng(seed)
    debt, bonus = random.normal(size=(2, count)).round(3)
    region = random.choice(["north", "south", "east"], count)
    is_bad = random.random(count) < 1 / (1 + np.exp(1.5 - 2 * debt + 2 * bonus - (region == "east")))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=count), "D")
    columns = {
        "account": [f"{prefix}{number:05}" for number in range(count)],
        "holder": [f"Holder {number}" for number in range(count)],
        "debt": debt,
        "region": region,
        "opened": days.strftime("%d/%m/%Y"),
        "bonus": bonus,
        "status": np.where(is_bad, "bad", "good"),
    }
    return pd.DataFrame(columns)


def as_rows(table):
    return {"rows": table.drop(columns="status").to_dict("records")}
