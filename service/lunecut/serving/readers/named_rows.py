"""Rows sent as objects, decoded into structs that are made for one version: in a third of the time that dicts take."""

from collections.abc import Container, Sequence
from contextlib import suppress
from operator import attrgetter
from types import GenericAlias
from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import astuple

from lunecut.data.cells.feature import Feature
from lunecut.serving.readers.documents import NOT_JSON

MOST_FIELDS = 100  # msgspec goes through them all for a key that is out of order, so beyond this dicts can be quicker
ABSENT = np.nan  # a missing cell to every feature, which no JSON can hold
Number = float | str | bool | None  # a whole number becomes a float, which is packed three times as quickly


class NamedRows:
    def __init__(self, features: Sequence[Feature], optional: Container[str], roles: Sequence[str]) -> None:
        self.width = len(features)
        names = dict.fromkeys([*(feature.name for feature in features), *roles])
        self.places = {name: place for place, name in enumerate(names)}
        fields: list[Any] = [
            (
                f"f{place}",
                Number if feature.kind == "numeric" and feature.name not in roles else Any,
                ABSENT if feature.name in optional else msgspec.NODEFAULT,
            )
            for place, feature in enumerate(features)
        ]
        fields += [(f"f{place}", Any, None) for place in range(self.width, len(names))]
        rename = {f"f{place}": name for name, place in self.places.items()}
        rows = GenericAlias(list, msgspec.defstruct("Row", fields, rename=rename, kw_only=True, gc=False))
        body = msgspec.defstruct("Body", [("rows", rows)], forbid_unknown_fields=True, gc=False)
        self.decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(body)

    @classmethod
    def of(cls, features: Sequence[Feature], optional: Container[str], roles: Sequence[str]) -> Self | None:
        """The columns called `roles` are kept as they came, if they do. None if structs do not suit the names."""
        with suppress(ValueError):  # a name that JSON must escape
            return cls(features, optional, roles) if len(features) <= MOST_FIELDS else None
        return None

    def decode(self, body: bytes) -> list[Any] | None:
        """None unless the body is sound, and holds only objects that have every needed feature."""
        try:
            rows: list[Any] = self.decoder.decode(body).rows
        except NOT_JSON:
            return None
        return rows

    def cells(self, rows: list[Any]) -> list[Any]:
        """Of the features, row after row."""
        cells: list[Any] = []
        for row in map(astuple, rows):
            cells += row
        for width in range(len(self.places), self.width, -1):
            del cells[width - 1 :: width]
        return cells

    def column(self, rows: list[Any], name: str) -> list[Any] | None:
        """None for one that is no feature, and that no row has."""
        cells = list(map(attrgetter(f"f{self.places[name]}"), rows))
        return cells if self.places[name] < self.width or cells.count(None) < len(cells) else None
