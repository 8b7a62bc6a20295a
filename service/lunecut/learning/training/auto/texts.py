"""What is particular to free text in a list of scorecards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from lunecut.core.records import Floats, Mask
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.members import Members
from lunecut.learning.training.auto.design import Design
from lunecut.learning.training.auto.objective import Cards
from lunecut.learning.training.grown import Grown
from lunecut.learning.training.leads import Reading
from lunecut.model.terms import Encoder, Term

SPREAD_ROWS = 1024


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

    They are the text's average points. As far as it is the text that moves the scorecards, they are changed so that
    an average row gets each class at its entry in `rates`. No points at all could well mean a sure class.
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
    last_pass = slice(len(grown.biases) - len(grown.weights), len(grown.biases))
    wanted = worth * _margins_for(
        rates[grown.labels[last_pass]], grown.labels[last_pass] == grown.labels[-1], rates[grown.labels[-1]]
    )
    lacks = wanted - grown.weights @ means - grown.biases[last_pass]
    terms, columns = list(grown.terms), [grown.weights]
    for each in texts:
        own, cells = grown.weights[:, owners == each.feature], each.cells(raw)
        points = own @ means[owners == each.feature] + lacks * variances[each.feature] / sum(variances.values())
        flags = [Term(feature=each.feature, kind="code", code=UNSEEN, mean=round(np.mean(cells == UNSEEN), 6))]
        if not each.has_gaps:
            flags.append(Term(feature=each.feature, kind="missing", mean=round(np.isnan(cells).mean(), 6)))
        terms += flags
        points[[card for card, names in enumerate(fixed) if each.feature in names]] = 0
        columns += [(points.round() * own.any(axis=1))[:, None]] * len(flags)
    return replace(grown, terms=terms, weights=np.hstack(columns))


def _margins_for(rates: Floats, is_default: Mask, default_rate: float) -> Floats:
    """Margins whose leads give the steps' classes these rates. The default's is minus the largest other lead."""
    total = rates[~is_default].max() + default_rate
    return np.asarray(logit(np.where(is_default, default_rate, rates) / total))
