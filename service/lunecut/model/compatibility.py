"""Whether one model can stand in for another."""

from lunecut.features.schema import Feature
from lunecut.model.decision_list import DecisionList


def breaking_change(old: DecisionList, new: DecisionList) -> str | None:
    """What a caller of `old` would trip over in `new`, if anything. Rows sent as arrays depend on order too."""
    old_kinds, new_kinds = ({feature.name: _kind(feature) for feature in model.features} for model in (old, new))
    for what, before, after in (("feature", list(old_kinds), list(new_kinds)), ("class", old.classes, new.classes)):
        if added := sorted(set(after) - set(before)):
            return f"it adds the {what} {added[0]!r}"
        if dropped := sorted(set(before) - set(after)):
            return f"it drops the {what} {dropped[0]!r}"
        if before != after:
            return f"its {what} order differs"
    for name, kind in new_kinds.items():
        if kind != old_kinds[name]:
            return f"the feature {name!r} is {kind}, not {old_kinds[name]}"
    return None


def _kind(feature: Feature) -> str:
    return f"a date written as {feature.date_format}" if feature.date_format else feature.kind
