"""Random draws: Wang Yi's wyrand generator, cut to the 48 bits that Python compares quickly with a float.

The k-th draw is a function of the stream's key and k alone, so a block of draws made by NumPy and the same
draws made one at a time in compiled code are equal.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np

from harness.core.arrays import Shape, Whole, shared
from mdps.arrays import Floats, Ints

BITS = 48  # fewer than a float's 53, so that a draw converts exactly
SPAN = 1 << BITS  # a draw is a whole number below this
LOW_BITS = 24  # the low bits pick from a list, so one draw settles both "explore?" and "which action?"
LOW_MASK = (1 << LOW_BITS) - 1
_STRIDE, _SECRET = np.uint64(0xA0761D6478BD642F), np.uint64(0xE7037ED1A0B428DB)
_HALF, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)


class Purpose(IntEnum):
    """Each purpose has its own stream, so a change of order or timing leaves the other draws alone."""

    WORLD = 0
    BEHAVIOR = 1
    TARGET = 2
    USER = 3
    TIME = 4  # and upwards, one for each cost


def stream_keys(seed: int, run: int) -> Ints:
    return np.random.SeedSequence(seed, spawn_key=(run,)).generate_state(16, np.uint64)


def _mix(a: Any) -> Any:
    """The two halves of a 128-bit product, xored. LLVM folds the long multiplication into one instruction."""
    b = a ^ _SECRET
    first = (a >> _HALF) * (b & _LOW) + ((a & _LOW) * (b & _LOW) >> _HALF)
    second = (a & _LOW) * (b >> _HALF) + (first & _LOW)
    high = (a >> _HALF) * (b >> _HALF) + (first >> _HALF) + (second >> _HALF)
    return (high ^ a * b) >> np.uint64(64 - BITS)


def blocks(key: int) -> Iterator[Ints]:
    """A stream's draws, in blocks that grow so that short runs stay cheap."""
    done, size = 0, 64
    while True:
        yield _mix(np.uint64(key) + _STRIDE * np.arange(done + 1, done + size + 1, dtype=np.uint64))
        done, size = done + size, min(4 * size, 4096)


def below(count: int, draw: int) -> int:
    """A uniform whole number below `count`. The product is a float, which no count can overflow."""
    return int(draw / SPAN * count)


@dataclass(slots=True)
class Stream:
    """Draws one at a time, for compiled code."""

    purpose: int
    position: Any = np.uint64(0)  # noqa: RUF009

    def draw(self) -> int:
        self.position += _STRIDE
        return np.int64(_mix(self.position))  # type: ignore[return-value]


@dataclass(slots=True)
class BlockStream:
    """The same draws for Python, which is faster when it takes them from a block."""

    draw: Callable[[], int]

    @classmethod
    def of(cls, key: int) -> Self:
        return cls(partial(next, chain.from_iterable(block.tolist() for block in blocks(key))))


@dataclass(slots=True)
class Sampler:
    """Inverts many discrete distributions, each in constant expected time (Chen and Asau's guide table)."""

    threshold: Whole  # [item]: the cumulative probability within its row, times SPAN
    guide: Whole  # [row, leading bits of a draw]: the first item that such a draw can select
    buckets: Shape
    shift: Shape

    @classmethod
    def of(cls, first: Ints, probability: Floats) -> Self:
        """Row r has the items `first[r]:first[r + 1]`."""
        sizes = np.diff(first)
        row = np.repeat(np.arange(len(sizes)), sizes)
        # Unsigned sums wrap, so the differences within a row are exact however long the table is.
        total = np.insert(np.rint(probability * SPAN).astype(np.uint64), 0, 0).cumsum()
        threshold = np.minimum(total[1:] - total[first[row]], SPAN).astype(np.int64)
        threshold[first[1:][sizes > 0] - 1] = SPAN
        # More buckets mean fewer mispredicted searches, until the guide outgrows the cache.
        mean = len(row) / np.count_nonzero(sizes)
        bits = int(min(16 * (mean - 1), max(2**13, 2 * len(row)) / len(sizes))).bit_length()
        passed = (row << bits) - (-threshold >> (BITS - bits))
        guide = np.bincount(passed, minlength=len(sizes) << bits).cumsum()
        return cls(shared(threshold, np.int64), shared(guide, np.int32), 1 << bits, BITS - bits)

    def sample(self, row: int, draw: int) -> int:
        item = self.guide[row * self.buckets + (draw >> self.shift)]
        while draw >= self.threshold[item]:
            item += 1
        return item
