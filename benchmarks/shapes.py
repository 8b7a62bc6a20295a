"""Generated tables of awkward shapes, at any size."""

import gzip
import io
from functools import partial

import numpy as np
import pandas as pd

LETTERS = str.maketrans("0123456789", "etaoinsrhl")
ROLES = {"id": "order", "group": "customer", "time": "placed", "text": "note"}


def make_table(rows, numeric, categorical, classes, distinct=None):
    """Each class gathers round its own centre, and a twentieth of the labels are redrawn."""
    rng = np.random.default_rng(1)
    labels = np.arange(distinct or rows) % classes
    centres = (
        rng.normal(size=(classes, numeric + categorical)) * 5 / np.sqrt(numeric + categorical) * (1 + (classes > 9))
    )
    points = centres[labels] + rng.normal(size=(len(labels), numeric + categorical))
    table = pd.DataFrame(points.round(3)).add_prefix("x")
    for name in table.columns[numeric:]:
        table[name] = pd.cut(table[name], 8, labels=list("abcdefgh")).astype(object)
    table = table.assign(label=labels).sample(rows, replace=bool(distinct), random_state=0, ignore_index=True)
    redrawn = np.where(rng.random(rows) < 0.05, rng.integers(classes, size=rows), table.label)
    return table.assign(label=[f"c{label}" for label in redrawn])


def make_orders(rows):
    """As a company has them: an id, repeated customers, a time, many products, a note, gaps, and one rare class."""
    rng = np.random.default_rng(1)
    products, words = rng.zipf(1.3, rows) % (rows // 10), rng.zipf(1.2, (rows, 8)) % 5000
    amounts = rng.lognormal(4, 1, rows).round(2)
    risk = np.log(amounts) + rng.normal(size=rows // 10)[products] + (words == 5).any(axis=1) + rng.logistic(size=rows)
    moments = np.datetime64("2024-01-01T00:00:00") + np.sort(rng.integers(2 * 365 * 86_400, size=rows))
    return pd.DataFrame(
        {
            "order": [f"O{number}" for number in range(rows)],
            "customer": [f"C{number}" for number in rng.integers(rows // 4, size=rows)],
            "placed": moments.astype(str).astype(object),
            "amount": np.where(rng.random(rows) < 0.05, np.nan, amounts),
            "items": rng.poisson(3, rows),
            "product": [f"P{number}" for number in products],
            "channel": rng.choice(np.array(["web", "shop", "phone", None]), rows),
            "note": _sentences(words),
            "label": np.where(risk > np.quantile(risk, 0.95), "c1", "c0").astype(object),
        }
    )


def make_tickets(rows):
    """Short requests of 60 kinds. Each kind favours a few words of its own."""
    rng = np.random.default_rng(1)
    kinds = rng.integers(60, size=rows)
    own = 1000 + 20 * kinds[:, None] + rng.zipf(1.5, (rows, 9)) % 25
    words = np.where(rng.random(own.shape) < 0.3, own, rng.zipf(1.2, own.shape) % 5000)
    return pd.DataFrame(
        {"note": _sentences(words), "words": (words > 9).sum(axis=1), "label": [f"c{kind}" for kind in kinds]}
    )


def _sentences(words):
    return [" ".join(map(str, row)).translate(LETTERS) for row in (words + 100).tolist()]


SHAPES = {  # the smaller size, and the table of any size
    "tiny": (30, partial(make_table, numeric=3, categorical=1, classes=2)),
    "tall": (20_000, partial(make_table, numeric=5, categorical=1, classes=2)),
    "1,000 columns": (200, partial(make_table, numeric=1000, categorical=0, classes=2)),
    "100 classes": (1000, partial(make_table, numeric=12, categorical=0, classes=100)),
    "categories": (1000, partial(make_table, numeric=1, categorical=20, classes=3)),
    "duplicates": (5000, partial(make_table, numeric=4, categorical=1, classes=2, distinct=60)),
    "orders": (10_000, make_orders),
    "tickets": (1000, make_tickets),
}


def saved(table, form):
    if form == "ARFF":
        kinds = {name: "string" if column.dtype == object else "numeric" for name, column in table.items()}
        head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
        return f"@relation r\n{head}@data\n{table.to_csv(index=False, header=False)}".encode()
    if form == "gzipped CSV":
        return gzip.compress(saved(table, "CSV"), 1)
    file = io.BytesIO()
    {
        "CSV": lambda: table.to_csv(file, index=False),
        "Parquet": lambda: table.to_parquet(file),
        "JSON": lambda: table.to_json(file, orient="records"),
        "JSON Lines": lambda: table.to_json(file, orient="records", lines=True),
        "xlsx": lambda: table.to_excel(file, index=False),
    }[form]()
    return file.getvalue()
