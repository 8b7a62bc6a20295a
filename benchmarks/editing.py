"""Lunecut's editor beside cleanlab. Times are CPU seconds, on one thread with NUMBA_NUM_THREADS=1 OMP_NUM_THREADS=1.

python -m benchmarks.editing find [--data SUITE|DIR] [--noise 0.05] [--methods ...] [--record]
python -m benchmarks.editing review [--data SUITE|DIR] [--record]
python -m benchmarks.editing growth
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict

from benchmarks.baselines import report
from benchmarks.common import flip_labels, peak_megabytes, timed
from benchmarks.peers import for_peers, lightgbm
from benchmarks.tables import labelled_tables
from lunecut import SkeletonEditor
from lunecut.data.cells.frames import as_columns
from lunecut.learning.editing.answers import Line
from lunecut.learning.editing.space import editing_points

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


def with_missed_cases(truth):
    """A fifth of the rarest class is filed under the commonest."""
    is_missed = (truth == np.bincount(truth).argmin()) & (np.random.default_rng(0).random(len(truth)) < 0.2)
    return np.where(is_missed, np.bincount(truth).argmax(), truth)


def with_near_misses(points, truth):
    """A tenth of the labels go to a linear model's best other class, the more often the nearer it came."""
    beliefs = LogisticRegression(max_iter=300).fit(points, truth).predict_proba(points)
    beliefs[np.arange(len(truth)), truth] = 0
    nearness = beliefs.max(axis=1).clip(max=0.5) ** 0.5
    is_moved = np.random.default_rng(0).random(len(truth)) < nearness / (10 * nearness.mean())
    return np.where(is_moved, beliefs.argmax(axis=1), truth)


def with_patches(points, truth):
    """Around each of eight rows, three in five of the nearest hundredth of the table move on to the next class."""
    random, is_moved = np.random.default_rng(0), np.zeros(len(truth), bool)
    for centre in points[random.choice(len(truth), 8)]:
        near = np.square(points - centre).sum(axis=1).argsort()[: len(truth) // 100]
        is_moved[near] |= random.random(len(near)) < 0.6
    return (truth + is_moved) % (truth.max() + 1)


def reviewed(doubts, is_wrong, slips=0.0):
    """Which rows change after five sets of ten answers, and the estimate by then."""
    random, answers = np.random.default_rng(0), {}
    for _ in range(5):
        for row in Line(doubts, answers).questions(10).tolist():
            answers[row] = bool(is_wrong[row] ^ (random.random() < slips))
    line = Line(doubts, answers)
    changed = line.flagged.copy()
    changed[list(answers)] = list(answers.values())
    return changed, line.estimate


def reviews(features, labels, is_wrong):
    """Yields each way to review a table, with the rows that it changes and any estimate."""
    findings = SkeletonEditor().fit(features, labels).findings_
    flagged, doubts = np.isin(np.arange(len(labels)), findings.rows), findings.doubts
    yield "no answers", flagged, None
    yield "no answers, no skeleton", findings.suspicion > 0.5, None
    even = np.full(len(labels), 0.5, np.float32)
    bare = doubts and replace(doubts, chances=findings.suspicion, opposition=even, alike=doubts.alike[:, :0])
    for method, known, slips in (("answers", doubts, 0), ("answers, no skeleton", bare, 0), ("slips", doubts, 0.1)):
        yield method, *(reviewed(known, is_wrong, slips) if known else (flagged, None))


def review(options):
    """What fifty answers and the skeleton each add, and how often the interval holds the true share."""
    results = []
    for table, features, truth in labelled_tables(options.data, MAX_ROWS.get(options.data, 6000)):
        points = editing_points(as_columns(features))
        forms = {
            "clean": truth,
            "random": flip_labels(truth, options.noise, 0),
            "one_way": with_missed_cases(truth),
            "plausible": with_near_misses(points, truth),
            "patches": with_patches(points, truth),
        }
        for form, labels in forms.items():
            is_wrong = labels != truth
            for method, changed, estimate in reviews(features, labels, is_wrong):
                found = {form: 100 * (changed.mean() if form == "clean" else f1_score(is_wrong, changed))}
                if estimate:
                    found[f"{form}_held"] = 100 * (estimate.low <= is_wrong.mean() <= estimate.high)
                results.append({"table": table, "method": method, **found})
    name = f"review_{Path(options.data).name}_noise_{options.noise}"
    report(name, pd.DataFrame(results).groupby(["table", "method"]).mean(), options.record)


def find(options):
    """On each table as published, with labels moved at random, and with a fifth of its rarest class missed."""
    results = []
    for table, features, truth in labelled_tables(options.data, MAX_ROWS.get(options.data, 6000)):
        is_rare = truth == np.bincount(truth).argmin()
        for method in options.methods:
            (_, flagged), seconds = timed(METHODS[method], features, truth)
            found = {"clean_flagged": 100 * flagged.mean(), "clean_rare_flagged": 100 * flagged[is_rare].mean()}
            for name, labels in (
                ("random", flip_labels(truth, options.noise, 0)),
                ("one_way", with_missed_cases(truth)),
            ):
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
    tasks = {task.__name__: task for task in (find, review, growth)}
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
