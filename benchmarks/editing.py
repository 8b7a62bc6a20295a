"""Lunecut's editor beside cleanlab on a random forest and imbalanced-learn's ENN.

    python -m benchmarks.editing find   [--noise 0.2] [--data DIR]    flipped labels: F1, false alarms, time
    python -m benchmarks.editing rare   [--data DIR]                  a rare class: kept when clean, found when missed
    python -m benchmarks.editing large  [--noise 0.2] [--data DIR]    whole large tables: time beside cleanlab
    python -m benchmarks.editing growth                               100,000 and a million rows: time and memory

Set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1 for one-thread figures. Times are CPU seconds.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict

from benchmarks.common import flip_labels, peak_megabytes, peer_preprocessing, timed
from benchmarks.tables import labelled_tables
from lunecut import SkeletonEditor

SMALL_ROWS = 2400


def dropped(sampler, features, labels):
    sampler.fit_resample(features, labels)
    return ~np.isin(np.arange(len(labels)), sampler.sample_indices_)


def by_lunecut(features, encoded, labels):
    return dropped(SkeletonEditor(), features, labels)


def by_vote(features, encoded, labels):
    return dropped(SkeletonEditor(rule="vote"), features, labels)


def by_enn(features, encoded, labels):
    from imblearn.under_sampling import EditedNearestNeighbours

    return dropped(EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode"), encoded, labels)


def by_cleanlab(features, encoded, labels):
    from cleanlab.filter import find_label_issues

    forest = RandomForestClassifier(random_state=0)
    return find_label_issues(labels, cross_val_predict(forest, encoded, labels, method="predict_proba"), n_jobs=1)


METHODS = {"lunecut": by_lunecut, "lunecut vote": by_vote, "enn": by_enn, "cleanlab": by_cleanlab}


def generated(rows, **options):
    features, labels = make_classification(rows, 20, n_informative=10, flip_y=0, random_state=0, **options)
    return f"generated {rows:,} x 20", pd.DataFrame(features), labels


def trials(table, methods, labellings):
    """Each method on each (kind, labels) of a table, whose own labels count as the truth."""
    name, features, truth = table
    encoded = peer_preprocessing().fit_transform(features)
    for method in methods:
        METHODS[method](features[:200], encoded[:200], np.arange(len(truth[:200])) % 2)  # imports and compiles
        for labels in labellings:
            flagged, seconds = timed(METHODS[method], features, encoded, labels)
            yield {"table": name, "method": method}, flagged, labels != truth, seconds


def scores(flagged, wrong, seconds):
    return {"F1": 100 * f1_score(wrong, flagged), "seconds": seconds}


def find(options):
    for table in labelled_tables(options.data, SMALL_ROWS):
        labellings = [table[2], *(flip_labels(table[2], options.noise, seed) for seed in range(2))]
        for trial, flagged, wrong, seconds in trials(table, METHODS, labellings):
            yield trial | (scores(flagged, wrong, seconds) if wrong.any() else {"% of clean": 100 * flagged.mean()})


def rare(options):
    """A fifth of the smallest class is filed under the largest. Copies of a row are dropped first."""
    tables = labelled_tables(options.data) if options.data else [generated(8000, weights=[0.97])]
    for name, features, truth in tables:
        is_first = ~features.assign(label=truth).duplicated().to_numpy()
        features, truth = features[is_first], truth[is_first]
        is_rare, largest = truth == np.bincount(truth).argmin(), np.bincount(truth).argmax()
        missed = [is_rare & (np.random.default_rng(seed).random(len(truth)) < 0.2) for seed in range(3)]
        labellings = [truth, *(np.where(rows, largest, truth) for rows in missed)]
        for trial, flagged, wrong, seconds in trials((name, features, truth), ["lunecut", "cleanlab"], labellings):
            kept = 100 * (1 - flagged[is_rare].mean())
            yield trial | (scores(flagged, wrong, seconds) if wrong.any() else {"% of rare kept": kept})


def large(options):
    for table in labelled_tables(options.data) if options.data else [generated(100_000)]:
        for trial, *outcome in trials(table, ["lunecut", "cleanlab"], [flip_labels(table[2], options.noise, 0)]):
            yield trial | (scores(*outcome) if options.noise else {"seconds": outcome[-1]})


def growth(options):
    by_lunecut(generated(200)[1], None, np.arange(200) % 2)
    for rows in (100_000, 1_000_000):
        name, features, truth = generated(rows)
        labels = flip_labels(truth, options.noise, 0)
        flagged, seconds = timed(by_lunecut, features, None, labels)
        outcome = scores(flagged, labels != truth, seconds)
        yield {"table": name, "method": "lunecut", "peak MB": peak_megabytes()} | outcome


def main():
    tasks = {task.__name__: task for task in (find, rare, large, growth)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks, nargs="?", default="find")
    parser.add_argument("--noise", type=float, default=0.2, help="the share of labels to flip")
    parser.add_argument("--data", help="a folder of NAME.csv[.gz] tables with a `label` column")
    options = parser.parse_args()
    results = pd.DataFrame(tasks[options.task](options)).groupby(["table", "method"], sort=False).mean()
    print(results.round(3).to_string(), end="\n\n")
    print(results.groupby("method", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
