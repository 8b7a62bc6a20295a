"""How well a model did on labelled rows. A figure that those rows leave undefined is null."""

from typing import Literal, TypeAlias

from lunecut.core.records import Record

MAX_CLASSES = 1_000
MAX_CONFUSION_CLASSES = 50
MAX_CURVES = 10
MAX_LENGTHS = 100

Compared: TypeAlias = Literal[
    "accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss", "answered_share", "answered_accuracy"
]
Headline: TypeAlias = Literal[Compared, "calibration_error"]


class Interval(Record):
    low: float
    high: float


class ClassMetrics(Record):
    label: str
    support: int
    """Rows that carry the label."""
    predicted: int
    """Rows that the model gave it."""
    precision: float | None
    recall: float | None
    roc_auc: float | None
    """Of this class against the rest."""
    average_precision: float | None


class ThresholdPoint(Record):
    threshold: float
    flagged: int
    """Rows whose probability of the class is at least the threshold."""
    precision: float | None
    recall: float


class ThresholdCurve(Record):
    label: str
    points: list[ThresholdPoint]


class Confusion(Record):
    labels: list[str | None]
    """Past 50 classes, the rarest share one last entry, null."""
    counts: list[list[int]]
    """One row for each true label and one column for each predicted one."""


class LengthPoint(Record):
    steps: int
    accuracy: float
    """Of the list cut after this many steps, with the commonest label of the training rows left as its default."""


class Band(Record):
    """Rows of like probability."""

    low: float
    high: float
    """The least and the greatest probability among them."""
    rows: int
    hits: int
    """Those of the positive class. Without one, the probability is that of each row's label, and these got it right."""
    expected: float
    """The mean probability."""


class Metrics(Record):
    rows: int
    otherwise: str | None = None
    """The label that the decision gives to rows in doubt, if it has one. Then the next two figures judge the answers.
    All others judge each row's likeliest class, as if every row were answered."""
    answered_share: float | None = None
    """Of the rows, those that got a class."""
    answered_accuracy: float | None = None
    """Of those, the ones that got the right class."""
    accuracy: float | None
    balanced_accuracy: float | None
    """The mean recall of the classes that occur."""
    majority_baseline: float | None
    """The accuracy of giving every row the commonest label."""
    positive_class: str | None
    """For a model of two classes, the one that was rarer when the version was first scored, or else in these rows."""
    roc_auc: float | None
    """Of the positive class, or else the mean over the classes."""
    average_precision: float | None
    """Of the positive class, or else the mean over the classes."""
    gini: float | None = None
    """Twice `roc_auc`, less 1."""
    ks: float | None = None
    """The widest gap between the shares of the class and of the other rows that reach a threshold. As `roc_auc`."""
    log_loss: float | None = None
    """The mean of −ln(the probability given to the true label)."""
    calibration_error: float | None
    """The gap between confidence and accuracy, averaged over the rows in ten bins of confidence."""
    intervals: dict[Headline, Interval] = {}
    """95% intervals of the figures above. Copies of a row, and rows of one group, count as one witness."""
    classes: list[ClassMetrics]
    """The model's classes, then any others in the rows. Past 1,000, the commonest."""
    by_threshold: list[ThresholdCurve]
    """For up to ten classes, rarest first."""
    bands: list[Band] = []
    """About a tenth of the rows in each, the likeliest first. Rows of one probability are never parted."""
    confusion: Confusion
    accuracy_by_length: list[LengthPoint]
    """For up to 100 lengths, from none of the steps to all."""
    never_predicted: list[str]
    """Classes that the served model has no step for, or gave to none of these rows though they occur. Where other
    fits were scored in its place, the rows are its training rows."""


class Difference(Record):
    champion: float
    challenger: float
    gain: float
    """By how much the challenger is better: its figure less the champion's, and for `log_loss` the reverse."""
    interval: Interval | None
    """95%, of the gain. Null if the rows are all one witness."""


class Scoring(Record):
    """How the scored rows were kept from the fit."""

    method: Literal["cross_validation", "random_rows", "latest_rows", "validation"]
    group: str | None = None
    """The column whose groups were never parted."""
    time: str | None = None
    """For `latest_rows`, the column that ordered them."""
    seen_rows: int = 0
    """Rows of the validation dataset that were left out, because training saw them or their group."""
