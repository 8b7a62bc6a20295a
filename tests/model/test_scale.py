"""Scores on the user's scale, and reasons in the user's words."""

import re

import numpy as np
import pytest

from lunecut.core.options.training import Reason, Scale
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import OperatingPoint
from lunecut.model.formula import formula
from lunecut.model.loading import Model
from lunecut.model.walk import Walker
from tests.model.lists import every_calibration, in_points, raw_of, table

FRAME = table(200)


def scaled(model, label="a", double=40):
    return model.model_copy(update={"scale": Scale(label=label, score=600, odds=50, double=double)})


def test_a_score_follows_the_odds_of_its_class():
    for model in every_calibration(FRAME).values():
        chances, scores = Model(model).predict_proba(FRAME)[:, 0], Model(scaled(model)).scores(FRAME)
        is_open = (chances > 1e-6) & (chances < 1 - 1e-6)
        odds = chances[is_open] / (1 - chances[is_open])
        assert scores[is_open] == pytest.approx(600 + 40 * np.log2(odds / 50))
        assert np.isfinite(scores).all()
        assert Model(scaled(model)).scores(FRAME[:1]) == pytest.approx(scores[:1])


def test_without_a_scale_there_are_no_scores():
    with pytest.raises(InvalidInput, match="no scale"):
        Model(in_points(0, FRAME, "ab")).scores(FRAME)


@pytest.mark.parametrize("label", "ab")
@pytest.mark.parametrize(
    "decision", [None, OperatingPoint(label=0, threshold=0.3), OperatingPoint(label=1, threshold=0.3)]
)
@pytest.mark.parametrize(("floor", "double"), [(0, 20), (0, 5), (0.05, 20)])
def test_the_formula_gives_the_score_and_its_cut_off(label, decision, floor, double):
    model = scaled(in_points(0, FRAME, "ab", floor, steps=1).decided(decision), label, double)
    words, scores = " ".join(formula(model)), Model(model).scores(FRAME)
    given, side, cut_off = re.search(r'A row is "(.)" (above|below) a score of ([\d.]+)\.', words).groups()
    assert ((scores > float(cut_off)) == (side == "above")).tolist() == (Model(model).predict(FRAME) == given).tolist()
    points = Walker(model).margins(raw_of(model, FRAME))[0] - model.steps[0].bias
    if floor:
        places, listed = np.array(re.findall(r"(-?[\d.]+) gives (-?\d+)", words), float).T
        order, is_seen = points.argsort(), (places > np.quantile(points, 0.1)) & (places < np.quantile(points, 0.9))
        assert is_seen.sum() > 2
        assert np.interp(places[is_seen], points[order], scores[order]) == pytest.approx(listed[is_seen], abs=0.15)
    else:
        base, sign, rate = re.search(r"That is (\S+) ([-+]) (?:(\S+) × )?points\.", words).groups()
        assert float(base) + float(sign + (rate or "1")) * points == pytest.approx(scores, abs=0.006)


@pytest.mark.parametrize("reasons_for", [None, "b"])
def test_reasons_are_the_features_that_speak_most_for_the_class(reasons_for):
    model = Model(in_points(2, FRAME, "abc", steps=6))
    for reasons, found in zip(model.reasons(FRAME, 2, reasons_for), model.explain(FRAME, reasons_for), strict=True):
        strongest = sorted(
            (each for each in found["features"] if each["share"] > 1e-8), key=lambda each: -each["share"]
        )
        assert reasons == [Reason(wording=each["feature"]) for each in strongest[:2]]


def test_features_with_one_reason_count_together():
    usage = Reason(code="U", wording="Use of the service")
    model = Model(in_points(0, FRAME, "ab").model_copy(update={"reasons": {"visits": usage, "plan": usage}}))
    for reasons, found in zip(model.reasons(FRAME, 4), model.explain(FRAME), strict=True):
        share = sum(each["share"] for each in found["features"] if each["feature"] in ("visits", "plan"))
        assert reasons.count(usage) == (share > 1e-8)
    assert 'visits: "U" "Use of the service"' in model.to_text()
