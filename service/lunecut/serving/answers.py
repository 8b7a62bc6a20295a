"""Rows in any body form become answers, from one version or from a version and its canary."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.meaning import RefusedRow, refuse_huge_values
from lunecut.data.rows.ids import id_keys, id_texts
from lunecut.model.explain import Explanation, explain, first_reasons, without_figures
from lunecut.model.scale import scores_of
from lunecut.serving.loaded import LoadedVersion
from lunecut.wire.inference import pack_texts

BLOCK_WORK = 2_000_000  # tens of megabytes, and enough rows that numpy's overhead does not show


class Extras(NamedTuple):
    probabilities: bool = False
    explain: bool = False
    reasons_for: str | None = None
    shows_figures: bool = True
    """False for a caller who may not learn the weights."""
    reasons: int = 0

    def row_work(self, version: LoadedVersion) -> int:
        work = version.row_work(self.probabilities or version.walker.model.scale is not None, self.explain)
        return work + version.explain_work + 100 * self.reasons if self.reasons else work


class Batch(Protocol):
    """Rows of a request, as they were sent."""

    def raw(self, version: LoadedVersion) -> Floats: ...

    def column(self, version: LoadedVersion, name: str) -> Sequence[Any] | NDArray[Any] | None:
        """Its cells, or None if it was not sent. `version` says which is which among cells that have no names."""


class Answers(msgspec.Struct, gc=False):
    codes: Integers
    """Indices into the answerer's `labels`."""
    steps: Integers
    confidence: Floats
    unseen: dict[str, int]
    probabilities: Floats | None = None
    explanations: list[Explanation] | None = None
    versions: Integers | None = None
    """Set where each row's version is chosen by its id."""
    scores: Floats | None = None
    reasons: list[list[dict[str, Any]]] | None = None
    """Each with the fields of a `Reason`."""


Listener = Callable[[LoadedVersion, Batch, Floats, Answers, int, Integers | None], None]
"""Is told a version's raw matrix and answers, the batch's first row, and which of its rows they are, if not all."""


class Answerer:
    """Answers one request."""

    def __init__(self, version: LoadedVersion, extras: Extras, listener: Listener | None = None) -> None:
        self.version, self.extras, self.listener = version, extras, listener
        self.labels, self.classes = version.labels, version.classes
        self.gives_scores = version.walker.model.scale is not None

    def packed_labels(self) -> NDArray[np.object_]:
        return self.version.packed_labels

    def row_work(self) -> int:
        return self.extras.row_work(self.version)

    def block_rows(self) -> int:
        return BLOCK_WORK // self.row_work() + 1

    def answer(self, batch: Batch, first_row: int = 0) -> Answers:
        raw = batch.raw(self.version)
        refuse_huge_values(self.version.features, raw)
        answers = self._walk(self.version, raw)
        if self.listener:
            self.listener(self.version, batch, raw, answers, first_row, None)
        return answers

    def answer_blocks(self, blocks: Iterable[Batch]) -> Iterator[Answers]:
        done = 0
        for block in blocks:
            try:
                answers = self.answer(block, done)
            except RefusedRow as refusal:
                raise refusal.after(done) from None
            done += len(answers.steps)
            yield answers

    def sole_version(self) -> int | None:
        """The version that gave all answers so far, unless two did."""
        return self.version.version

    def versions_of(self, answers: Answers) -> Integers:
        return self.version.numbers.take(answers.steps) if answers.versions is None else answers.versions

    def _walk(self, version: LoadedVersion, raw: Floats) -> Answers:
        walker, extras = version.walker, self.extras
        margins, steps = walker.walk(raw)
        confidence, chances = walker.calibrator.both(margins, steps)
        codes = steps if walker.doubt is None else steps + walker.doubt.of(confidence) * len(walker.labels)
        version.traffic.add(raw, codes)
        answers = Answers(
            codes, steps, confidence, version.cells.unseen(raw), chances if extras.probabilities else None
        )
        if walker.model.scale:
            answers.scores = scores_of(walker.model, chances)
        if extras.reasons:
            reasons = first_reasons(walker, raw, extras.reasons, extras.reasons_for)
            answers.reasons = [list(map(vars, own)) for own in reasons]
        if extras.explain:
            explanations = explain(walker, raw, extras.reasons_for)
            answers.explanations = explanations if extras.shows_figures else without_figures(explanations)
        return answers


