"""What a version did on some rows, in counts that add up, so that no figure needs the rows themselves.

Each part is stored with its tallies, and with a sample of its rows that have an outcome, from which intervals come.
Both are stored formats: a change to their layout or their bins needs a migration that deletes the ledgers' old ones.
"""

from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from lunecut.app.prediction_log.runs import Run, numbers_in, scrambled, table_of, with_columns
from lunecut.core.records import Floats, Integers
from lunecut.data.files import arrays
from lunecut.model.metrics import scores
from lunecut.model.metrics.coverage import BANDS, Coverage, count_coverage, coverage_of
from lunecut.model.metrics.metrics import Metrics
from lunecut.model.metrics.scores import CONFIDENCE_BINS, LEAST_PROBABILITY, THRESHOLDS, Counts, Ranking
from lunecut.wire.log import Estimate, ExpectedClass

# Rows are ranked by their log odds in steps of 1/32, which moves an AUC by less than 0.001.
LARGEST_LOGIT, RANKS = 16, 1024
# A part's sample costs under two bytes a row. One who needs a larger share reads the part, but then has few to read.
STORED_SHARE, STORED_ROWS = 1 / 16, 256


class Notes(msgspec.Struct):
    """What a tally holds by name."""

    classes: list[str]
    pairs: list[tuple[str, int, int]]
    coverage: dict[str, list[int]]
    otherwise: str | None = None


