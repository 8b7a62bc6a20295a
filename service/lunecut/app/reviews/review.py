"""A report as its review stands: what the rulings have taught it, which rows fit a query, and which would change."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.reviews.rankings import RankedRows, load_ranking
from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.spelling import class_code
from lunecut.learning.editing.answers import Line
from lunecut.store import datasets, reviews
from lunecut.store.reviews import Ruling
from lunecut.wire.edits import Edit, RowAction
from lunecut.wire.reviews import MAX_COUNT, RowsQuery

KEPT_RANKINGS = 4  # a stored ranking never changes, and a reviewer asks for the same one many times
FINAL_ACTIONS = "keep", "remove", "relabel"
PLACES = MAX_COUNT + 1  # a cursor is a revision times this, plus a place

_rankings: dict[str, RankedRows] = {}


class RowChange(NamedTuple):
    rank: int
    label: str | None
    """None removes the row."""
    ruling: Ruling | None
    """None if the rule made the change."""


class Report:
    """An edit whose dataset still exists, within one transaction. A row is named by its rank in the stored ranking."""

    def __init__(self, session: Session, edit: Edit, source_id: str, revision: int | None = None) -> None:
        """As of `revision`, by default the latest."""
        self.session, self.edit, self.source = session, edit, datasets.get_dataset(session, source_id)
        ranking = _rankings.pop(edit.id) if edit.id in _rankings else load_ranking(session, edit.id, self.source)
        self.ranking = _rankings[edit.id] = ranking
        if len(_rankings) > KEPT_RANKINGS:
            del _rankings[next(iter(_rankings))]
        # An edit that carried out rulings is a record, which later ones do not change.
        self.is_record = edit.options.decisions is not None
        if self.is_record:
            revision = edit.review.revision if edit.review else 0
        self.revision = reviews.latest_revision(session, source_id) if revision is None else revision

    @cached_property
    def rulings(self) -> dict[int, Ruling]:
        """By row."""
        return reviews.current_rulings(self.session, self.source.id, self.revision)

    def ruled(self, actions: Collection[str] = FINAL_ACTIONS) -> Mask:
        return self.ranking.has_row([row for row, ruling in self.rulings.items() if ruling.action in actions])

    @cached_property
    def line(self) -> Line | None:
        """None for a report that rulings cannot teach."""
        if (doubts := self.ranking.doubts) is None:
            return None
        ranks = np.flatnonzero(self.ruled())
        is_wrong = [self.rulings[row].action != "keep" for row in self.ranking.rows[ranks].tolist()]
        return Line(doubts, dict(zip(ranks.tolist(), is_wrong, strict=True)))

    @cached_property
    def taught(self) -> Line | None:
        """The line, once there is an answer to move it."""
        return self.line if any(ruling.action in FINAL_ACTIONS for ruling in self.rulings.values()) else None

    @cached_property
    def flagged(self) -> Mask:
        """A row that the rule flagged stays among the flagged ones once it is ruled on, so that it can be found."""
        by_rule = np.arange(len(self.ranking)) < self.ranking.flagged
        return self.taught.flagged | (by_rule & self.ruled()) if self.taught else by_rule

    @property
    def scores(self) -> Floats:
        return self.taught.chances if self.taught else self.ranking.scores

    def describe(self, ranks: Integers) -> list[dict[str, Any]]:
        scores = self.scores[ranks].tolist()
        states = zip(self.ranking.describe(ranks), scores, self.flagged[ranks].tolist(), strict=True)
        return [row | {"score": score, "flagged": is_flagged} for row, score, is_flagged in states]

    def by_suspicion(self) -> Integers:
        """The ranks: the flagged rows first, and the most suspect first."""
        return np.lexsort((-self.taught.chances, ~self.flagged)) if self.taught else np.arange(len(self.ranking))

    def select(self, query: RowsQuery) -> tuple[Integers, Integers]:
        """The ranks that fit the query, in its order, and the cursor of each.

        A cursor holds the revision whose order the first page had, and a place in that order when no row is filtered
        out. So a page does not shift as rows before it are ruled on.
        """
        revision = query.cursor // PLACES if query.cursor else self.revision
        if query.sort != "suspicion":
            order = self.ranking.order(query.sort)
        elif revision == self.revision:
            order = self.by_suspicion()
        else:
            order = Report(self.session, self.edit, self.source.id, revision).by_suspicion()
        order = order[:: -1 if query.reverse else 1]
        places = np.flatnonzero(self._fits(query)[order])
        return order[places], revision * PLACES + places

    def _fits(self, query: RowsQuery) -> Mask:
        ranking, is_named = self.ranking, bool(query.id or query.row or query.search)
        fits = ranking.has_id(query.id) | ranking.has_row(query.row) if is_named else np.ones(len(ranking), bool)
        if query.search:
            fits |= ranking.has_id_with(query.search)
        if query.scope in ("flagged", "unflagged") or not (query.scope or is_named):
            fits &= ~self.flagged if query.scope == "unflagged" else self.flagged
        for option, column in (("label", ranking.labels), ("suggested", ranking.suggested)):
            if (label := getattr(query, option)) is not None:
                fits &= column.codes == class_code(option, label, column.values)
        if query.decision == "undecided":
            fits &= ~self.ruled()
        elif query.decision:
            fits &= self.ruled() if query.decision == "decided" else self.ruled([query.decision])
        return fits

    def questions(self, count: int) -> Integers:
        """A row that was left open with a note has been asked already. Without a line, they are the flagged rows."""
        noted = self.ranking.has_row([row for row, ruling in self.rulings.items() if ruling.note])
        if self.line:
            return self.line.questions(count, np.flatnonzero(noted).tolist())
        return np.flatnonzero(self.flagged & ~self.ruled() & ~noted)[:count]

    def changes(self, undecided: RowAction) -> list[RowChange]:
        """What applying the rulings does, most suspect first."""
        order, changes = self.by_suspicion(), []
        ranks = order[(self.ruled() | self.flagged)[order]]
        rows, suggestions = self.ranking.rows[ranks].tolist(), self.ranking.suggested[ranks].texts()
        for rank, row, suggested in zip(ranks.tolist(), rows, suggestions, strict=True):
            if (ruling := self.rulings.get(row)) and ruling.action != "undecided":
                if ruling.action != "keep":
                    changes.append(RowChange(rank, ruling.label, ruling))
            elif undecided != "keep":
                changes.append(RowChange(rank, suggested if undecided == "relabel" else None, None))
        return changes
