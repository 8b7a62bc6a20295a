"""A model under the decision that was asked for, in training and afterwards."""

from collections.abc import Callable

from lunecut.core.options.training import Decision
from lunecut.data.cells.spelling import class_code
from lunecut.model.decision_list import DecisionList, OperatingPoint
from lunecut.model.doubt import Doubt, check_decision
from lunecut.model.metrics.answering import least_confidence
from lunecut.model.metrics.held_out import HeldOut


def with_decision(
    model: DecisionList, asked: Decision | None, held_out: Callable[[], HeldOut], is_round: bool = False
) -> tuple[DecisionList, list[str]]:
    """Also the note on how the aim is met. `held_out` is called only if a threshold has to be chosen."""
    model = model.decided(None)
    if asked is None:
        return model, []
    check_decision(asked, model.classes)
    threshold, note = asked.threshold, None
    if asked.otherwise:
        if threshold is None:
            assert asked.min_accuracy
            threshold, note = least_confidence(held_out(), asked.min_accuracy)
        model = model.decided(Doubt(threshold=threshold, otherwise=asked.otherwise))
    else:
        model.require_step_for(label := class_code("decision", asked.label, model.classes))
        if threshold is None:
            threshold, note = held_out().choose(model, label, asked, is_round)
        model = model.decided(OperatingPoint(label=label, threshold=threshold))
    return model, [note] if note else []
