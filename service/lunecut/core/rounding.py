"""Numbers that a person would write."""

import numpy as np

from lunecut.core.records import Floats

DIGITS = 15  # all that a spreadsheet keeps. The next two depend on how a number was computed


def as_written(numbers: Floats) -> Floats:
    """So that 0.1 + 0.2 is 0.3. Numbers too large or too small to scale exactly stay as they are."""
    with np.errstate(all="ignore"):
        places = DIGITS - np.ceil(np.log10(np.abs(numbers)))
        scales = 10.0**places
        return np.where((places >= 0) & (places <= 22), (numbers * scales).round() / scales, numbers)


def roundest(number: float, low: float, high: float) -> float:
    """The number of fewest digits between `low` and `high`, a last 5 counting as half a digit, nearest to `number`."""
    if low <= 0 <= high:
        return 0.0
    for digits in range(16):
        mantissa, exponent = f"{number:.{digits + 1}e}".split("e")
        tenths = int(mantissa.replace(".", ""))
        for unit in (10, 5):
            nearest = round(tenths / unit) * unit
            for steps in sorted((nearest - unit, nearest, nearest + unit), key=lambda steps: abs(steps - tenths)):
                if low <= (found := float(f"{steps}e{int(exponent) - digits - 1}")) <= high:
                    return found
    return number
