"""Two models on the same rows. They err on many of the same ones, so their difference is surer than either figure."""

from typing import Literal, TypeAlias

from lunecut.core.records import Integers, Record
from lunecut.model.metrics.intervals import Uncertainty
from lunecut.model.metrics.metrics import Interval
from lunecut.model.metrics.scores import ScoredRows

Compared: TypeAlias = Literal["accuracy", "balanced_accuracy", "roc_auc", "average_precision", "log_loss"]


class Difference(Record):
    champion: float
    challenger: float
    gain: float
    """By how much the challenger is better: its figure less the champion's, and for `log_loss` the reverse."""
    interval: Interval | None
    """95%, of the gain. Null if the rows are all one witness."""


def differences(champion: ScoredRows, challenger: ScoredRows, units: Integers) -> dict[Compared, Difference]:
    """Each figure that the rows define for both."""
    if not len(units):
        return {}
    uncertainty, (old, new) = (
        Uncertainty.over(units),
        (answers.metrics(units[:0]) for answers in (champion, challenger)),
    )
    found: dict[Compared, Difference] = {}
    theirs = challenger.influences()
    for name, (influences, codes) in champion.influences().items():
        if name in theirs and name != "calibration_error":
            before, after = getattr(old, name), getattr(new, name)
            interval = uncertainty and uncertainty.of_gain(
                after - before, theirs[name][0] - influences, champion.witnesses(uncertainty, codes)
            )
            found[name] = Difference(champion=before, challenger=after, gain=after - before, interval=interval)
    gains = champion.losses - challenger.losses
    gain = float(gains.mean())
    found["log_loss"] = Difference(
        champion=champion.losses.mean(),
        challenger=challenger.losses.mean(),
        gain=gain,
        interval=uncertainty
        and uncertainty.of_gain(gain, (gains - gain) / len(gains), champion.witnesses(uncertainty, None)),
    )
    return found
