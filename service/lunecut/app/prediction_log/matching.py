"""Which predictions each outcome is about.

One that names its time is about its id's predictions with that time cell. Any other is about those made since the id's
last outcome, and if there are none it corrects that one. Predictions with the same time cell, or else the same input,
are one look at the id. An outcome that could be about either of two looks is doubtful.

The log streams past the outcomes, and only a few numbers for each of those are held.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from lunecut.app.prediction_log.reading import KeyFilter, LogReader
from lunecut.app.prediction_log.runs import KEY, Run
from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.files import arrays
from lunecut.data.rows.ids import find_ids
from lunecut.store.log import END_OF_TIME, PartSummary, Span
from lunecut.wire.log import AppliesTo

NEVER = -1
SURVEYED = ["time", "id", "time_cell", "input_hash", "outcome", "known_at", "sent_at"]
LEAST_REPEATED = 30  # of fewer ids, most may well keep their labels from one period to the next


class Finder:
    """Finds the outcomes that have a prediction's id, and its time cell or none. Of equal ones it finds the last."""

    def __init__(self, outcomes: Run) -> None:
        self.codes, self.ids = arrays.encoded(outcomes.answers["id"])
        keys = np.empty(len(self.ids), KEY)
        keys[self.codes] = outcomes.keys
        self.by_key, self.keys, self.filter = keys.argsort(), np.sort(keys), KeyFilter(keys)
        time_cells = outcomes.numbers("time_cell")
        self.time_cells = np.unique(np.append(time_cells, np.nan))  # which is sorted last
        self.subjects, self.places = np.unique(self._subjects(self.codes, time_cells), return_inverse=True)
        self.last = np.zeros(len(self.subjects), np.intp)
        np.maximum.at(self.last, self.places, np.arange(len(outcomes)))

    def id_codes(self, run: Run) -> tuple[Integers, Integers]:
        """Each row's place among the `ids`, or -1. And the rows whose id may be another spelling of one."""
        rows = np.flatnonzero(self.filter.passes(run.keys))
        rows = rows[run.keys[rows].argsort()]  # in order, a search stays in the cache
        places, codes, alike = self.keys.searchsorted(run.keys[rows]), np.full(len(run), -1), [rows[:0]]
        while len(rows):  # a few ids share their key
            has_key = (places < len(self.keys)) & (self.keys.take(places, mode="clip") == run.keys[rows])
            rows, places = rows[has_key], places[has_key]
            texts = arrays.take(run.answers["id"], rows), arrays.take(self.ids, self.by_key[places])
            is_same = arrays.to_mask(pc.equal(*texts))
            codes[rows[is_same]] = self.by_key[places[is_same]]
            rows, places = rows[~is_same], places[~is_same] + 1
            alike.append(rows)
        return codes, np.concatenate(alike)

    def pairs(self, run: Run, codes: Integers) -> Iterator[tuple[Integers, Integers]]:
        """Rows and their outcomes: first those that name no time, and then those that do."""
        rows, time_cells = np.flatnonzero(codes >= 0), run.numbers("time_cell")
        named = rows[np.isin(time_cells[rows], self.time_cells)]
        for own, cells in ((rows, np.nan), (named, time_cells[named])):
            subjects = self._subjects(codes[own], cells)
            places = self.subjects.searchsorted(subjects).clip(max=len(self.subjects) - 1)
            is_found = self.subjects[places] == subjects
            yield own[is_found], self.last[places[is_found]]

    def _subjects(self, codes: Integers, time_cells: Floats | float) -> Integers:
        return codes.astype(np.int64) * len(self.time_cells) + self.time_cells.searchsorted(time_cells)


class LatestLook:
    """For each outcome, the latest of the predictions that it is shown, and when the look before that one ended."""

    def __init__(self, count: int) -> None:
        self.time, self.before = np.full((2, count), NEVER)
        self.look, self.known_at, self.label, self.subject = np.zeros((4, count), np.int64)
        """The last two are its outcome's place among the file's labels or -1, and its time cell or input's hash."""
        self.time_cell = np.full(count, np.nan)

    def add(self, outcomes: Integers, times: Integers, looks: Integers, **details: NDArray[Any]) -> None:
        earlier_time, earlier_look = self.time[outcomes], self.look[outcomes]
        np.maximum.at(self.time, outcomes, times)
        is_latest = times == self.time[outcomes]
        for name, values in (details | {"look": looks}).items():
            getattr(self, name)[outcomes[is_latest]] = values[is_latest]
        for when, which in ((times, looks), (earlier_time, earlier_look)):
            is_other = which != self.look[outcomes]
            np.maximum.at(self.before, outcomes[is_other], when[is_other])


