"""Routing short texts among many classes, beside a linear SVM. Times are CPU seconds on one thread.

python -m benchmarks.tickets CSV

CSV has the columns `text` and `label`. Rows without a label are strays, of no class, and are only predicted.
"""

import argparse
import re

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.common import timed
from lunecut import AsymmetricClassifier

PRECISION, SHARE = 0.97, 0.9


def svm(texts, labels):
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, letters), LinearSVC()).fit(texts, labels)
    return lambda asked: (model.predict(asked), np.ptp(np.sort(model.decision_function(asked))[:, -2:], axis=1))


def lunecut(texts, labels):
    model = AsymmetricClassifier().fit(texts.to_frame(), labels)
    return lambda asked: (model.predict(asked.to_frame()), model.predict_proba(asked.to_frame()).max(axis=1))


def misspelt(texts):
    """Every word of five letters or more loses one from its middle."""
    return texts.map(lambda text: re.sub(r"\b(\w\w)\w(\w\w+)", r"\1\2", text))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv")
    table = pd.read_csv(parser.parse_args().csv, dtype=object)
    strays, table = table.text[table.label.isna()], table.dropna()
    known, test = train_test_split(table, train_size=2 / 3, stratify=table.label, random_state=0)
    print("| | Accuracy | Misspelt | Routed | Strays | Seconds |\n|---|---|---|---|---|---|")
    for fit in (lunecut, svm):
        fit(known.text[:1000], known.label[:1000])  # which loads the kernels
        answer, seconds = timed(fit, known.text, known.label)
        labels, confidence = answer(test.text)
        right = (labels == test.label.to_numpy())[np.argsort(-confidence)]
        routed = np.flatnonzero(right.cumsum() / np.arange(1, len(right) + 1) >= PRECISION).max(initial=0) + 1
        taken = np.mean(answer(strays)[1] >= np.quantile(confidence, 1 - SHARE)) if len(strays) else np.nan
        shares = right.mean(), np.mean(answer(misspelt(test.text))[0] == test.label), routed / len(right), taken
        print(f"| {fit.__name__} | {' | '.join(f'{100 * share:.1f}' for share in shares)} | {seconds:.1f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
