"""The evidence with Lunecut's own booster, and with LightGBM as the trees' member.

    python -m benchmarks.booster [--data business]

LightGBM gets the same columns, folds and patience, on one thread. Two thirds of at most 12,000 rows train.
"""

import argparse
import time

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.tables import labelled_tables
from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.learning.evidence import members, trees
from lunecut.learning.evidence.evidence import Evidence


class LightTrees(trees.Trees):
    def _boost(self, bins, is_category, rows):
        width, table = len(self.base), bins.T.astype(np.float32)
        settings = {"objective": "binary" if width == 1 else "multiclass", "num_class": width, "num_threads": 1}
        settings |= {"feature_fraction_bynode": 0.5, "lambda_l2": 1, "max_depth": 6, "deterministic": True}
        folds = [(np.flatnonzero(rows.folds != fold), np.flatnonzero(rows.folds == fold)) for fold in range(5)]
        self.models = lightgbm.cv(
            settings | {"verbose": -1, "early_stopping_round": 2 * trees.BATCH},
            lightgbm.Dataset(table, rows.codes, weight=rows.weights),
            trees.BATCH * trees.MAX_BATCHES,
            folds,
            return_cvbooster=True,
        )["cvbooster"].boosters
        self.gains[:] = [model.feature_importance("gain") for model in self.models]
        held_out = np.empty((width, len(rows)), np.float32)
        for model, (_, held) in zip(self.models, folds, strict=True):
            held_out[:, held] = model.predict(table[held], raw_score=True).T
        return held_out

    def scores(self, raw, linear, folds=None):
        table = self._binned(self._columns(raw, linear)).T.astype(np.float32)
        return np.atleast_2d(np.mean([model.predict(table, raw_score=True).T for model in self.models], axis=0))


def measured(frame, labels):
    train, test, codes, truth = train_test_split(frame, labels, train_size=2 / 3, stratify=labels, random_state=0)
    features = learn_features(columns := as_columns(train))
    raw, start = raw_matrix(features, columns), time.process_time()
    evidence = Evidence(features, raw, codes)
    seconds = time.process_time() - start
    chances = evidence.probabilities(raw_matrix(features, as_columns(test)))
    areas = [roc_auc_score(truth == code, own) for code, own in zip(evidence.rows.classes, chances, strict=True)]
    return {"auc": 100 * np.mean(areas), "cpu_s": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", default="business", help="a suite of tables.py, or a folder of CSV files")
    results = {}
    for name, frame, labels in labelled_tables(parser.parse_args().data, 12_000):
        for method, members.Trees in {"own": trees.Trees, "lightgbm": LightTrees}.items():
            if not results:
                measured(frame, labels)  # loads the kernels
            results[name, method] = measured(frame, labels)
    table = pd.DataFrame(results).T.unstack()
    print(table.round(2).to_string(), table.mean().round(2).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
