"""The base of everything that is stored or sent as JSON, and the array types."""

from collections.abc import Collection, Iterable
from multiprocessing import current_process
from typing import Annotated, Any, Self, TypeAlias, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from lunecut.errors import InvalidInput, listed

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Part = TypeVar("Part", bound=BaseModel)
# Reading the fields' docstrings from the source slows a start by a sixth, and a pool's child publishes no schema.
IS_DESCRIBED = not current_process().daemon

PLAIN_WORDS = {
    "missing": "A value is needed",
    "greater_than": "The number must be greater than {gt}",
    "greater_than_equal": "The number must be at least {ge}",
    "less_than": "The number must be less than {lt}",
    "less_than_equal": "The number must be at most {le}",
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "The value must be a whole number"),
    **dict.fromkeys(["float_type", "float_parsing", "finite_number"], "The value must be a number"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "The value must be true or false"),
    "string_type": "The value must be text",
    "string_too_short": "The text is too short. The fewest characters allowed are {min_length}",
    "string_too_long": "The text is too long. The most characters allowed are {max_length}",
    "too_short": "The list is too short. The fewest entries allowed are {min_length}",
    "too_long": "The list is too long. The most entries allowed are {max_length}",
}


def _class_text(label: object) -> object:
    """A class that is given as a number or a boolean, in a spelling that the class has."""
    label = label.item() if isinstance(label, np.generic) else label
    return str(label).lower().removesuffix(".0") if isinstance(label, int | float) else label


ClassName: TypeAlias = Annotated[str, BeforeValidator(_class_text)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=IS_DESCRIBED)

    @classmethod
    def checked(cls, values: Any) -> Self:
        """Build one from a user's values, or say in one sentence what is wrong with them."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise first_fault(error.errors(), cls) from None

    @classmethod
    def from_pairs(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """From a query string or a form, where a list is a repeated name."""
        values: dict[str, Any] = {}
        for name, value in pairs:
            if name in cls.model_fields and get_origin(cls.model_fields[name].annotation) is list:
                values.setdefault(name, []).append(value)
            else:
                values[name] = value
        return cls.checked(values)

    def part(self, base: type[Part]) -> Part:
        """Only the fields that this record inherits from `base`."""
        return base(**{name: getattr(self, name) for name in self.model_fields_set & base.model_fields.keys()})


def unknown_option(name: str, valid: Collection[str]) -> str:
    options = f"The options are {listed(valid, name)}" if valid else "This call takes none"
    return f"There is no option {name[:60]!r}. {options}."


def first_fault(faults: Any, checked: Any = None) -> InvalidInput:
    """The first of pydantic's validation errors, in a sentence. `checked` is the type that was validated."""
    # A misspelt name is also why a required one is missing.
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    if fault["type"] == "extra_forbidden" and (valid := _fields_at(checked, fault["loc"][:-1])):
        *outer, name = map(str, fault["loc"])
        unknown = unknown_option(name, valid)
        return InvalidInput(f"{'.'.join(outer)}: {unknown}" if outer else unknown)
    place = ".".join(str(part) for part in fault["loc"])
    reason = _in_plain_words(fault)
    return InvalidInput.of(place, f"{reason}.") if place else InvalidInput(f"{reason}.")


def _in_plain_words(fault: Any) -> str:
    """Pydantic's own words are for a programmer, and the console shows them too."""
    if fault["type"] == "string_pattern_mismatch":
        return f"{fault['input'][:60]!r} is not written in a way that is allowed here"
    if fault["type"] in PLAIN_WORDS:
        bounds = {name: str(bound).removesuffix(".0") for name, bound in fault.get("ctx", {}).items()}
        return PLAIN_WORDS[fault["type"]].format(**bounds)
    return str(fault["msg"]).removeprefix("Value error, ").replace("Input should", "The value must").rstrip(".")


def _fields_at(annotation: Any, place: Iterable[str | int]) -> dict[str, Any]:
    """The names and types in the record at this place, through any lists and unions."""
    fields = _fields(annotation)
    for name in place:
        fields = _fields(fields[name]) if name in fields else fields
    return fields


def _fields(annotation: Any) -> dict[str, Any]:
    if known := getattr(annotation, "model_fields", None):
        return {field.alias or name: field.annotation for name, field in known.items()}
    return {name: kind for part in get_args(annotation) for name, kind in _fields(part).items()}
