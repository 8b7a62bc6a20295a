"""The strict strategy beside its paper, the methods before it, and the default strategy.

    python -m benchmarks.strict paper [--data DIR]   # DIR holds wisconsin, cleveland, ionosphere and sonar
    python -m benchmarks.strict options              # each option of the strict strategy
    python -m benchmarks.strict speed                # against HiGHS, and with more rows
    python -m benchmarks.strict whole --data DIR     # one list for all the rows of each table

Errors are by 5-fold cross-validation. Each command prints Markdown tables.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.common import flip_labels, peer_preprocessing, timed
from benchmarks.msm import MSM, MSMT
from benchmarks.tables import labelled_tables
from lunecut.core.options.training import TrainOptions
from lunecut.data.cells.frames import as_columns
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.fit import fit_list
from lunecut.learning.training.strict.cuts import Points
from lunecut.learning.training.strict.program import Loss, Program
from lunecut.model.loading import Model

STRICT = {"strategy": "strict", "edit": False}
PAPER = {"wisconsin": "4.30%", "cleveland": "19.32%", "ionosphere": "16.57%", "sonar": "36.59%"}
OPTIONS = [
    {},
    {"selection": "validation"},
    {"selection": "both"},
    {"objective": "count"},
    {"objective": "entropy"},
    {"maximize_margin": True},
    {"l1": 10},
    {"max_weight": 10},
    {"basis": "quadratic"},
    {"target_accuracy": 0.95},
]


def friedman(rows=1024):
    x = np.random.default_rng(0).random((rows, 5))
    surface = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return pd.DataFrame(x).add_prefix("x"), (surface > 13).astype(int)


def fitted(features, labels, **options):
    """The list and the CPU seconds it took. Its classes are the labels' numbers."""
    classes = [str(label) for label in range(labels.max() + 1)]
    found, seconds = timed(fit_list, Examples(as_columns(features), labels, classes), TrainOptions(**options))
    return found.model, seconds


def by_lunecut(train, labels, test, **options):
    """The labels of `test`, and the hyperplanes, weights in a hyperplane and CPU seconds of the fit."""
    model, seconds = fitted(train, labels, **options)
    weights = sum(np.count_nonzero(step.weights) for step in model.steps) / max(len(model.steps), 1)
    return Model(model).predict(test).astype(int), (len(model.steps), weights, seconds)


def by_peer(method, train, labels, test):
    encoder = peer_preprocessing().fit(train)
    model = method().fit(encoder.transform(train), labels)
    return model.predict(encoder.transform(test)), (model.planes,)


def cross_validated(features, labels, method, repeats=1):
    """How often each row was wrong, as a share, and then the means of the method's own figures."""
    wrong, figures = np.zeros(len(labels)), []
    for seed in range(repeats):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(features, labels):
            predicted, own = method(features.iloc[train], labels[train], features.iloc[test])
            wrong[test] += (predicted != labels[test]) / repeats
            figures.append(own)
    return wrong, *np.mean(figures, axis=0)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")


def paper(folder):
    tables = labelled_tables(folder) if folder else []
    cases = [(name, PAPER[name], features, labels, {}) for name, features, labels in tables if name in PAPER]
    cases.append(("Friedman", "9.3–17.2% (26–35)", *friedman(), {}))
    cases.append(("Friedman, quadratic basis", "2.5–6.9% (4–6)", *friedman(), {"basis": "quadratic"}))
    print_header("Error (hyperplanes)", "Paper", "`max_weight=10`", "Strict", "Default", "MSM", "MSM-T")
    leads = {}
    for name, reported, features, labels, basis in cases:
        methods = [partial(by_lunecut, **STRICT, **basis, max_weight=bound) for bound in (10, None)]
        methods += [] if basis else [by_lunecut, partial(by_peer, MSM), partial(by_peer, MSMT)]
        results = [cross_validated(features, labels, method, repeats=2) for method in methods]
        cells = [f"{wrong.mean():.1%} ({planes:.1f})" for wrong, planes, *_ in results]
        print_row(name, reported, *cells, *["–"] * (5 - len(cells)))
        if not basis:
            leads[name] = [100 * (wrong - results[0][0]) for wrong, *_ in results[-2:]]
    print()
    print_header("Points by which `max_weight=10` leads", "MSM", "MSM-T")
    for name, pair in leads.items():
        print_row(name, *(f"{lead.mean():+.1f} ± {lead.std() / np.sqrt(len(lead)):.1f}" for lead in pair))
    steps = len(fitted(*load_breast_cancer(return_X_y=True), **STRICT)[0].steps)
    print(f"\nHyperplanes for all of scikit-learn's breast cancer data: {steps}")


def each_option(_):
    print_header("Option", "Error", "Hyperplanes", "Weights in each", "CPU s")
    for options in OPTIONS:
        wrong, steps, weights, seconds = cross_validated(*friedman(), partial(by_lunecut, **STRICT, **options))
        name = ", ".join(f"`{key}={value!r}`" for key, value in options.items()) or "Defaults"
        print_row(name, f"{wrong.mean():.1%}", f"{steps:.1f}", f"{weights:.1f}", f"{seconds:.2f}")


def whole_programme(points, own):
    """The paper's programme as written, in one call to HiGHS."""
    heights = np.column_stack([points, -np.ones(len(points))]) * np.where(own, -1, 1)[:, None]
    matrix = sparse.hstack([heights, -sparse.identity(len(points), format="csc")[:, own]])
    costs = np.append(np.zeros(heights.shape[1]), np.ones(own.sum()))
    return linprog(costs, matrix, -np.ones(len(points)), bounds=[(0 if cost else None, None) for cost in costs])


def speed(_):
    print_header("Rows", "One programme, HiGHS", "Lunecut's solver", "The list", "The list, 10% of labels flipped")
    for rows in (1_000, 3_000, 10_000):
        own = np.arange(rows) % 2 == 1
        # They overlap, yet w = 0 is not optimal.
        clouds = np.random.default_rng(0).normal(size=(rows, 20)) + own[:, None]
        _, whole = timed(whole_programme, clouds, own)
        _, ours = timed(Program(Points(clouds), own, Loss((1.0,))).solve, np.ones(rows))
        points, labels = friedman(rows)
        fits = [fitted(points, y, **STRICT) for y in (labels, flip_labels(labels, 0.1, 0))]
        lists = [f"{seconds:.1f} s ({len(model.steps)})" for model, seconds in fits]
        print_row(f"{rows:,}", f"{whole * 1000:.0f} ms", f"{ours * 1000:.0f} ms", *lists)


def whole_tables(folder):
    print_header("Table", "Rows", "Columns", "Hyperplanes", "Training rows right", "CPU s")
    for name, features, labels in labelled_tables(folder):
        predicted, (steps, _, seconds) = by_lunecut(features, labels, features, **STRICT)
        shape = (f"{size:,}" for size in features.shape)
        print_row(name, *shape, str(steps), f"{np.mean(predicted == labels):.2%}", f"{seconds:.0f}")


if __name__ == "__main__":
    commands = {"paper": paper, "options": each_option, "speed": speed, "whole": whole_tables}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands, nargs="?", default="paper")
    parser.add_argument("--data")
    arguments = parser.parse_args()
    if arguments.command == "whole" and not arguments.data:
        parser.error("whole needs --data")
    with threadpool_limits(1):
        fitted(*friedman(200), **STRICT)  # loads the compiled kernels before any clock starts
        commands[arguments.command](arguments.data)
