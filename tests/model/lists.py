"""Lists with every form of term, and rows to walk them with."""

from functools import cache

import numpy as np
import pandas as pd

from lunecut.data.cells.feature import Feature
from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.schema import raw_matrix
from lunecut.learning.training.classifier import AsymmetricClassifier
from lunecut.model.decision_list import TIE, DecisionList, Ending, OperatingPoint, Step
from lunecut.model.doubt import Doubt
from lunecut.model.probabilities import Odds
from lunecut.model.soft_list import SoftShares
from lunecut.model.terms import Encoder, Term
from lunecut.model.walk import Walker

FEATURES = [
    Feature(name="age", kind="numeric", fill=41.0, low=18, high=90),
    Feature(name="visits", kind="numeric", fill=3.0, low=0, high=9),
    Feature(name="plan", kind="categorical", categories=["basic", "plus", "pro"]),
    Feature(name="joined", kind="numeric", fill=18_500.0, low=17_000, high=20_000, date_format="%d/%m/%Y"),
]
TERMS = [
    Term(feature=0, kind="value", centre=45, scale=15),
    Term(feature=0, kind="value", centre=52, scale=8, low=45),
    Term(feature=0, kind="value", centre=30, scale=6, high=35),
    Term(feature=0, kind="square", centre=45, scale=15, low=25, high=70),
    Term(feature=0, kind="missing"),
    Term(feature=1, kind="value", centre=4, scale=3),
    Term(feature=1, kind="square", centre=-1, scale=6),
    Term(feature=2, kind="category", category=0),
    Term(feature=2, kind="category", category=2),
    Term(feature=2, kind="missing"),
    Term(feature=3, kind="value", centre=18_500, scale=800),
    Term(feature=3, kind="value", centre=18_400, scale=200, low=18_000, high=18_700),
]

SCORECARD_TERMS = [
    *TERMS,
    Term(feature=2, kind="points", points=((0, 1.5), (1, -0.7))),
    *(
        Term(feature=3, kind="points", cycle=cycle, points=tuple(enumerate(np.cos(3.0 * np.arange(count)).tolist())))
        for cycle, count in (("weekday", 7), ("month", 12), ("hour", 24))
    ),
]


@cache
def trained(classes=2):
    """A frame, its labels and the default model of them."""
    frame = table(300, seed=1).drop(columns="joined")
    score = frame.age.fillna(70) / 15 + (frame.plan == "pro") - (frame.visits - 4) ** 2 / 9
    labels = pd.qcut(score, classes, labels=list("abcdef")[:classes]).astype(str)
    return frame, labels, AsymmetricClassifier(random_state=0).fit(frame, labels).model_


def listed(planes, features=FEATURES, terms=TERMS, classes=("no", "yes", "maybe")):
    """A list of the given (weights, bias) planes. It can be walked, but its probabilities mean nothing."""
    steps = [
        Step(weights=list(weights), bias=bias, label=(index + 1) % len(classes), rows=10, purity=0.9)
        for index, (weights, bias) in enumerate(planes)
    ]
    parts = {"features": features, "terms": terms, "classes": list(classes), "steps": steps}
    shares = [[1 / len(classes)] * len(classes)] * (len(steps) + 1)
    parts["calibration"] = SoftShares(sharpness=[1.0] * len(steps), shares=shares)
    return DecisionList.model_construct(**parts, default=Ending(label=0, rows=1, purity=1.0))


def random_list(seed, frame, steps=5, features=FEATURES, terms=TERMS, **rest):
    """Each step would claim about a fifth of the frame."""
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(steps, len(terms))) * (rng.random((steps, len(terms))) < 0.8)
    heights = Encoder(features, terms).encode(raw_matrix(features, as_columns(frame))) @ weights.T
    biases = -np.quantile(heights, 0.8, axis=0) + 1e-6
    return listed(zip(weights, biases, strict=True), features, terms, **rest)


def in_points(seed, frame, classes, floor=0.0, steps=5):
    """A list of scorecards with every form of term, whose probabilities follow its leads."""
    terms = [*SCORECARD_TERMS, Term(feature=1, kind="code", code=9)]
    model = random_list(seed, frame, steps, terms=terms, classes=classes)
    scaled = [
        step.model_copy(
            update={"weights": [20 * w for w in step.weights], "bias": TIE + round(20 * step.bias), "spread": 30}
        )
        for step in model.steps
    ]
    odds = Odds(sharpness=[np.log(2) / 20] * steps, floors=[floor] * len(classes))
    return DecisionList(**dict(model) | {"steps": scaled, "calibration": odds})


