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

MAX_LESSON_CELLS = 2**25
LEAST_WIDTH = 256  # what a narrow table grows to once its numbers are cut into pieces
REAL_SHARE = 0.4


class Study:
    """The terms that a table offers, their relevance, and the lesson that a list is fitted to.

    A long table is studied on its first sample. The lessons' classes are those that have rows: indices into `present`.
    """

    def __init__(self, features: Sequence[Feature], raw: Floats, codes: Integers, seed: int) -> None:
        self.features, self.raw = features, raw
        self.present, self.codes = np.unique(codes, return_inverse=True)
        self.rng, classes = np.random.default_rng(seed), len(self.present)
        terms = sum(min(len(feature.categories), MAX_CATEGORY_TERMS) + 1 for feature in features)
        most_rows = MAX_LESSON_CELLS // max(len(features), min(terms, MAX_WHOLE_TERMS), classes, LEAST_WIDTH)
        self.samples = Samples(self.codes, int(REAL_SHARE * most_rows), self.rng)
        rows = self.samples.rows(0)
        self.sample, codes = raw[rows], self.codes[rows]

        self.wholes = whole_terms(features, self.sample, codes) if classes > 1 else []
        if not self.wholes:
            self.relevance, self.noise, self.lesson = np.zeros(0), 0.0, self.plain_lesson(0)
            return
        space = Space(features, self.wholes, self.sample, codes, self.rng)
        teacher = Teacher(space, self.sample, codes, classes)
        self.relevance, self.noise = space.relevance, teacher.noise * (1 - 1 / classes)
        """`noise` is the share of labels that seem wrong."""
        lesson = taught_lesson(features, teacher, self.sample, codes, most_rows, self.rng)
        self.lesson = lesson.weighted(self.samples.class_weights)

    def plain_lesson(self, number: int) -> Lesson:
        """One of the samples, with its labels as they are."""
        rows = self.samples.rows(number)
        return plain_lesson(self.raw[rows], self.codes[rows], len(self.present)).weighted(self.samples.class_weights)
