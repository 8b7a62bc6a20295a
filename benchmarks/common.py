"""What the benchmarks share: label noise, the peers' preprocessing and clocks."""

import time
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def flip_labels(labels, share, seed):
    """Move about `share` of the labels to another class. Returns the new labels."""
    rng = np.random.default_rng(seed)
    chosen = rng.random(len(labels)) < share
    count = labels.max() + 1
    return (labels + chosen * rng.integers(1, count, len(labels))) % count


def peer_preprocessing():
    """Median imputation, standard scaling and one-hot categories, which the peers need and Lunecut does itself."""
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((scaled, make_column_selector(dtype_include="number")), remainder=one_hot)


def timed(function, *arguments, clock=time.process_time, **keywords):
    """The function's result and the seconds it took."""
    start = clock()
    result = function(*arguments, **keywords)
    return result, clock() - start


def peak_megabytes():
    """This process's peak resident memory, on Linux."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024
