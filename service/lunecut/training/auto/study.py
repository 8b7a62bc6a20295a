"""What is learned of a table before any list is grown."""

from collections.abc import Sequence

import numpy as np

from lunecut.features.schema import Feature
from lunecut.features.terms import MAX_CATEGORY_TERMS
from lunecut.records import Floats, Integers
from lunecut.training.auto.basis import MAX_WHOLE_TERMS, whole_terms
from lunecut.training.auto.lesson import Lesson, plain_lesson, taught_lesson
from lunecut.training.auto.samples import Samples
from lunecut.training.auto.space import Space
from lunecut.training.auto.teacher import Teacher

MAX_CELLS = 2**25
MAX_TAUGHT_ROWS = 20_000


class Study:
    """The terms that a table offers, their relevance, and the lesson that a list is fitted to.

    The lesson's classes are only those that have rows: indices into `present`.
    """

    def __init__(
        self, features: Sequence[Feature], raw: Floats, codes: Integers, seed: int, needs_teacher: bool = False
    ) -> None:
        self.features, self.raw = features, raw
        self.present, self.codes = np.unique(codes, return_inverse=True)
        rng, classes = np.random.default_rng(seed), len(self.present)
        terms = sum(min(len(feature.categories), MAX_CATEGORY_TERMS) + 1 for feature in features)
        most_rows = MAX_CELLS // max(len(features), min(terms, MAX_WHOLE_TERMS), classes, 256)
        most_taught = min(MAX_TAUGHT_ROWS, most_rows // 2)
        self.samples = Samples(self.codes, most_rows, rng)
        is_taught = needs_teacher or len(raw) <= most_taught
        rows = rng.permutation(len(raw))[:most_taught] if is_taught else self.samples.rows(0)
        self.sample, sample_codes = raw[rows], self.codes[rows]

        self.wholes = whole_terms(features, self.sample, sample_codes)
        self.relevance = np.zeros(len(self.wholes))
        if self.wholes and classes > 1:
            space = Space(features, self.wholes, self.sample, sample_codes, rng)
            self.relevance = space.relevance
            if is_taught:
                teacher = Teacher(space, self.sample, sample_codes, classes)
                self.lesson = taught_lesson(features, teacher, self.sample, sample_codes, most_rows, rng)
                return
        self.lesson = self.plain_lesson(0)

    def plain_lesson(self, number: int) -> Lesson:
        rows = self.samples.rows(number)
        return plain_lesson(self.raw[rows], self.codes[rows], self.samples.class_weights)