class Survey:
    """What the log holds that each outcome could be about."""

    def __init__(self, reader: LogReader, heads: Sequence[PartSummary], outcomes: Run) -> None:
        self.outcomes, self.finder, count = outcomes, Finder(outcomes), len(outcomes)
        self.labels, self.classes = arrays.encoded(outcomes.texts("outcome"))
        self.since, self.until = outcomes.numbers("since"), outcomes.numbers("until")
        self.open, self.closed = LatestLook(count), LatestLook(count)
        """Of the predictions made before it was sent: those without an outcome, and those with one."""
        self.first, self.first_after = np.full((2, count), END_OF_TIME)
        self.is_logged, self.lacks_time = np.zeros((2, len(self.finder.ids)), np.bool_)
        self.other_spellings = set[str]()
        for run in reader.runs(heads, reader.kept, SURVEYED):
            codes, alike = self.finder.id_codes(run)
            self.other_spellings.update(arrays.take(run.answers["id"], alike).drop_null().to_pylist())
            self.is_logged[codes[codes >= 0]] = True
            self.lacks_time[codes[(codes >= 0) & np.isnan(run.numbers("time_cell"))]] = True
            for rows, own in self.finder.pairs(run, codes):
                is_within = (run.times[rows] >= self.since[own]) & (run.times[rows] < self.until[own])
                is_after = is_within & (run.times[rows] >= outcomes.times[own])
                np.minimum.at(self.first_after, own[is_after], run.times[rows[is_after]])
                self._add(run, rows[is_within & ~is_after], own[is_within & ~is_after])

    def _add(self, run: Run, rows: Integers, own: Integers) -> None:
        times, time_cells, known_at = (run.numbers(name)[rows] for name in ("time", "time_cell", "known_at"))
        np.minimum.at(self.first, own, times)
        bits = np.where(np.isnan(time_cells), 0, time_cells.view(np.int64))
        # An outcome that came before its prediction stands only until one comes after it.
        is_open = np.maximum(known_at, run.numbers("sent_at")[rows]) <= times
        subjects = np.where(np.isnan(time_cells), run.numbers("input_hash")[rows], bits)
        labels = arrays.to_numpy(pc.index_in(arrays.take(run.texts("outcome"), rows), self.classes), np.int32, -1)
        details = {"time_cell": time_cells, "known_at": known_at, "label": labels, "subject": subjects}
        for latest, chosen, looks in ((self.open, is_open, subjects), (self.closed, ~is_open, known_at ^ bits)):
            if chosen.any():
                own_details = {name: values[chosen] for name, values in details.items()}
                latest.add(own[chosen], times[chosen], looks[chosen], **own_details)

    def is_matched(self) -> Mask:
        return np.asarray(np.minimum(self.first, self.first_after) < END_OF_TIME)

    def respelled(self) -> Run | None:
        """The outcomes with their ids as the log spells them. None if they all are."""
        if not self.other_spellings or not len(unknown := np.flatnonzero(~self.is_logged)):
            return None
        known = sorted(self.other_spellings)
        places = np.full(len(self.is_logged), -1)
        places[unknown] = find_ids(arrays.take(self.finder.ids, unknown).to_pylist(), known)
        if (places < 0).all():
            return None
        ids = pc.coalesce(arrays.take(arrays.from_texts(known), places[self.finder.codes]), self.outcomes.texts("id"))
        return self.outcomes.changed(id=ids)

    def without_idle_times(self) -> tuple[Run | None, Mask]:
        """The outcomes without their times where callers sent none, and those that only their times told apart."""
        finder, time_cells = self.finder, self.outcomes.numbers("time_cell")
        is_idle = ~np.isnan(time_cells) & ~self.is_matched()[finder.last[finder.places]] & self.lacks_time[finder.codes]
        times_named = np.bincount(finder.codes[finder.last], is_idle[finder.last], len(finder.ids))
        is_one_of_several = is_idle & (times_named[finder.codes] > 1)
        if not (is_idle := is_idle & ~is_one_of_several).any():
            return None, is_one_of_several
        return self.outcomes.changed(time_cell=np.where(is_idle, np.nan, time_cells)), is_one_of_several


class Matched(NamedTuple):
    outcomes: Run
    """Each narrowed to just the predictions that it is about. One that a later row repeats is about none."""
    is_matched: Mask
    is_doubtful: Mask
    """It was taken to be about all the looks since the id's last outcome, or else to correct that one."""
    lacks_time: Mask
    """Its id has outcomes for several times, and predictions with none."""
    ids_come_back: bool
    """Whether some id has been predicted again since its last outcome."""
    seems_earlier: bool
    """Whether the outcomes were taken for the latest looks, but as a whole read like those of the looks before."""


