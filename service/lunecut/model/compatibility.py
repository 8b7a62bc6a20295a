"""Whether one model can stand in for another."""

import msgspec


class Named(msgspec.Struct):
    name: str
    kind: str
    date_format: str | None = None


class Signature(msgspec.Struct):
    """The part of a model's JSON that callers depend on, which is read without the rest."""

    features: list[Named]
    classes: list[str]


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
    if new_kinds.keys() <= old_kinds.keys() and list(old_kinds) != list(new_kinds):
        dropped = [name for name in old_kinds if name not in new_kinds]
        change = f"drops the feature {dropped[0]!r}" if dropped else "has its features in another order"
        spared = "" if breaks else ". Callers that name their features are not affected"
        breaks.append((change, f"callers that send rows by position, as arrays or as one tensor{spared}"))
    return " It also ".join(f"{change}, which would break {whom}." for change, whom in breaks) or None


def spares_named_rows(old: Signature, new: Signature) -> bool:
    """Whether `new` at most drops or reorders features."""
    return old.classes == new.classes and _kinds(new).items() <= _kinds(old).items()


def _kinds(model: Signature) -> dict[str, str]:
    return {feature.name: _kind(feature) for feature in model.features}


def _kind(feature: Named) -> str:
    return f"a date written as {feature.date_format}" if feature.date_format else feature.kind
