"""The base of everything that is stored or sent as JSON, and the array types."""

from collections.abc import Iterable
from typing import Any, Self, TypeAlias, TypeVar, get_origin

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from lunecut.errors import InvalidInput

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Part = TypeVar("Part", bound=BaseModel)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def checked(cls, values: Any) -> Self:
        """Build one from a user's values, or say in one sentence what is wrong with them."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InvalidInput(first_fault(error.errors())) from None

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


def first_fault(faults: Any) -> str:
    """The first of pydantic's validation errors, as a sentence."""
    fault = faults[0]
    place = ".".join(str(part) for part in fault["loc"])
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place}: {reason}." if place else f"{reason}."
