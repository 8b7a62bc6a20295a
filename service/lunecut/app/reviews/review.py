"""A report as its review stands: which rows fit a query, and which ones applying it would change."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.reviews.rankings import RankedRows, load_ranking
from lunecut.core.records import Integers, Mask
from lunecut.data.files.names import quoted
from lunecut.errors import InvalidInput, listed
from lunecut.store import datasets, reviews
from lunecut.store.reviews import Ruling
from lunecut.wire.edits import Edit, RowAction
from lunecut.wire.reviews import (
    MAX_COUNT,
    ChangedRow,
    RowsQuery,
)

KEPT_RANKINGS = 4  # a report never changes, and a reviewer asks for the same one many times
NO_RULING = Ruling("undecided", None, "")

_rankings: dict[str, RankedRows] = {}


class Report:
    """An edit whose dataset still exists, within one transaction."""

    def __init__(self, session: Session, edit: Edit, source_id: str) -> None:
        self.session, self.edit, self.source = session, edit, datasets.get_dataset(session, source_id)
        ranking = _rankings.pop(edit.id) if edit.id in _rankings else load_ranking(session, edit.id, self.source)
        self.ranking = _rankings[edit.id] = ranking
        if len(_rankings) > KEPT_RANKINGS:
            del _rankings[next(iter(_rankings))]
        # An edit that carried out rulings is a record, which later ones do not change.
        self.is_record = edit.options.decisions is not None
        self.revision = edit.review.revision if edit.review else 0 if self.is_record else MAX_COUNT

    @cached_property
    def rulings(self) -> dict[int, Ruling]:
        return reviews.current_rulings(self.session, self.source.id, self.revision)

    def ruled(self, actions: Collection[str] = ("keep", "remove", "relabel")) -> Mask:
        return self.ranking.has_row([row for row, ruling in self.rulings.items() if ruling.action in actions])

    def select(self, query: RowsQuery) -> tuple[Integers, Integers]:
        """The ranks that fit the query, in its order, and where each stands when no row is filtered out.

        That place is the cursor, so a page does not shift as rows before it are decided.
        """
        ranking, is_named = self.ranking, bool(query.id or query.row)
        fits = ranking.has_id(query.id) | ranking.has_row(query.row) if is_named else np.ones(len(ranking), bool)
        if query.scope == "flagged" or not (query.scope or is_named):
            fits[ranking.flagged :] = False
        for option, column in (("label", ranking.labels), ("suggested", ranking.suggested)):
            if (label := getattr(query, option)) is not None:
                if label not in column.values:
                    classes = listed(column.values, label)
                    raise InvalidInput.of(option, f"{quoted(label)} is not a class. The classes are {classes}.")
                fits &= column.codes == column.values.index(label)
        if query.decision == "undecided":
            fits &= ~self.ruled()
        elif query.decision:
            fits &= self.ruled() if query.decision == "decided" else self.ruled([query.decision])
        order = ranking.order(query.sort)[:: -1 if query.reverse else 1]
        places = np.flatnonzero(fits[order])
        return order[places], places

    def changes(self, undecided: RowAction | None, wanted: slice) -> tuple[list[ChangedRow], int]:
        """Some of the changed rows, and the count of all."""
        if self.is_record and undecided:
            raise InvalidInput.of("undecided", "This edit has been carried out, so its changes are settled.")
        # In a record, the suggested label is the one that was given, and none stands for removal.
        changes = self.ranking.changes(
            self.rulings, "relabel" if self.is_record else undecided or self.edit.options.action
        )
        described = self.ranking.describe(np.array([change.rank for change in changes[wanted]], np.intp))
        return [
            ChangedRow(
                **{name: row[name] for name in ("id", "row", "label")},
                action="remove" if label is None else "relabel",
                new_label=label,
                by="decision" if ruling or not self.revision else "rule",
                note=self.rulings.get(row["row"], NO_RULING).note,
            )
            for row, (_, label, ruling) in zip(described, changes[wanted], strict=True)
        ], len(changes)