class CanarySplit(NamedTuple):
    canary: LoadedVersion
    share: float
    takes_rest: bool
    """Whether the canary answers this request's rows that have no id."""


def new_answerer(
    version: LoadedVersion, split: CanarySplit | None, extras: Extras, listener: Listener | None
) -> Answerer:
    return SplitAnswerer(version, extras, listener, split) if split else Answerer(version, extras, listener)


class SplitAnswerer(Answerer):
    """Gives each id to the same version every time. A larger share only adds ids to the canary's."""

    def __init__(self, version: LoadedVersion, extras: Extras, listener: Listener | None, split: CanarySplit) -> None:
        super().__init__(version, extras, listener)
        self.split, self.used = split, set[int]()
        self.labels = np.concatenate([version.labels, split.canary.labels])
        self.classes = list(dict.fromkeys([*version.classes, *split.canary.classes]))
        self.gives_scores |= split.canary.walker.model.scale is not None

    def packed_labels(self) -> NDArray[np.object_]:
        return np.array(pack_texts(self.labels), object)

    def row_work(self) -> int:
        return super().row_work() + self.extras.row_work(self.split.canary)

    def sole_version(self) -> int | None:
        return None if len(self.used) > 1 else next(iter(self.used), self.version.version)

    def answer(self, batch: Batch, first_row: int = 0) -> Answers:
        chosen, parts = self._chosen(batch), []
        for version, is_own in ((self.version, ~chosen), (self.split.canary, chosen)):
            if is_own.any():
                raw = batch.raw(version)
                refuse_huge_values(version.features, raw)
                rows = np.flatnonzero(np.broadcast_to(is_own, len(raw)))
                parts.append((version, rows, raw[rows]))
        answered = [(version, rows, raw, self._walk(version, raw)) for version, rows, raw in parts]
        count = sum(len(rows) for _, rows, _ in parts)
        codes, steps, versions = np.zeros((3, count), np.int64)
        whole = Answers(codes, steps, np.zeros(count), {}, versions=versions)
        probabilities = np.zeros((count, len(self.classes) * self.extras.probabilities))
        (explanations, reasons), scores = np.empty((2, count), object), np.full(count, np.nan)
        for version, rows, raw, answers in answered:
            codes[rows] = answers.codes + (0 if version is self.version else len(self.version.labels))
            steps[rows], versions[rows], whole.confidence[rows] = answers.steps, version.version, answers.confidence
            whole.unseen = dict(Counter(whole.unseen) + Counter(answers.unseen))
            if answers.probabilities is not None:
                places = [self.classes.index(label) for label in version.classes]
                probabilities[rows[:, None], places] = answers.probabilities
            explanations[rows], scores[rows] = answers.explanations, answers.scores
            if answers.reasons is not None:
                reasons[rows] = np.fromiter(answers.reasons, object)
            self.used.add(version.version)
            if self.listener:
                self.listener(version, batch, raw, answers, first_row, rows)
        whole.probabilities = probabilities if self.extras.probabilities else None
        whole.explanations = explanations.tolist() if self.extras.explain else None
        whole.scores = scores if self.gives_scores else None
        whole.reasons = reasons.tolist() if self.extras.reasons else None
        return whole

    def _chosen(self, batch: Batch) -> NDArray[np.bool_]:
        """Whether the canary answers each row. One entry stands for all."""
        canary, share, takes_rest = self.split
        name = self.version.id_column or canary.id_column
        if name is None or (cells := batch.column(self.version, name)) is None:
            return np.array([takes_rest])
        ids = id_texts(cells)
        # With the canary's number in the hash, the same customers do not try every new version.
        salt, bound = b"%d" % canary.version, min(int(share * 2**64), 2**64 - 1).to_bytes(8)
        return np.array(
            [
                takes_rest if text is None else blake2b(key, digest_size=8, salt=salt).digest() < bound
                for text, key in zip(ids, id_keys(ids), strict=True)
            ],
            np.bool_,
        )
