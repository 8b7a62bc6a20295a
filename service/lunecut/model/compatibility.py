"""What a model asks of its callers, and whether another can stand in for it."""

import msgspec
import numpy as np

from lunecut.model.decision_list import DecisionList


def needed_columns(model: DecisionList) -> frozenset[str]:
    """The features that some step weighs, and those that they count from. Rows with names may lack the others."""
    is_weighed = np.zeros(len(model.terms), bool)
    for step in model.steps:
        is_weighed |= np.array(model.weights_of(step)) != 0
    features = [model.features[model.terms[place].feature] for place in np.flatnonzero(is_weighed).tolist()]
    return frozenset({one.name for one in features} | {one.before.column for one in features if one.before})


class Distance(msgspec.Struct):
    date_format: str | None = None


class Named(msgspec.Struct):
    name: str
    kind: str
    date_format: str | None = None
    before: Distance | None = None
    clock: str | None = None


class Unanswered(msgspec.Struct):
    otherwise: str


class Signature(msgspec.Struct):
    """The part of a model's JSON that callers depend on, which is read without the rest."""

    features: list[Named]
    classes: list[str]
    doubt: Unanswered | None = None
    scale: dict[str, str | float] | None = None


def breaking_change(old: Signature, new: Signature) -> str | None:
    """What `new` changes and which callers of `old` that breaks, if any, as the end of a sentence."""
    old_kinds, new_kinds = _kinds(old), _kinds(new)
    breaks = []
    if added := [name for name in new_kinds if name not in old_kinds]:
        breaks.append((f"adds the feature {added[0]!r}", "callers that do not send it yet"))
    if changed := [name for name, kind in new_kinds.items() if kind != old_kinds.get(name, kind)]:
        name = changed[0]
        breaks.append((f"takes {name!r} as {new_kinds[name]}", f"callers that send it as {old_kinds[name]}"))
    if added := sorted(set(new.classes) - set(old.classes)):
        breaks.append((f"adds the class {added[0]!r}", "callers that expect only the present labels"))
    elif dropped := sorted(set(old.classes) - set(new.classes)):
        breaks.append((f"drops the class {dropped[0]!r}", "callers that act on that label or read probabilities"))
    elif old.classes != new.classes:
        breaks.append(("has its classes in another order", "callers that read probabilities by position"))
    if otherwise := _new_otherwise(old, new):
        breaks.append((f"labels the rows in doubt {otherwise!r}", "callers that expect only the present labels"))
    if not _keeps_scale(old, new):
        breaks.append(("scores on another scale" if new.scale else "gives no scores", "callers that read them"))
    if new_kinds.keys() <= old_kinds.keys() and list(old_kinds) != list(new_kinds):
        dropped = [name for name in old_kinds if name not in new_kinds]
        change = f"drops the feature {dropped[0]!r}" if dropped else "has its features in another order"
        spared = "" if breaks else ". Callers that name their features are not affected"
        breaks.append((change, f"callers that send rows by position, as arrays or as one tensor{spared}"))
    return " It also ".join(f"{change}, which would break {whom}." for change, whom in breaks) or None


def spares_named_rows(old: Signature, new: Signature) -> bool:
    """Whether `new` at most drops or reorders features."""
    answers_alike = old.classes == new.classes and not _new_otherwise(old, new) and _keeps_scale(old, new)
    return answers_alike and _kinds(new).items() <= _kinds(old).items()


def _keeps_scale(old: Signature, new: Signature) -> bool:
    return old.scale in (None, new.scale)


def _new_otherwise(old: Signature, new: Signature) -> str | None:
    return new.doubt.otherwise if new.doubt and new.doubt != old.doubt else None


def _kinds(model: Signature) -> dict[str, str]:
    return {feature.name: _kind(feature) for feature in model.features}


def _kind(feature: Named) -> str:
    if date_format := feature.before.date_format if feature.before else feature.date_format:
        return f"a date written as {date_format}"
    return f"a time written as {feature.clock}" if feature.clock else feature.kind
