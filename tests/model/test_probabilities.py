import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList, OperatingPoint
from lunecut.model.formula import formula
from lunecut.model.probabilities import Leads, LeadsInPasses, Odds
from lunecut.model.rules import readable_steps
from lunecut.model.walk import Walker, first_claims
from tests.model.lists import in_points, raw_of, table

WILD = [0.0, 1e-300, -1e-300, 1e308, -1e308, np.inf, -np.inf, np.nan]


def random_case(seed, steps, classes, rows):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=steps + 1)
    apart = int(labels[0]) if seed % 3 == 0 and len(set(labels)) > 1 else None
    odds = Odds(sharpness=(10 ** rng.uniform(-1, 1, steps)).tolist(), floors=[0.01] * classes, apart=apart)
    odds.check(labels.tolist(), classes)
    return odds, labels, rng.normal(-1, 2, (steps, rows))


def by_definition(odds, labels, margins):
    weights = np.zeros(len(odds.floors))
    for own in set(labels):
        lead = math.inf if labels[-1] == own else -math.inf
        for label, margin in reversed(list(zip(labels, margins * odds.sharpness, strict=False))):
            lead = max(lead, margin) if label == own else min(lead, -margin)
        weights[own] = expit(lead)
    shares = weights / weights.sum()
    if odds.apart is not None:
        shares = weights * (1 - weights[odds.apart]) / np.delete(weights, odds.apart).sum()
        shares[odds.apart] = weights[odds.apart]
    return odds.floors + (1 - sum(odds.floors)) * shares


cases = given(st.integers(0, 10**6), st.sampled_from([0, 1, 3, 200]), st.integers(1, 5), st.sampled_from([0, 1, 7]))
quickly = settings(max_examples=80)


@quickly
@cases
def test_probabilities_follow_the_leads(seed, steps, classes, rows):
    odds, labels, margins = random_case(seed, steps, classes, rows)
    found = Leads(odds, labels).probabilities(margins, first_claims(margins))
    wanted = [by_definition(odds, labels, row) for row in margins.T]
    np.testing.assert_allclose(found, np.reshape(wanted, (rows, classes)), rtol=1e-9)


@quickly
@cases
def test_the_label_is_likeliest_whatever_the_margins(seed, steps, classes, rows):
    odds, labels, margins = random_case(seed, steps, classes, rows)
    rng = np.random.default_rng(seed)
    margins = np.where(rng.random(margins.shape) < 0.2, rng.choice(WILD, margins.shape), margins)
    claims = first_claims(margins)
    confidence, found = Leads(odds.model_copy(update={"apart": None}), labels).both(margins, claims)
    assert (found >= 0.01).all() and found.sum(axis=1) == pytest.approx(1)
    assert confidence.tolist() == found[np.arange(rows), labels[claims]].tolist() == found.max(axis=1).tolist()


@pytest.mark.parametrize("threshold", [None, 0.3, 0.8])
@pytest.mark.parametrize("seed", range(4))
def test_the_printed_formula_gives_the_label_and_the_probability(seed, threshold):
    frame = table(200)
    model = in_points(seed, frame, ("no", "yes"), floor=0.02 * (seed % 2))
    model = model.decided(threshold and OperatingPoint(label=seed % 2, threshold=threshold))
    walker, raw, text = Walker(model), raw_of(model, frame), " ".join(formula(model))
    *rules, _ = readable_steps(model)
    margins = (walker.margins(raw) - walker.biases).T - [rule.cut_off for rule in rules]
    name, lead = re.search(r'The lead of "(\w+)" is (.*?)\. ', text).groups()
    chance = re.search(r'The chance of "\w+" is (.*?)\. So', text)[1].replace("%", "/100").replace("^", "**")
    leads = [eval(re.sub(r"margin (\d)", r"row[\1]", lead), {"row": row}) for row in margins]
    label = model.classes.index(name)
    wanted = walker.probabilities_of(raw)[:, label]
    assert [eval(chance, {"lead": lead}) for lead in leads] == pytest.approx(wanted, abs=1e-4)
    assert walker.steps_of(raw).tolist() == first_claims(margins.T + 1e-9).tolist()
    assert ((walker.labels[walker.steps_of(raw)] == label) == (wanted >= (threshold or 0.5))).all()


@quickly
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(0, 4), st.integers(1, 6), st.sampled_from([0, 1, 30]))
def test_a_list_in_passes_gets_its_probabilities_from_the_first_pass(seed, classes, more, passes, rows):
    rng = np.random.default_rng(seed)
    first = rng.permutation(np.append(np.arange(classes), rng.integers(classes, size=more)))
    labels, drops = np.append(np.tile(first, passes), rng.choice(first)), np.arange(passes) ** 2
    odds = Odds(sharpness=[0.7] * (len(labels) - 1), floors=[0.01] * classes)
    margins = np.vstack(rng.normal(-6, 5, (len(first), rows)).round(seed % 2) + drops[:, None, None])
    leads, claims = LeadsInPasses(odds, labels, drops), first_claims(margins)
    found = leads.probabilities(margins[: len(first)], claims)
    assert np.array_equal(leads.claims(margins[: len(first)]), claims)
    assert found.ravel() == pytest.approx(np.ravel([by_definition(odds, labels, row) for row in margins.T]))


def test_steps_that_share_a_scorecard_act_as_copies_of_it():
    frame = table(100)
    model = in_points(0, frame, ("no", "yes", "maybe"))
    copies = [step.model_copy(update={"bias": step.bias + 30}) for step in model.steps]
    shared = [step.model_copy(update={"weights": [], "scorecard_of": place}) for place, step in enumerate(copies)]
    odds = model.calibration.model_copy(update={"sharpness": model.calibration.sharpness * 2})
    long, short = (
        DecisionList.checked(model.model_dump() | {"steps": model.steps + more, "calibration": odds})
        for more in (copies, shared)
    )
    raw = raw_of(model, frame)
    assert Walker(short).probabilities_of(raw) == pytest.approx(Walker(long).probabilities_of(raw))
    for rule, copy in zip(readable_steps(short)[5:10], readable_steps(long)[5:10], strict=True):
        assert (rule.scorecard_of, rule.scorecard, rule.cut_off) == (rule.step - 5, [], copy.cut_off)
        assert rule.threshold == pytest.approx(copy.threshold)
    with pytest.raises(InvalidInput, match="earlier step"):
        DecisionList.checked(model.model_dump() | {"steps": shared})


@pytest.mark.parametrize("fault", [{"sharpness": [0.0]}, {"sharpness": []}, {"floors": [0.6, 0.6]}, {"apart": 2}])
def test_unusable_odds_are_refused(fault):
    sound = {"sharpness": [1.0], "floors": [0.0, 0.1]}
    Odds.checked(sound).check([1, 0], 2)
    with pytest.raises((InvalidInput, ValueError)):
        Odds.checked(sound | fault).check([1, 0], 2)
