"""Six families on which the solver was neither timed nor tuned. A change made for one of them spoils that."""

from itertools import permutations

import numpy as np
from scipy.stats import norm

from benchmarks.solver_families import from_arrays


def sailing(side=80):
    """Cross a lake in the least time. A leg takes longer the nearer it points to the wind, which shifts."""
    shape = side, side, 8
    x, y, wind = np.indices(shape).reshape(3, -1, 1, 1)
    heading = np.arange(8)[:, None]
    dx, dy = (np.rint(part(heading * np.pi / 4)).astype(int) for part in (np.cos, np.sin))
    x, y = (x + dx).clip(0, side - 1), (y + dy).clip(0, side - 1)
    after = np.ravel_multi_index(np.broadcast_arrays(x, y, (wind + np.array([-1, 0, 1])) % 8), shape)
    off_wind = np.minimum((heading - wind) % 8, (wind - heading) % 8)
    minutes = np.array([10, 4, 3, 2, 1])[off_wind] * np.hypot(dx, dy)
    return from_arrays(after, [0.3, 0.4, 0.3], -minutes, (x == side - 5) & (y == side // 2))


def admission(lines=30):
    """Three classes of calls share a link. Each step is one arrival or departure; choose whom to admit."""
    shape = (lines + 1,) * 3
    busy = np.indices(shape).reshape(3, -1, 1, 1)
    admits = np.indices((2, 2, 2)).reshape(3, 1, -1, 1)
    arrives, leaves = np.eye(7, dtype=int)[:6].reshape(2, 3, 1, 1, 7)
    joins = arrives * admits * (busy.sum(axis=0) < 1.5 * lines) * (busy < lines)
    after = np.ravel_multi_index(busy + joins - leaves, shape, mode="clip")
    chance = (0.12 * arrives + 0.2 * leaves * busy / lines).sum(axis=0)
    chance[..., -1] = 1 - chance.sum(axis=-1)
    return from_arrays(after, chance, (joins * np.array([1.0, 3, 8]).reshape(3, 1, 1, 1)).sum(axis=0))


def pig(target=300):
    """The dice game, alone: roll again, or bank the turn's total, which a 1 loses. Finish in few turns."""
    banked, total = np.indices((target, target)).reshape(2, -1, 1, 1)
    holds, face = np.arange(2)[:, None] == 1, np.arange(1, 7)
    turn_ends = holds | (face == 1)
    banked, total = np.where(holds, banked + total, banked), np.where(turn_ends, 0, total + face)
    after = np.ravel_multi_index(np.broadcast_arrays(banked, total), (target, target), mode="clip")
    return from_arrays(after, 1 / 6, np.where(turn_ends, -1.0, -0.01), banked + total >= target)


def battery(levels=100, prices=40):
    """Buy, store and sell power. The log price reverts to its mean, and can move to any of its values."""
    charge, price = np.indices((levels, prices)).reshape(2, -1, 1, 1)
    log_price = np.linspace(-1, 1, prices)
    chance = norm.pdf(log_price, 0.85 * log_price[price], 0.25)
    bought = (np.arange(-4, 5)[:, None]).clip(-charge, levels - 1 - charge)
    paid = np.exp(log_price[price]) * np.where(bought > 0, bought / 0.9, bought * 0.9) + 0.02 * bought**2
    after = (charge + bought) * prices + np.arange(prices)
    return from_arrays(after, chance / chance.sum(axis=-1, keepdims=True), -paid)


def pendulum(side=200):
    """Swing up and balance with a weak motor. Each move is shared among four points of the grid."""
    i, j = np.indices((side, side)).reshape(2, -1, 1, 1)
    angle, speed = 2 * np.pi * i / side - np.pi, 16 * j / (side - 1) - 8
    torque = np.linspace(-2, 2, 5)[:, None]
    cost = angle**2 + 0.1 * speed**2 + 0.001 * torque**2
    speed = (speed + 0.05 * (15 * np.sin(angle) + 3 * torque)).clip(-8, 8)
    i, j = (angle + 0.05 * speed + np.pi) % (2 * np.pi) / (2 * np.pi) * side, (speed + 8) / 16 * (side - 1)
    di, dj = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    after = (i.astype(int) + di) % side * side + (j.astype(int) + dj).clip(0, side - 1)
    return from_arrays(after, abs(1 - di - i % 1) * abs(1 - dj - j % 1), -cost)


def puzzle(rows=2, columns=4):
    """Sliding tiles, where one move in five is random. Half of the positions can never be solved."""
    boards = np.array(list(permutations(range(rows * columns))))
    digits = (rows * columns) ** np.arange(rows * columns)[::-1]
    blank = boards.argmin(axis=1)[:, None]
    row = (blank // columns + np.array([-1, 1, 0, 0])).clip(0, rows - 1)
    swapped = row * columns + (blank % columns + np.array([0, 0, -1, 1])).clip(0, columns - 1)
    codes = boards @ digits
    moved = codes[:, None] + np.take_along_axis(boards, swapped, axis=1) * (digits[blank] - digits[swapped])
    after = np.searchsorted(codes, moved)[:, None, :]
    return from_arrays(after, 0.05 + 0.8 * np.eye(4), -1.0, after == 0)


HELD_OUT = {
    "sailing": (sailing, [1]),
    "admission": (admission, [0.999]),
    "pig": (pig, [1]),
    "battery": (battery, [0.99]),
    "pendulum": (pendulum, [0.99]),
    "puzzle": (puzzle, [0.99]),
}
