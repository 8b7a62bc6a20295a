"""Lunecut's editor beside cleanlab. Times are CPU seconds, on one thread with NUMBA_NUM_THREADS=1 OMP_NUM_THREADS=1.

python -m benchmarks.editing find [--data SUITE|DIR] [--noise 0.05] [--methods ...] [--record]
python -m benchmarks.editing growth
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict

from benchmarks.baselines import report
from benchmarks.common import flip_labels, peak_megabytes, timed
from benchmarks.peers import for_peers, lightgbm
from benchmarks.tables import labelled_tables
from lunecut import SkeletonEditor

MAX_ROWS = {"textbook": 2400}


def by_lunecut(features, labels, **options):
    """Each row's suspicion, and whether it is flagged."""
    editor = SkeletonEditor(**options).fit(features, labels)
    return editor.findings_.suspicion, np.isin(np.arange(len(labels)), editor.flagged_indices_)


def by_cleanlab(features, labels):
    from cleanlab.filter import find_label_issues

    model, rows = lightgbm(for_peers(features))
    beliefs = cross_val_predict(
        model.set_params(learning_rate=0.05, num_leaves=15), rows, labels, method="predict_proba"
    )
    return 1 - beliefs[np.arange(len(labels)), labels], find_label_issues(labels, beliefs, n_jobs=1)


METHODS = {"lunecut": by_lunecut, "vote": lambda *table: by_lunecut(*table, rule="vote"), "cleanlab": by_cleanlab}


def find(options):
    """On each table as published, with labels moved at random, and with a fifth of its rarest class missed."""
    results = []
    for table, features, truth in labelled_tables(options.data, MAX_ROWS.get(options.data, 6000)):
        is_rare = truth == np.bincount(truth).argmin()
        missed = np.where(
            is_rare & (np.random.default_rng(0).random(len(truth)) < 0.2), np.bincount(truth).argmax(), truth
        )
        for method in options.methods:
            (_, flagged), seconds = timed(METHODS[method], features, truth)
            found = {"clean_flagged": 100 * flagged.mean(), "clean_rare_flagged": 100 * flagged[is_rare].mean()}
            for name, labels in (("random", flip_labels(truth, options.noise, 0)), ("one_way", missed)):
                if (wrong := labels != truth).any():
                    suspicion, flagged = METHODS[method](features, labels)
                    found[f"{name}_ranking"] = 100 * average_precision_score(wrong, suspicion)
                    found[f"{name}_f1"] = 100 * f1_score(wrong, flagged)
            results.append({"table": table, "method": method, **found, "seconds": seconds})
    name = f"editing_{Path(options.data).name}_noise_{options.noise}"
    report(name, pd.DataFrame(results).set_index(["table", "method"]), options.record)


def growth(options):
    for rows in (100_000, 1_000_000):
        features, truth = make_classification(rows, 20, n_informative=10, flip_y=0, random_state=0)
        labels = flip_labels(truth, options.noise, 0)
        (_, flagged), seconds = timed(by_lunecut, features, labels)
        score = 100 * f1_score(labels != truth, flagged)
        print(f"{rows:,} rows: {seconds:.1f} s, {peak_megabytes():,.0f} MB, F1 {score:.1f}")


def main():
    tasks = {task.__name__: task for task in (find, growth)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=tasks, nargs="?", default="find")
    parser.add_argument("--data", default="business", help="a suite in tables.py, or a folder of CSVs with a `label`")
    parser.add_argument("--noise", type=float, default=0.05, help="the share of labels to move at random")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["lunecut"])
    parser.add_argument("--record", action="store_true", help="store the figures as the baseline")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers' own
    by_lunecut(np.arange(80.0).reshape(40, 2), np.arange(40) // 20)  # compiles, or loads the cache
    tasks[options.task](options)


if __name__ == "__main__":
    main()
