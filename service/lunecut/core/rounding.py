"""Numbers that a person would write."""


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
