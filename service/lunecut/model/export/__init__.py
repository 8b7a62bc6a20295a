"""A model in forms that run without Lunecut."""

from collections.abc import Container

from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList


def refuse_text(model: DecisionList, form: str) -> None:
    for term in model.terms:
        if (feature := model.features[term.feature]).kind == "text":
            raise InvalidInput(
                f"{form} cannot split the text in {feature.name[:40]!r} into words. "
                "Export JSON, or train with that column in exclude."
            )


def free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
