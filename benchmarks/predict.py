"""Predicting in Python, beside CatBoost and LightGBM, each on one thread and given the frame that it likes best.

python -m benchmarks.predict [TABLE ...]
"""

import argparse
import timeit
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.peers import PEERS, for_peers
from benchmarks.tables import SUITES
from lunecut import AsymmetricClassifier, load_model

SIZES = (1, 1000, 100_000)


def seconds(calls):
    """The least of several rounds, in which the calls take turns."""
    counts = [max(1, round(0.01 / timeit.timeit(call, number=1))) for call in calls]
    return np.min([[timeit.timeit(c, number=n) / n for c, n in zip(calls, counts, strict=True)] for _ in range(5)], 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["credit", "hotels", "telco_churn"])
    threadpool_limits(1)
    print("| Table | Rows | `load_model` | `AsymmetricClassifier` | CatBoost | LightGBM |\n|---|---|---|---|---|---|")
    for name in parser.parse_args().tables:
        frame = SUITES["business"][name]().head(5000)
        labels = pd.factorize(frame.pop("label"))[0]
        ours = AsymmetricClassifier().fit(frame, labels)
        (catboost, for_catboost), (lightgbm, for_lightgbm) = (
            PEERS[peer](for_peers(frame)) for peer in ("catboost", "lightgbm")
        )
        predictors = [
            (load_model(ours.model_.model_dump_json().encode()).predict_proba, frame),
            (ours.predict_proba, frame),
            (partial(catboost.fit(for_catboost, labels).predict_proba, thread_count=1), for_catboost),
            (lightgbm.fit(for_lightgbm, labels).predict_proba, for_lightgbm),
        ]
        for size in SIZES:
            rows = np.random.default_rng(0).integers(len(frame), size=size)
            times = seconds([partial(predict, table.iloc[rows]) for predict, table in predictors])
            print(f"| {name} | {size:,} | {' | '.join(f'{1000 * each:.3g}' for each in times)} |", flush=True)


if __name__ == "__main__":
    main()
