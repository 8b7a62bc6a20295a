import re

import numpy as np
import pandas as pd
import pytest

from lunecut.data.cells.feature import Feature
from lunecut.model.export.text import to_text
from lunecut.model.rules import readable_steps
from lunecut.model.terms import Term
from lunecut.model.walk import Walker
from tests.model.lists import FEATURES, TERMS, hostile, listed, random_list, raw_of, table


def plane(bias, **weights):
    return [weights.get(f"t{index}", 0.0) for index in range(len(TERMS))], bias


def test_weights_and_threshold_are_the_hyperplane_in_the_users_units():
    frame = table(200)
    model = random_list(0, frame)
    raw = pd.DataFrame(raw_of(model, frame), columns=frame.columns)
    features = {feature.name: feature for feature in FEATURES}

    def part(weight):
        cells, feature = raw[weight.feature], features[weight.feature]
        if weight.kind == "missing":
            return cells.isna()
        if weight.kind == "category":
            return cells == feature.categories.index(weight.category)
        value = cells.fillna(feature.fill).clip(weight.low, weight.high) - weight.origin
        return value**2 if weight.kind == "square" else value

    for rule, margins in zip(readable_steps(model)[:-1], Walker(model).margins(raw.to_numpy()), strict=True):
        total = sum(weight.weight * part(weight) for weight in rule.weights)
        np.testing.assert_allclose(total - rule.threshold, margins, atol=1e-9)


@pytest.mark.parametrize(("centre", "scale"), [(0, 1), (40, 10), (2010, 3), (1.7e9, 50), (-3e-7, 1e-9)])
def test_the_rounded_text_is_still_the_hyperplane(centre, scale):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(centre, scale, (2000, 2)), columns=["a", "b"])
    features = [Feature(name=name, kind="numeric") for name in frame]
    forms = [{"kind": "value"}, {"kind": "square"}, {"kind": "value", "low": centre + scale / 3}]
    terms = [Term(feature=f, centre=centre + scale / 7, scale=scale, **form) for f in (0, 1) for form in forms]
    model = random_list(1, frame, 3, features, terms)
    for rule, margins in zip(readable_steps(model), Walker(model).margins(frame.to_numpy()), strict=False):
        claimed = eval(rule.text.replace("×", "*").replace("²", "**2"), {"max": np.maximum, **frame})
        assert np.mean(claimed == (margins > 0)) > 0.995


@pytest.mark.parametrize(
    ("step", "text"),
    [
        (plane(-1, t5=3), "visits > 5"),
        (plane(1, t5=-2), "visits < 5.5"),
        (plane(-1, t6=1), "visits < -7 or visits > 5"),
        (plane(1, t3=-1), "30 < age < 60 or age is missing"),
        (plane(-1, t0=1), "age > 60"),
        (plane(-0.5, t4=1), "age is missing"),
        (plane(0.5, t4=-1), "age is not missing"),
        (plane(-0.5, t7=1), 'plan = "basic"'),
        (plane(0.5, t7=-1), 'plan ≠ "basic"'),
        (plane(-0.5, t7=1, t8=1), 'plan in ("basic", "pro")'),
        (plane(0.5, t7=-1, t8=-1, t9=-1), 'plan not in ("basic", "pro") and plan is not missing'),
        (plane(0, t10=1), "joined > 2020-08-26"),
        (plane(1), "always"),
        (plane(-2, t7=1), "never"),
        (plane(1, t0=3, t8=-1), '0.2 × age - [plan = "pro"] > 8'),
        (plane(0, t5=-3, t1=2, t10=0.8), "-visits + 0.25 × max(age, 45) + 0.001 × days(joined - 2020-08-26) > 9"),
    ],
)
def test_how_a_step_reads(step, text):
    assert readable_steps(listed([step]))[0].text == text


def test_the_default_comes_last():
    first, last = readable_steps(listed([plane(-1, t0=1)]))
    assert (first.step, first.label, first.rows, first.purity) == (0, "yes", 10, 0.9)
    assert (last.step, last.label, last.text, last.weights, last.threshold) == (1, "no", "otherwise", [], None)


def test_the_text_export():
    assert to_text(listed([plane(-1, t5=3), plane(1, t0=3, t8=-1)])).splitlines() == [
        "The first step that holds gives the label. Numbers are rounded.",
        "",
        "0. if visits > 5",
        '   then "yes"  (10 training rows, 90.0% pure)',
        "",
        '1. if 0.2 × age - [plan = "pro"] > 8',
        '   then "maybe"  (10 training rows, 90.0% pure)',
        "",
        '2. otherwise "no"  (1 training row, 100.0% pure)',
        "",
        "[...] is 1 where it holds, and otherwise 0.",
        "",
        "A missing number counts as age = 41, visits = 3.",
    ]


def test_the_text_export_wraps_long_rules_and_loses_nothing():
    model = hostile()[1]
    text = to_text(model)
    assert max(map(len, text.splitlines())) <= 100
    assert all(rule.text in re.sub(r"\n {6}", " ", text) for rule in readable_steps(model))