def match(
    reader: LogReader, heads: Sequence[PartSummary], outcomes: Run, applies_to: AppliesTo | None = None
) -> Matched:
    """`heads` are the parts to look in."""
    survey = Survey(reader, heads, outcomes)
    if respelled := survey.respelled():
        survey = Survey(reader, heads, respelled)
    untimed, lacks_time = survey.without_idle_times()
    if untimed:
        survey = Survey(reader, heads, untimed)
    outcomes, is_matched, is_doubtful = _narrowed(survey, applies_to)
    last = survey.finder.last[survey.finder.places]
    is_repeated = last != np.arange(len(outcomes))
    came_back = (survey.open.time > NEVER) & (survey.closed.time > NEVER)
    # Two labels for an id that has come back may be one for each look.
    differs = survey.labels != survey.labels[last]
    is_doubtful |= differs & came_back[last] & np.isnan(survey.outcomes.numbers("time_cell"))
    until = np.where(is_repeated & is_matched[last], 0, outcomes.numbers("until"))
    outcomes, seems_earlier = outcomes.changed(until=until), _seems_earlier(reader, heads, survey)
    return Matched(outcomes, is_matched[last], is_doubtful, lacks_time, bool(came_back.any()), seems_earlier)


def _seems_earlier(reader: LogReader, heads: Sequence[PartSummary], survey: Survey) -> bool:
    """A new period's outcomes have new ids, or else are for most of its ids and change many of the last labels."""
    opened, closed = survey.open, survey.closed
    is_new = (opened.time >= np.maximum(closed.time, 0)) & np.isnan(survey.outcomes.numbers("time_cell"))
    agrees = closed.label == survey.labels
    # A repeat for a look that was only asked again means the same either way.
    if (closed.time[is_new] == NEVER).any() or not (is_new & ~(agrees & (opened.subject == closed.subject))).any():
        return False
    at, is_known = int(opened.time[is_new].max()), closed.time > NEVER
    request = reader.runs([head for head in heads if head.first_at <= at <= head.last_at], Span(at, at + 1), ["time"])
    if sum(map(len, request)) > 2 * is_known.sum():
        return True
    shares = np.append(np.bincount(survey.labels[is_known], minlength=len(survey.classes)) / is_known.sum(), 0)
    by_chance = shares[closed.label[is_known]].mean()
    # Cohen's kappa above a half: the file is nearer to a repeat of the last labels than to unrelated ones.
    return bool(is_known.sum() >= LEAST_REPEATED and agrees[is_known].mean() > (1 + by_chance) / 2)


def _narrowed(survey: Survey, applies_to: AppliesTo | None) -> tuple[Run, Mask, Mask]:
    """Each outcome with the times and the time cell of its predictions, whether it has any, and whether in doubt."""
    outcomes, opened, closed = survey.outcomes, survey.open, survey.closed
    time_cell, sent_at, after = outcomes.numbers("time_cell"), outcomes.times, survey.first_after
    is_named, has_closed, is_early = ~np.isnan(time_cell), closed.time > NEVER, survey.first == END_OF_TIME
    is_for_all = is_named | (applies_to == "all") | (survey.since > 0) & (applies_to != "latest")
    is_new = opened.time >= np.maximum(closed.time, 0)
    is_doubtful = np.where(
        is_new,
        opened.before >= np.maximum(closed.time, 0),
        (opened.time > NEVER) | (closed.before > NEVER) & (closed.label != survey.labels),
    )
    is_for_several = is_new & is_doubtful & (applies_to != "latest")

    def chosen(unmatched: Any, early: Any, for_all: Any, for_several: Any, new: Any, correction: Any) -> Any:
        cases = [~survey.is_matched(), is_early, is_for_all, is_for_several, is_new]
        return np.select(cases, [unmatched, early, for_all, for_several, new], correction)

    # Looks of one request share their time, and only the time cell keeps them apart.
    latest = np.maximum(opened.time, closed.time)
    after_closed = np.minimum(closed.time + 1, latest)
    after_open = np.minimum(np.maximum(closed.time, opened.before) + 1, latest)
    after_others = np.minimum(np.maximum(closed.before, opened.time) + 1, latest)
    starts = (np.maximum(start, survey.first) for start in (after_closed, after_open, after_others))
    early_end = np.where(is_for_all, survey.until, after + 1)
    first_known = np.where(has_closed, closed.known_at, sent_at)
    columns = {
        "since": chosen(survey.since, after, survey.first, *starts),
        "until": chosen(survey.until, early_end, *[latest + 1] * 4),
        "time_cell": chosen(time_cell, time_cell, time_cell, time_cell, opened.time_cell, closed.time_cell),
        "known_at": chosen(sent_at, np.where(is_named, after + 1, sent_at), first_known, sent_at, sent_at, first_known),
    }
    return outcomes.changed(**columns), survey.is_matched(), is_doubtful & ~is_for_all & ~is_early
