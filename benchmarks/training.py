"""The default strategy beside scikit-learn's classifiers. Times are CPU seconds on one thread.

python -m benchmarks.training accuracy [--noise 0.2] [--data DIR] [--max-rows 2400] [--folds 3] [--peers forest svm]
python -m benchmarks.training scale [--rows 1000000]
python -m benchmarks.training confidence
"""

import argparse
import timeit
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.common import flip_labels, labelled_tables, peak_megabytes, peer_preprocessing, timed
from lunecut import AsymmetricClassifier
from lunecut.model.probabilities import Calibration, Calibrator
from lunecut.model.walk import first_claims

PEERS = {"forest": RandomForestClassifier, "svm": SVC, "boosting": HistGradientBoostingClassifier}


def scores(model, features, labels):
    right = model.predict(features) == labels
    found = {"accuracy": 100 * right.mean()}
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(features)
        confidence = probabilities.max(axis=1)
        bins = np.minimum(10 * confidence, 9).astype(int)
        found["calibration error"] = 100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(labels)
        if probabilities.shape[1] == 2:
            rare = np.bincount(labels).argmin()
            found["average precision"] = average_precision_score(labels == rare, probabilities[:, rare])
    if isinstance(model, AsymmetricClassifier):
        weights = sum(np.count_nonzero(step.weights) for step in model.model_.steps)
        found |= {"steps": model.n_steps_, "weights": weights, "terms": len(model.model_.terms)}
    return found


def accuracy(options):
    """Three stratified folds of each table. Noise flips training labels only."""
    models = {name: make_pipeline(peer_preprocessing(), PEERS[name](random_state=0)) for name in options.peers}
    models["lunecut"] = AsymmetricClassifier(strategy=options.strategy, edit=options.edit or "auto")
    results = []
    for table, features, labels in labelled_tables(options.data, options.max_rows):
        folds = StratifiedKFold(3, shuffle=True, random_state=0).split(features, labels)
        for fold, (train, test) in enumerate(islice(folds, options.folds)):
            noisy = flip_labels(labels[train], options.noise, fold)
            for name, model in models.items():
                seconds = timed(model.fit, features.iloc[train], noisy)[1]
                found = scores(model, features.iloc[test], labels[test])
                results.append({"table": table, "model": name, "seconds": seconds, **found})
    means = pd.DataFrame(results).groupby(["table", "model"], sort=False).mean()
    print(means.round(3).to_string(na_rep=""), means.groupby("model").mean().round(3).to_string(na_rep=""), sep="\n\n")


def scale(options):
    """Lunecut runs first, so that the peak memory beside it is its own and the table's."""
    points, labels = make_classification(options.rows + 50_000, 20, n_informative=10, random_state=0)
    noisy = flip_labels(labels[: options.rows], options.noise, 0)
    for name, model in ("lunecut", AsymmetricClassifier()), ("boosting", PEERS["boosting"](random_state=0)):
        seconds = timed(model.fit, points[: options.rows], noisy)[1]
        found = scores(model, points[options.rows :], labels[options.rows :])
        print(name, pd.Series({"seconds": seconds, "peak MB": peak_megabytes(), **found}).round(3).to_dict())


def confidence(options):
    """The least microseconds that one call takes."""
    rng = np.random.default_rng(0)
    for steps, classes in (3, 2), (10, 6), (300, 2):
        shares = rng.dirichlet(np.ones(classes), steps + 1).tolist()
        calibrator = Calibrator(Calibration(sharpness=[1.0] * steps, shares=shares), np.arange(steps + 1) % classes)
        for rows in 1, 1000:
            margins = rng.normal(-1, 3, (steps, rows))
            call = partial(calibrator.confidence, margins, first_claims(margins))
            seconds = min(timeit.repeat(call, number=5, repeat=40)) / 5
            print(f"{steps} steps, {classes} classes, {rows} rows: {1e6 * seconds:.1f}")


def main():
    tasks = {task.__name__: task for task in (accuracy, scale, confidence)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks, nargs="?", default="accuracy")
    parser.add_argument("--data", help="a folder of NAME.csv[.gz] tables with a `label` column")
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--max-rows", type=int, default=2400, help="0 takes every row")
    parser.add_argument("--folds", type=int, default=3, help="how many of the three folds to run")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["forest", "svm"])
    parser.add_argument("--strategy", choices=["auto", "strict"], default="auto")
    parser.add_argument("--edit", action="store_true", help="always edit first")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    with threadpool_limits(1):
        AsymmetricClassifier().fit(np.arange(40.0).reshape(20, 2), np.arange(20) // 7)  # compiles, or loads the cache
        tasks[options.task](options)


if __name__ == "__main__":
    main()
