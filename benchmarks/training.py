"""The default strategy beside its peers. Times are CPU seconds on one thread.

python -m benchmarks.training accuracy [--data SUITE|DIR] [--noise 0.2] [--methods ...] [--record]
python -m benchmarks.training scale [--rows 1000000]
python -m benchmarks.training confidence
"""

import argparse
import timeit
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.baselines import report
from benchmarks.common import flip_labels, peak_megabytes, timed
from benchmarks.peers import PEERS, for_peers
from benchmarks.tables import labelled_tables
from lunecut import AsymmetricClassifier
from lunecut.model.probabilities import Leads, Odds
from lunecut.model.walk import first_claims

SIZES = {"textbook": (2400, 3), "large": (None, 1)}  # the most rows, and how many of three folds are run
USUAL_SIZE = 12_000, 1
VARIANTS = {"lunecut": {}, "edited": {"edit": True}, "strict": {"strategy": "strict"}}


def scores(model, features, labels):
    probabilities = model.predict_proba(features)
    found = {
        "accuracy": 100 * np.mean(model.predict(features).ravel() == labels),
        "roc_auc": 100 * np.mean([roc_auc_score(labels == code, probabilities[:, code]) for code in set(labels)]),
        "log_loss": -np.log(probabilities[np.arange(len(labels)), labels].clip(1e-6)).mean(),
    }
    if isinstance(model, AsymmetricClassifier):
        terms, steps = model.model_.terms, model.model_.steps
        tables = sum(len({terms[index].feature for index in np.flatnonzero(step.weights)}) for step in steps)
        found |= {"steps": len(steps), "tables": tables}
    return found


def accuracy(options):
    """Trained on two thirds of each table. Noise moves training labels only."""
    max_rows, fold_count = SIZES.get(options.data, USUAL_SIZE)
    results = []
    for table, features, labels in labelled_tables(options.data, max_rows):
        folds = StratifiedKFold(3, shuffle=True, random_state=0).split(features, labels)
        for fold, (train, test) in enumerate(islice(folds, fold_count)):
            noisy = flip_labels(labels[train], options.noise, fold)
            for method in options.methods:
                if method in PEERS:
                    model, rows = PEERS[method](for_peers(features))
                else:
                    model, rows = AsymmetricClassifier(**VARIANTS[method]), features
                seconds = timed(model.fit, rows.iloc[train], noisy)[1]
                found = scores(model, rows.iloc[test], labels[test])
                results.append({"table": table, "method": method, **found, "seconds": seconds})
    name = f"training_{Path(options.data).name}" + (f"_noise_{options.noise}" if options.noise else "")
    report(name, pd.DataFrame(results).groupby(["table", "method"]).mean(), options.record)


def scale(options):
    """Lunecut runs first, so that the peak memory beside it is its own and the table's."""
    points, labels = make_classification(options.rows + 50_000, 20, n_informative=10, random_state=0)
    noisy = flip_labels(labels[: options.rows], options.noise, 0)
    for name, model in ("lunecut", AsymmetricClassifier()), ("boosting", HistGradientBoostingClassifier()):
        seconds = timed(model.fit, points[: options.rows], noisy)[1]
        found = scores(model, points[options.rows :], labels[options.rows :])
        print(name, pd.Series({"seconds": seconds, "peak MB": peak_megabytes(), **found}).round(3).to_dict())


def confidence(options):
    """The least microseconds that one call takes."""
    rng = np.random.default_rng(0)
    for steps, classes in (3, 2), (10, 6), (300, 2):
        calibrator = Leads(Odds(sharpness=[1.0] * steps, floors=[0.001] * classes), np.arange(steps + 1) % classes)
        for rows in 1, 1000:
            margins = rng.normal(-1, 3, (steps, rows))
            call = partial(calibrator.confidence, margins, first_claims(margins))
            seconds = min(timeit.repeat(call, number=5, repeat=40)) / 5
            print(f"{steps} steps, {classes} classes, {rows} rows: {1e6 * seconds:.1f}")


def main():
    tasks = {task.__name__: task for task in (accuracy, scale, confidence)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks, nargs="?", default="accuracy")
    parser.add_argument("--data", default="business", help="a suite in tables.py, or a folder of CSVs with a `label`")
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--methods", nargs="+", choices=[*VARIANTS, *PEERS], default=["lunecut"])
    parser.add_argument("--record", action="store_true", help="store the figures as the baseline")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own
    with threadpool_limits(1):
        AsymmetricClassifier().fit(np.arange(40.0).reshape(20, 2), np.arange(20) // 7)  # compiles, or loads the cache
        tasks[options.task](options)


if __name__ == "__main__":
    main()
