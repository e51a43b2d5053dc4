"""Numbers as a page prints them."""

import math
from numbers import Integral

from checks.statistics import Interval

ROUNDING = 1e-10  # relative: what the solvers and long sums can be off by


def number(value: object, digits: int = 5, scale: float = 0.0) -> str:
    """A dash for what does not exist. Anything but a number or an interval is left as it is.

    Of an interval, what is lost in the rounding of numbers as large as its mean or `scale` is not printed.
    """
    if isinstance(value, Interval):
        noise, reach = ROUNDING * max(abs(value.mean), abs(scale)), value.high - value.mean
        mean = 0.0 if abs(value.mean) < noise else value.mean
        return f"{number(mean, digits)} ± {number(reach, 2)}" if reach > noise else number(mean, digits)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, float) and not math.isnan(value):
        whole = 10**digits <= abs(value) + 0.5 < 1e10
        return f"{value:,.0f}" if whole else f"{value + 0.0:,.{digits}g}".replace("inf", "∞")
    return "–" if value is None or isinstance(value, float) else str(value)
