"""Special codes: numbers such as −7, −999 and 99999999, which stand for "not asked" or "no record"."""

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.learning.evidence.inputs import LEAST_GAPS

MAX_CODES = 6  # at one end. With more, they are a second stretch of ordinary values
LEAST_VALUES = 3  # that are ordinary. Fewer make no curve for a code to stand outside of
SPIKE = 3  # times as far, or as common, as is usual for the values next to it


def special_codes(cells: Floats) -> Floats:
    """The few whole numbers at either end of a column that come again and again, and stand apart from all the rest."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    low = _leading_codes(values, counts)
    high = _leading_codes(-values[low:][::-1], counts[low:][::-1], is_low_end=False)
    low = max(low, _leading_codes(values[: len(values) - high], counts[: len(values) - high]))
    return np.append(values[:low], values[len(values) - high :])


def _leading_codes(values: Floats, counts: Integers, is_low_end: bool = True) -> int:
    """How many of these rising values are codes."""
    may_be = (counts[:MAX_CODES] >= LEAST_GAPS) & (values[:MAX_CODES] % 1 == 0)
    for count in range(min([*may_be.tolist(), False].index(False), len(values) - LEAST_VALUES), 0, -1):
        codes, rest = values[:count] / 2, values[count:] / 2  # halved, so that no difference overflows
        gap, usual_gap = rest[0] - codes[-1], np.median(np.diff(rest[: MAX_CODES + 1]))
        is_apart, is_common = gap > SPIKE * usual_gap, counts[:count].max() > SPIKE * counts[count:][:MAX_CODES].max()
        is_nines = all(set(f"{abs(code):.0f}"[:-1]) == {"9"} for code in values[:count])  # such as 99, 997 and 9998
        # Zero is an amount, however far from the rest. So are a few values that spread ever more widely.
        is_far = gap > rest[-1] - rest[0] and 0 not in codes and len(rest) > MAX_CODES * (not is_nines)
        if is_far and (is_nines or gap > codes[-1] - codes[0]):
            return count
        if (is_nines and is_common and is_apart) or (
            is_low_end and codes[-1] < 0 <= rest[0] and (is_apart or is_common)
        ):
            return count
    return 0
