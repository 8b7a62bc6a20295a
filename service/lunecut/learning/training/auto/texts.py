"""What is particular to free text in a list of scorecards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.members import Members
from lunecut.learning.training.auto.design import Design
from lunecut.learning.training.auto.objective import Cards
from lunecut.learning.training.grown import Grown
from lunecut.learning.training.leads import Reading
from lunecut.model.probabilities import Leads, Odds
from lunecut.model.terms import Encoder, Term

SPREAD_ROWS = 2048
ROUNDS = 20  # of half the way, since each class's move takes from the others


def are_all(inputs: Sequence[Input]) -> bool:
    """Whether the table offers nothing but words."""
    return all(each.kind == "text" and not each.has_gaps for each in inputs)


def own_cards(design: Design, class_weights: Floats, floor: float) -> Cards:
    """For such a table the texts member is a contest of scorecards already. To fit it again would only add chance."""
    count = len(class_weights)
    weights = np.zeros((count, design.size))
    for table in design.tables:
        weights[np.arange(count), table.scores] = 1
    biases = sum(text.biases[:, 0] for text in design.members.linear.texts.values())
    weights[:, -1] = weights @ design.centre[:, 0] + biases + np.log(class_weights.clip(1e-9))
    ties = np.array([design.first_ties(label) for label in range(count)])
    kept = class_weights > 0
    return Cards(weights[kept], ties[kept], Reading(np.arange(kept.sum()), None, floor))


def with_base_rates(
    grown: Grown, features: Sequence[Feature], members: Members, rates: Floats, worth: float, fixed: Sequence[set[int]]
) -> Grown:
    """With points for an unseen text, and for an empty one if training had too few of those to learn from.

    They are the text's average points, changed so that the rows would get each class at its entry in `rates` if their
    texts were unseen. No points at all could well mean a sure class.
    `fixed` holds the features whose tables each scorecard must leave as they are.
    """
    owners = np.array([term.feature for term in grown.terms])
    texts = [each for each in members.inputs if each.kind == "text" and each.feature in owners]
    if not texts:
        return grown
    raw, means = members.sample.raw, np.array([term.mean for term in grown.terms])
    encoded = Encoder(features, grown.terms).encode(raw[:SPREAD_ROWS])
    variances = {
        feature: (encoded[:, owners == feature] @ grown.weights[:, owners == feature].T).var(axis=0).sum() + 1e-9
        for feature in np.unique(owners).tolist()
    }
    is_text, of_texts = np.isin(owners, [each.feature for each in texts]), sum(variances[e.feature] for e in texts)
    # This is exact for a table of texts alone, and counts as far as it is the texts that move the scorecards.
    last_pass = slice(len(grown.biases) - len(grown.weights), len(grown.biases))
    labels, default = grown.labels[last_pass], grown.default
    wanted = worth * _margins_for(rates[labels], labels == default, rates[default])
    lacks = (wanted - grown.weights @ means - grown.biases[last_pass]) * of_texts / sum(variances.values())
    if not is_text.all() and len(grown.biases) == len(grown.weights):
        margins = grown.weights @ np.where(is_text, means, encoded).T + grown.biases[:, None]
        is_weighed = np.count_nonzero(grown.weights[:, is_text], axis=1) > 0
        endings = np.append(labels, default)
        lacks = worth * _evened(margins / worth, lacks * is_weighed / worth, is_weighed, endings, rates, members)
    terms, columns = list(grown.terms), [grown.weights]
    for each in texts:
        own, cells = grown.weights[:, owners == each.feature], each.cells(raw)
        points = own @ means[owners == each.feature] + lacks * variances[each.feature] / of_texts
        flags = [Term(feature=each.feature, kind="code", code=UNSEEN, mean=round(np.mean(cells == UNSEEN), 6))]
        if not each.has_gaps:
            flags.append(Term(feature=each.feature, kind="missing", mean=round(np.isnan(cells).mean(), 6)))
        terms += flags
        points[[card for card, names in enumerate(fixed) if each.feature in names]] = 0
        columns += [(points.round() * own.any(axis=1))[:, None]] * len(flags)
    return replace(grown, terms=terms, weights=np.hstack(columns))


def _evened(margins: Floats, lifts: Floats, is_free: Mask, labels: Integers, rates: Floats, members: Members) -> Floats:
    """From a guess, the lifts of (steps, rows) margins at which the classes' mean chances are their rates."""
    leads = Leads(Odds(sharpness=[1.0] * len(margins), floors=[0.0] * len(rates)), labels)
    wanted, weights = logit(rates[labels[:-1]] / rates[leads.given].sum()), members.row_weights[:SPREAD_ROWS]
    for _ in range(ROUNDS):
        means = np.average(leads.chances(margins + lifts[:, None]), axis=1, weights=weights).clip(1e-9, 1 - 1e-9)
        lifts = lifts + is_free * (wanted - logit(means[labels[:-1]])).clip(-1, 1) / 2
    return lifts


def _margins_for(rates: Floats, is_default: Mask, default_rate: float) -> Floats:
    """Margins whose leads give the steps' classes these rates. The default's is minus the largest other lead."""
    total = rates[~is_default].max() + default_rate
    return np.asarray(logit(np.where(is_default, default_rate, rates) / total))