class Tally:
    def __init__(self, classes: list[str], otherwise: str | None = None) -> None:
        self.classes, self.otherwise, count = classes, otherwise, len(classes)
        sizes = [4 * count * RANKS, 2 * count * (len(THRESHOLDS) + 1), count, count, CONFIDENCE_BINS, 1, 1, 4]
        self.sums = np.zeros(sum(sizes))
        ranks, flags, *others = np.split(self.sums, np.cumsum(sizes[:-1]))
        self.ranks = ranks.reshape(4, count, RANKS)
        """All rows and their expected members of each class, then the rows with an outcome and their true members."""
        self.flags = flags.reshape(2, count, -1)
        self.given, self.expected_hits, self.gaps, self.loss, self.expected_loss, self.answering = others
        """With `otherwise`: the answered rows and their expected hits, then those with an outcome and their hits."""
        self.pairs = Counter[tuple[str, int]]()
        """The rows of each outcome and predicted class."""
        self.covered: dict[str, Integers] = {}
        """By the label that the caller got, which for a shadow is another version's."""

    def add_run(self, run: Run, version: int) -> None:
        run = run.where(run.answers_of(version).labels >= 0) if version != run.version else run
        predicted, probabilities, is_doubted = run.answers_of(version).scores()
        confidence, logs = probabilities[np.arange(len(run)), predicted], np.log(probabilities.clip(LEAST_PROBABILITY))
        logits = logs - np.log((1 - probabilities).clip(LEAST_PROBABILITY))
        ranks = ((LARGEST_LOGIT - logits) * (RANKS / 2 / LARGEST_LOGIT)).clip(0, RANKS - 1).astype(np.intp)
        _count(self.ranks[:2], ranks, probabilities)
        self.given += np.bincount(predicted, minlength=len(self.classes))
        self.expected_hits += np.bincount(predicted, confidence, len(self.classes))
        self.expected_loss -= np.vdot(probabilities, logs)
        if is_doubted is not None:
            self.answering[:2] += np.count_nonzero(~is_doubted), confidence @ ~is_doubted

        outcomes, answered = arrays.to_categories(run.texts("outcome")), run.answers_of(run.version)
        covered = zip(answered.given().values, count_coverage(answered.scores(), outcomes.codes >= 0), strict=True)
        self.add_coverage({label: own for label, own in covered if own.any()})
        if not len(known := np.flatnonzero(outcomes.codes >= 0)):
            return
        names, truth = scores.true_classes(self.classes, outcomes[known])
        is_member = truth[:, None] == np.arange(len(self.classes))
        predicted, confidence = predicted[known], confidence[known]
        _count(self.ranks[2:], ranks[known], is_member)
        _count(self.flags, THRESHOLDS.searchsorted(probabilities[known], "right"), is_member)
        bins = np.minimum((confidence * CONFIDENCE_BINS).astype(np.intp), CONFIDENCE_BINS - 1)
        self.gaps += np.bincount(bins, (truth == predicted) - confidence, CONFIDENCE_BINS)
        if is_doubted is not None:
            is_right = (truth == predicted)[~is_doubted[known]]
            self.answering[2:] += len(is_right), is_right.sum()
        strangers = np.count_nonzero(truth >= len(self.classes))
        self.loss -= logs[known][is_member].sum() + strangers * np.log(LEAST_PROBABILITY)
        for pair, rows in zip(*np.unique(truth * len(self.classes) + predicted, return_counts=True), strict=True):
            self.pairs[names[pair // len(self.classes)], int(pair % len(self.classes))] += int(rows)

    def add_stored(self, notes: Notes, places: Integers, sums: Floats) -> None:
        self.sums[places] += sums
        self.pairs.update({(outcome, predicted): rows for outcome, predicted, rows in notes.pairs})
        self.add_coverage({label: np.reshape(counts, (BANDS, 2)) for label, counts in notes.coverage.items()})

    def add_coverage(self, covered: dict[str, Integers]) -> None:
        for label, counts in covered.items():
            self.covered[label] = self.covered.get(label, 0) + counts

    def rows(self) -> int:
        return int(self.given.sum())

    def coverage(self) -> Coverage:
        labels = sorted(self.covered)
        return coverage_of(labels, np.array([self.covered[label] for label in labels]))

    def metrics(self, positive: str | None = None) -> Metrics:
        """Without intervals."""
        names = [*self.classes, *sorted({outcome for outcome, _ in self.pairs}.difference(self.classes))]
        places = {name: place for place, name in enumerate(names)}
        listed = [(places[outcome], predicted, rows) for (outcome, predicted), rows in self.pairs.items()]
        truth, predicted, rows = np.array(listed, np.intp).reshape(-1, 3).T
        support = self.ranks[3].sum(axis=1)
        rankings = {code: self._ranking(self.ranks[2:], code) for code in np.flatnonzero(support).tolist()}
        counts = Counts(truth, predicted, rows, self.loss[0], self.gaps)
        found = scores.counted_metrics(names, counts, rankings, scores.positive_of(self.classes, support, positive))
        if self.otherwise is None:
            return found
        _, _, answered, right = self.answering.tolist()
        accuracy = right / answered if answered else None
        return found.model_copy(update={"otherwise": self.otherwise, "answered_accuracy": accuracy})

    def answered_share(self) -> float | None:
        """Of all the rows, since it needs no outcome."""
        return float(self.answering[0] / self.rows()) if self.otherwise else None

    def estimate(self, positive_class: str | None = None) -> Estimate:
        """Each row counts as much of each class as the version's own probabilities say. Call once there is a row."""
        total, support, hits = self.rows(), self.ranks[1].sum(axis=1), self.expected_hits
        positive = scores.positive_of(self.classes, support + 1, positive_class)
        codes = [code for code, rows in enumerate(support) if positive in (None, code) and 0 < rows < total]
        rankings = [self._ranking(self.ranks[:2], code) for code in codes]
        ranked = [(auc, each.average_precision()) for each in rankings if (auc := each.roc_auc()) is not None]
        roc_auc, average_precision = np.array(ranked).mean(axis=0).tolist() if ranked else (None, None)
        return Estimate(
            rows=total,
            answered_accuracy=self.answering[1] / self.answering[0] if self.answering[0] else None,
            accuracy=hits.sum() / total,
            balanced_accuracy=(hits[support > 0] / support[support > 0]).mean(),
            positive_class=None if positive is None else self.classes[positive],
            roc_auc=roc_auc,
            average_precision=average_precision,
            log_loss=self.expected_loss[0] / total,
            classes=[
                ExpectedClass(
                    label=label,
                    support=expected,
                    predicted=int(given),
                    precision=own / given if given else None,
                    recall=own / expected if expected else None,
                )
                for label, expected, given, own in zip(self.classes, support, self.given, hits, strict=True)
            ],
        )

    def _ranking(self, ranks: Floats, code: int) -> Ranking:
        (rows, members), (flagged, found) = ranks[:, code], scores.sums_from_the_end(self.flags[:, code, 1:])
        return Ranking(members, rows - members, np.array([found, flagged - found]))


def _count(counts: Floats, bins: Integers, shares: np.ndarray) -> None:
    """Adds the rows to `counts[0]`, and their `shares` of each class to `counts[1]`, by class and bin."""
    places = (bins + np.arange(bins.shape[1]) * counts.shape[2]).ravel()
    for total, weights in zip(counts, (None, shares.ravel()), strict=True):
        total += np.bincount(places, weights, total.size).reshape(total.shape)


def tallies_of(run: Run) -> pa.Table:
    """Of the version and its shadow: the sums that are not 0, by their places, and the notes as metadata."""
    pieces, notes = [], {}
    for version in filter(None, (run.version, run.shadow)):
        answers = run.answers_of(version)
        tally = Tally(answers.classes, answers.otherwise)
        tally.add_run(run, version)
        places = np.flatnonzero(tally.sums).astype(np.int32)
        pieces.append(table_of({"version": np.full_like(places, version), "place": places, "sum": tally.sums[places]}))
        pairs = [(*pair, rows) for pair, rows in tally.pairs.items()]
        coverage = {label: counts.ravel().tolist() for label, counts in tally.covered.items()}
        notes[str(version)] = msgspec.json.encode(Notes(tally.classes, pairs, coverage, tally.otherwise))
    return pa.concat_tables(pieces).replace_schema_metadata(notes)


def read_tally(stored: pa.Table, version: int) -> tuple[Notes, Integers, Floats]:
    notes = msgspec.json.decode(stored.schema.metadata[b"%d" % version], type=Notes)
    is_own = numbers_in(stored, "version") == version
    return notes, numbers_in(stored, "place")[is_own], numbers_in(stored, "sum")[is_own]


def stored_share(outcomes: int) -> float:
    """Of a part's rows with an outcome, the share that its stored sample is drawn from."""
    return min(1, max(STORED_SHARE, STORED_ROWS / max(outcomes, 1)))


def sample_of(run: Run, share: float) -> pa.Table:
    """That share of the rows with an outcome. A row's `draw` never changes, so a smaller share is among them.

    Rows with the same `unit` are no independent witnesses: those of a group, or else of an id.
    """
    known = np.flatnonzero(arrays.present(run.texts("outcome")))
    hashes = scrambled(scrambled(run.times[known]) + run.numbers("row")[known].astype(np.uint64))
    draws = (hashes >> 40).astype(np.float32) / 2**24
    run = replace(run, inputs=None).take(known[is_drawn := draws < share])
    names = [name for name in run.answers.column_names if name.endswith(("label", "probabilities"))]
    units = np.where(run.numbers("group"), run.numbers("group"), run.keys)
    return with_columns(run.answers.select(names), draw=draws[is_drawn], unit=units, outcome=run.texts("outcome"))
