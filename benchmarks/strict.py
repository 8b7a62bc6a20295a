"""The 2012 paper's results beside Lunecut's strict and default strategies.

    python -m benchmarks.strict paper [--data DIR]   # DIR holds wisconsin, cleveland, ionosphere and sonar
    python -m benchmarks.strict options              # each option of the strict strategy
    python -m benchmarks.strict speed                # against one whole programme, and with more rows

Errors are by 5-fold cross-validation. Each command prints a Markdown table.
"""

import argparse

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from benchmarks.common import flip_labels, timed
from benchmarks.tables import labelled_tables
from lunecut.features.frames import as_columns
from lunecut.model.loading import Model
from lunecut.options.training import TrainOptions
from lunecut.training.examples import Examples
from lunecut.training.fit import fit_list
from lunecut.training.strict.program import Loss, Program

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
    return x, (surface > 13).astype(int)


def fitted(features, labels, **options):
    """The list and the CPU seconds it took. Its classes are the labels' numbers."""
    classes = [str(label) for label in range(labels.max() + 1)]
    found, seconds = timed(fit_list, Examples(as_columns(features), labels, classes), TrainOptions(**options))
    return found.model, seconds


def cross_validated(features, labels, repeats=1, **options):
    """The mean error, hyperplanes, weights in a hyperplane and CPU seconds of a fold."""
    results = []
    for seed in range(repeats):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(features, labels):
            model, seconds = fitted(features.take(train, axis=0), labels[train], **options)
            error = np.mean(Model(model).predict(features.take(test, axis=0)).astype(int) != labels[test])
            weights = sum(np.count_nonzero(step.weights) for step in model.steps) / max(len(model.steps), 1)
            results.append((error, len(model.steps), weights, seconds))
    return np.mean(results, axis=0)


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
    print_header("Error (hyperplanes)", "Paper", "Strict, `max_weight=10`", "Strict", "Default")
    for name, reported, features, labels, basis in cases:
        settings = [{**STRICT, **basis, "max_weight": 10}, {**STRICT, **basis}, *([] if basis else [{}])]
        results = [cross_validated(features, labels, repeats=2, **options) for options in settings]
        print_row(name, reported, *(f"{error:.1%} ({steps:.1f})" for error, steps, *_ in results), *["–"] * len(basis))
    steps = len(fitted(*load_breast_cancer(return_X_y=True), **STRICT)[0].steps)
    print(f"\nHyperplanes for all of scikit-learn's breast cancer data: {steps}")


def each_option():
    print_header("Option", "Error", "Hyperplanes", "Weights in each", "CPU s")
    for options in OPTIONS:
        error, steps, weights, seconds = cross_validated(*friedman(), **STRICT, **options)
        name = ", ".join(f"`{key}={value!r}`" for key, value in options.items()) or "Defaults"
        print_row(name, f"{error:.1%}", f"{steps:.1f}", f"{weights:.1f}", f"{seconds:.2f}")


def whole_programme(points, own):
    """The paper's programme as written, in one call to HiGHS."""
    heights = np.column_stack([points, -np.ones(len(points))]) * np.where(own, -1, 1)[:, None]
    matrix = sparse.hstack([heights, -sparse.identity(len(points), format="csc")[:, own]])
    costs = np.append(np.zeros(heights.shape[1]), np.ones(own.sum()))
    return linprog(costs, matrix, -np.ones(len(points)), bounds=[(0 if cost else None, None) for cost in costs])


def speed():
    print_header("Rows", "One programme, whole", "Lunecut's", "The list", "The list, 10% of labels flipped")
    for rows in (1_000, 3_000, 10_000):
        own = np.arange(rows) % 2 == 1
        clouds = (
            np.random.default_rng(0).normal(size=(rows, 20)) + own[:, None]
        )  # they overlap, yet w = 0 is not optimal
        _, whole = timed(whole_programme, clouds, own)
        _, ours = timed(Program(clouds, own, Loss((1.0,))).solve, np.ones(rows))
        points, labels = friedman(rows)
        fits = [fitted(points, y, **STRICT) for y in (labels, flip_labels(labels, 0.1, 0))]
        lists = [f"{seconds:.1f} s ({len(model.steps)})" for model, seconds in fits]
        print_row(f"{rows:,}", f"{whole * 1000:.0f} ms", f"{ours * 1000:.0f} ms", *lists)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["paper", "options", "speed"], nargs="?", default="paper")
    parser.add_argument("--data")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        fitted(*friedman(200), **STRICT)  # loads the compiled kernels before any clock starts
        {"paper": lambda: paper(arguments.data), "options": each_option, "speed": speed}[arguments.command]()
