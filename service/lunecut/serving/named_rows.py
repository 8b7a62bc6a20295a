"""Rows sent as objects, decoded into structs that are made for one version: in a third of the time that dicts take."""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, Self

import msgspec
from msgspec.structs import astuple

from lunecut.serving.documents import NOT_JSON

MOST_FIELDS = 100  # msgspec goes through them all for a key that is out of order, so beyond this dicts can be quicker


class NamedRows:
    def __init__(self, features: Sequence[str], others: Sequence[str]) -> None:
        self.width = len(features)
        self.places = {name: place for place, name in enumerate([*features, *others])}
        fields = [
            (f"f{place}", Any) if place < self.width else (f"f{place}", Any, None) for place in self.places.values()
        ]
        row = msgspec.defstruct(
            "Row", fields, rename={f"f{place}": name for name, place in self.places.items()}, gc=False
        )
        body = msgspec.defstruct("Body", [("rows", list[row])], forbid_unknown_fields=True, gc=False)  # type: ignore[valid-type]
        self.decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(body)

    @classmethod
    def of(cls, features: Sequence[str], others: Sequence[str]) -> Self | None:
        """`others` are kept if a row has them. None if structs do not suit these names."""
        with suppress(ValueError):  # a name that JSON must escape
            return cls(features, others) if len(features) <= MOST_FIELDS else None
        return None

    def decode(self, body: bytes) -> list[Any] | None:
        """None unless the body is sound, and holds only objects that have every feature."""
        try:
            rows: list[Any] = self.decoder.decode(body).rows
        except NOT_JSON:
            return None
        return rows

    def cells(self, rows: list[Any]) -> list[Any]:
        """Of the features, row after row."""
        cells: list[Any] = []
        for row in map(astuple, rows):
            cells += row[: self.width]
        return cells

    def column(self, rows: list[Any], name: str) -> list[Any] | None:
        """None for one that is no feature, and that no row has."""
        cells = list(map(attrgetter(f"f{self.places[name]}"), rows))
        return cells if self.places[name] < self.width or cells.count(None) < len(cells) else None
