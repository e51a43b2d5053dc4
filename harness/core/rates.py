"""A schedule bound to the counter that drives it."""

import math
from dataclasses import dataclass

from harness.core.arrays import Reals, Shape, Whole

TANGENT_REACH = 2**-10  # its square is twice the relative error at the end of a tangent
TANGENT_SIZE = 4  # numbers


@dataclass(slots=True)
class Rate:
    """scale * (offset + n)^-power * ratio^n, kept between floor and ceiling.

    A power takes longer than all the rest of a step. So once the rate has come to change slowly, it follows
    a tangent between exact values, which keeps it within one part in a million.
    """

    constant: bool
    harmonic: Shape  # power 1 and ratio 1: one division, and always exact
    scale: float
    offset: float
    power: float
    ratio: float
    floor: float
    ceiling: float
    counts: Whole
    stride: Shape  # 0 when one counter serves every entry
    tangents: Reals  # for each counter: the first and last n, the value at the first, and the slope

    def at(self, entry: int) -> float:
        if self.constant:
            return self.scale
        count = self.counts[entry * self.stride]
        n = float(count if count > 1 else 1)
        if self.harmonic:
            value = self.scale / (self.offset + n)
        else:
            tangent, i = self.tangents, TANGENT_SIZE * entry * self.stride
            if n > tangent[i + 1]:
                self.touch(i, n)
            value = tangent[i + 2] + tangent[i + 3] * (n - tangent[i])
        value = value if value < self.ceiling else self.ceiling
        return value if value > self.floor else self.floor

    def touch(self, i: int, n: float) -> None:
        x, tangent = self.offset + n, self.tangents
        if self.power < 0:  # a straight line, which is its own tangent
            value, slope, reach = self.scale * x, self.scale, math.inf
        else:
            value, fall = self.scale * x**-self.power, self.power / x
            if self.ratio != 1.0:
                value, fall = value * self.ratio**n, fall - math.log(self.ratio)
            slope = -fall * value
            bend = math.sqrt(fall * fall + self.power / (x * x))
            reach = TANGENT_REACH / bend if value > self.floor else math.inf
        tangent[i], tangent[i + 1], tangent[i + 2], tangent[i + 3] = n, n + reach, value, slope


@dataclass(slots=True)
class Clock:
    """What schedules count: events for each entry, events in all, and episodes (from 1)."""

    each: Whole
    total: Whole
    episode: Whole
