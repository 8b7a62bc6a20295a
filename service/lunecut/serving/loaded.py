"""A version held in memory, ready to answer."""

import zlib
from collections.abc import Container, Set
from copy import copy
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from sqlalchemy.orm import Session

from lunecut.data.cells.meaning import CategoryMeaning, meaning_of
from lunecut.data.files.description import TableDescription
from lunecut.data.files.names import loose
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList
from lunecut.model.drift import Reference, reference_of_labels
from lunecut.model.walk import Walker
from lunecut.serving.readers.bulk import BulkReader
from lunecut.serving.readers.named_rows import NamedRows
from lunecut.serving.traffic import Traffic
from lunecut.store import versions
from lunecut.wire.inference import pack_texts


class StoredVersion(NamedTuple):
    model: str
    version: int
    definition: DecisionList
    reading: TableDescription | None
    reference: Reference | None = None


_STORED = TypeAdapter(StoredVersion)


def load_stored(session: Session, model: str, version: int) -> StoredVersion:
    definition = versions.read_definition(session, model, version)
    about = versions.read_about(session, model, version)
    return StoredVersion(model, version, definition, about.reading, about.reference)


class LoadedVersion:
    def __init__(self, stored: StoredVersion, shares_a_loop: bool) -> None:
        self.stored = stored
        self.model, self.version, definition, reading, reference = stored
        self.id_column = reading.role("id") if reading else None
        self.features, self.classes = definition.features, definition.classes
        self.names = [feature.name for feature in self.features]
        self.places = {name: place for place, name in enumerate(self.names)}
        self.pick = itemgetter(*self.names) if len(self.names) > 1 else lambda row: (row[self.names[0]],)
        self.cells = BulkReader([meaning_of(feature) for feature in self.features], needed_columns(definition))
        self.omitted: set[str] = set()
        """The features that this process's callers have left out, as they may if the version does not use them."""
        if shares_a_loop:  # the first new spelling would otherwise hold the loop while every category is indexed
            for meaning in self.cells.meanings:
                if isinstance(meaning, CategoryMeaning):
                    meaning.categories.find("")
        self.walker = Walker(definition)
        self.labels: NDArray[Any] = np.array(self.classes, object)[self.walker.labels]
        """Each step's. With `otherwise`, that follows once for each step, for its rows that are in doubt."""
        if doubt := definition.doubt:
            self.labels = np.array([*self.labels, *[doubt.otherwise] * len(self.labels)], object)
        self.numbers = np.full(len(self.labels), self.version)
        """The version's, for each step, since to take from them is the quickest way to repeat it."""
        reference = reference or reference_of_labels(definition)
        self.traffic = Traffic(self.walker, reference, len(self.labels), not shares_a_loop)
        steps = 15 * self.walker.passes.count if self.walker.passes else 5 * len(definition.steps)
        self.walk_work = 30 + len(self.features) + len(definition.terms) + steps + len(self.classes)
        self.explain_work = 10 * (self.walk_work - steps + 5 * len(definition.steps))
        self.entries = sum(len(term.points) for term in definition.terms)
        self.most_work = self.row_work(probabilities=True, explain=False)
        self.last_used = 0

    @cached_property
    def parcel(self) -> bytes:
        """What a helper process needs for `from_parcel`. It is made once, since a model of texts runs to megabytes."""
        return zlib.compress(_STORED.dump_json(self.stored, by_alias=True), 1)

    @cached_property
    def packed_labels(self) -> NDArray[np.object_]:
        """Each of `labels` as an element of a binary tensor."""
        return np.array(pack_texts(self.labels), object)

    @cached_property
    def named_rows(self) -> NamedRows | None:
        reading = self.stored.reading
        roles = [reading.role("id"), reading.role("group"), reading.role("time")] if reading else []
        return NamedRows.of(self.features, self.cells.optional, list(filter(None, roles)))

    def lacking(self, given: Container[str]) -> str | None:
        """The first needed feature that is not given, if there is one."""
        absent = [name for name in self.names if name not in given]
        if (needed := next((name for name in absent if name not in self.cells.optional), None)) is None:
            self.omitted.update(absent)
        return needed

    def spellings_of(self, name: str, keys: Set[str]) -> list[str]:
        """The keys that name a column, the exact one first. One that is no feature is found as in a file's header."""
        others = () if name in self.places else keys - self.places.keys() - {name}
        return [name] * (name in keys) + sorted(key for key in others if loose(key) == loose(name))

    def row_work(self, probabilities: bool, explain: bool) -> int:
        """What a row costs, counted in the array cells that numpy would get through meanwhile."""
        work = self.walk_work + probabilities * 20 * len(self.classes)
        return work + 300 * (5 + len(self.features)) + self.explain_work if explain else work


def from_parcel(parcel: bytes) -> LoadedVersion:
    """With no traffic counted yet."""
    version = copy(_opened(parcel))
    version.traffic = Traffic(version.walker, version.traffic.reference, len(version.labels), is_of_one_body=True)
    return version


@lru_cache(2)  # an alias's own version and its canary
def _opened(parcel: bytes) -> LoadedVersion:
    return LoadedVersion(_STORED.validate_json(zlib.decompress(parcel)), shares_a_loop=False)
