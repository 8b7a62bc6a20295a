"""The classifiers that Lunecut is measured beside, with their defaults and on one thread."""

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import peer_preprocessing


def for_peers(features):
    """Plain column names, dates as numbers, and empty text for a missing category."""
    table = features.set_axis([f"x{index}" for index in range(features.shape[1])], axis=1)
    for name, column in table.items():
        if column.dtype.kind == "M":
            table[name] = (column - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        else:
            table[name] = column.astype(float if column.dtype.kind in "biuf" else object)
    return table.fillna(dict.fromkeys(categorical(table), ""))


def categorical(table):
    return [name for name in table if table[name].dtype.kind != "f"]


def forest(table):
    return make_pipeline(peer_preprocessing(), RandomForestClassifier(random_state=0)), table


def logistic(table):
    """Free text as TF-IDF, and the penalty by cross-validation."""
    texts = [name for name in categorical(table) if table[name].str.count(" ").mean() >= 2]
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        *[(TfidfVectorizer(sublinear_tf=True), name) for name in texts],
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    search = LogisticRegressionCV(Cs=np.logspace(-2, 2, 5), cv=3, scoring="neg_log_loss", max_iter=300)
    return make_pipeline(encoder, search), table


def catboost(table):
    from catboost import CatBoostClassifier

    options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return CatBoostClassifier(cat_features=categorical(table), **options), table


def lightgbm(table):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1), table.astype(dict.fromkeys(categorical(table), "category"))


def ebm(table):
    """For time, three bags, and no pairs beside a column of over 200 categories."""
    from interpret.glassbox import ExplainableBoostingClassifier

    pairs = {"interactions": 0} if any(table[name].nunique() > 200 for name in categorical(table)) else {}
    return ExplainableBoostingClassifier(n_jobs=1, outer_bags=3, **pairs), table


PEERS = {peer.__name__: peer for peer in (forest, logistic, catboost, lightgbm, ebm)}
"""Each takes a table from `for_peers`, and gives a classifier and the table as that classifier wants it."""