def decided(seed, frame, classes, root):
    """A list with every form of term and soft shares, and a decision for a third of the frame."""
    model, rng = random_list(seed, frame, terms=SCORECARD_TERMS, classes=classes), np.random.default_rng(seed)
    labels = [ending.label for ending in model.endings]
    shares = 0.9 * np.eye(len(classes))[labels] + 0.1 * rng.dirichlet(np.ones(len(classes)), len(labels))
    calibration = SoftShares(sharpness=rng.uniform(0.3, 30, 5).tolist(), shares=shares.tolist(), root=root)
    model, label = model.model_copy(update={"calibration": calibration}), seed % len(classes)
    calibrator = (walker := Walker(model)).calibrator
    chances = np.unique(calibrator.chances(walker.margins(raw_of(model, frame)))[label].round(6))
    threshold = chances[2 * len(chances) // 3 :][:2].mean()
    return model.model_copy(update={"decision": OperatingPoint(label=label, threshold=threshold)})


def every_calibration(frame):
    """By name, lists that between them take every way from margins to a label and probabilities."""

    def changed(model, **fields):
        return model.model_copy(update={"calibration": model.calibration.model_copy(update=fields)})

    shared = in_points(4, frame, "abcdefg", steps=6)
    again = [
        step.model_copy(update={"weights": [], "scorecard_of": place, "bias": step.bias + 15 * turn})
        for turn in (1, 2, 3)
        for place, step in enumerate(shared.steps)
    ]
    lists = {
        "one step": in_points(0, frame, "ab", steps=1),
        "two classes": in_points(1, frame, "ab", 0.03, steps=3),
        "three classes": in_points(2, frame, "abc", 0.02, steps=6),
        "a class without a step": in_points(3, frame, "abcd", 0.01, steps=2),
        "a class apart": changed(in_points(3, frame, "abc", steps=4), apart=2),
        "shared scorecards": changed(
            shared.model_copy(update={"steps": shared.steps + again}), sharpness=[np.log(2) / 20] * 24
        ),
    }
    for name, model in list(lists.items()):
        lists[f"{name}, decided"] = model.decided(OperatingPoint(label=1, threshold=0.21))
    lists["a threshold under the floor"] = lists["two classes"].decided(OperatingPoint(label=1, threshold=0.01))
    for seed, (classes, root) in enumerate([("ab", True), ("abc", True), ("abcd", False)]):
        lists[f"soft {classes}, decided"] = decided(seed, frame, classes, root)
        lists[f"soft {classes}"] = lists[f"soft {classes}, decided"].decided(None)
    for name in ("two classes", "three classes", "soft abc"):
        lists[f"{name}, in doubt"] = lists[name].decided(Doubt(threshold=0.613, otherwise="someone's to say"))
    return lists


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(17_000 * 86_400, 20_000 * 86_400, rows).astype("datetime64[s]")
    columns = {
        "age": np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(18, 90, rows)),
        "visits": rng.integers(0, 10, rows),
        "plan": rng.choice(np.array(["basic", "plus", "pro", "new", None, "", " pro"][: 7 if seed == 0 else 3]), rows),
        "joined": np.where(rng.random(rows) < 0.1, None, seconds.astype(str)),
    }
    return pd.DataFrame(columns)


def raw_of(model, frame):
    return raw_matrix(model.features, as_columns(frame))


def walked(model, frame):
    """The step and the label of each row."""
    walker = Walker(model)
    raw = raw_of(model, frame)
    return walker.walk(raw)[1].tolist(), [model.given_labels[label] for label in walker.labels_of(raw)]


def hostile():
    """A frame and a list whose names, categories and labels are all awkward."""
    texts = [
        "it's",
        'say "hi"',
        "'); DROP TABLE t; --",
        "back\\slash\\",
        "100%s :x ?",
        "naïve 漢字",
        "two\nlines",
        "/* */",
    ]
    names = [*texts, "label", "step", "select", "Constant_0"]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice([*texts, "unseen", None], 200) for name in names})
    features = [Feature(name=name, kind="categorical", categories=texts) for name in names]
    terms = [Term(feature=f, kind="category", category=c) for f in range(len(names)) for c in range(len(texts))]
    return frame, random_list(0, frame, 8, features, terms, classes=texts)
