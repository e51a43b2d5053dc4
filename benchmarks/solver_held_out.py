"""Six families written after the solver. A change made for one of them moves it to solver_families.py."""

import numpy as np
from scipy.stats import binom

from benchmarks.solver_families import from_arrays


def junction(room=120):
    """A traffic light serves one of two queues, two cars at a time. A change of lights wastes a step."""
    shape = room, room, 2
    north, east, green = np.indices(shape).reshape(3, -1, 1, 1)
    wanted = np.arange(2)[:, None]
    served = 2 * (wanted == green)
    from_north, from_east = np.indices((3, 3)).reshape(2, -1)
    chance = binom.pmf(from_north, 2, 0.4) * binom.pmf(from_east, 2, 0.35)
    queues = np.maximum(north - served * (1 - green), 0), np.maximum(east - served * green, 0)
    after = np.broadcast_arrays(queues[0] + from_north, queues[1] + from_east, wanted)
    return from_arrays(np.ravel_multi_index(after, shape, mode="clip"), chance, -(north + east) / 10)


def drone(side=40):
    """Fly among pillars to a pad, with gusts. Climbing costs extra, and a collision ends the flight."""
    shape = (side,) * 3
    place = np.indices(shape).reshape(3, -1, 1, 1)
    moves = np.hstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])[:, None, :, None]
    gusts = np.array([[0, 1, 0, 0], [0, 0, 1, -1], [0, 0, 0, 0]])[:, None, None, :]
    x, y, z = (place + moves + gusts).clip(0, side - 1)
    rng = np.random.default_rng(0)
    heights = np.where(rng.random((side, side)) < 0.08, rng.integers(side, size=(side, side)), 0)
    lands = (x >= side - 4) & (y >= side - 4) & (z == 0)
    crashes = (z < heights[x, y]) & ~lands
    reward = np.select([lands, crashes], [50.0, -100.0], -1.0 - (moves[2] > 0))
    return from_arrays(
        np.ravel_multi_index((x, y, z), shape), [0.7, 0.2, 0.05, 0.05], reward, lands | crashes
    )


def ladders(squares=30_000):
    """Snakes and ladders with a choice of three dice, to finish in the fewest throws."""
    rng = np.random.default_rng(0)
    square = np.arange(squares + 20)
    jumps = np.where(rng.random(len(square)) < 0.1, rng.integers(-150, 150, len(square)), 0)
    leads_to = np.where(square < squares, (square + jumps).clip(0, squares - 1), squares)
    dice = np.array([[1, 1, 2, 2, 3, 3], [1, 2, 3, 4, 5, 6], [2, 4, 6, 8, 10, 12]])
    after = leads_to[np.arange(squares)[:, None, None] + dice]
    return from_arrays(after % squares, 1 / 6, -1.0, after == squares)


def growth(levels=500, shocks=7, choices=60):
    """Stochastic optimal growth: save a share of output as capital, and consume the rest."""
    capital, shock = np.indices((levels, shocks)).reshape(2, -1, 1, 1)
    output = np.exp(0.1 * (shock - shocks // 2)) * ((capital + 1) / levels) ** 0.4
    share = np.linspace(0.02, 0.7, choices)[:, None]
    saved = np.rint(share * output * levels).astype(int).clip(0, levels - 1)
    after = saved * shocks + (shock + np.arange(-2, 3)).clip(0, shocks - 1)
    return from_arrays(after, [0.05, 0.2, 0.5, 0.2, 0.05], np.log((1 - share) * output))


def tickets(days=200, seats=300):
    """Price a flight's seats day by day until it leaves. A higher price sells fewer."""
    day, left = np.indices((days, seats + 1)).reshape(2, -1, 1, 1)
    price, buyers = np.arange(1.0, 6)[:, None], np.arange(6)
    sold = np.minimum(buyers, left)
    chance = binom.pmf(buyers, 5, np.exp(-price / (1.5 + 2 * day / days)))
    after = np.minimum(day + 1, days - 1) * (seats + 1) + left - sold
    return from_arrays(after, chance, price * sold, day == days - 1)


def heating(inside_levels=100, outside_levels=20):
    """Heat a house through the hours of a day, with changing weather and a dear evening tariff."""
    shape = inside_levels, outside_levels, 24
    inside, outside, hour = np.indices(shape).reshape(3, -1, 1, 1)
    power = np.arange(4)[:, None]
    weather, rounded_up = np.indices((3, 2)).reshape(2, -1)
    warmth = (inside + 0.1 * (3 * outside - inside) + 3.5 * power).clip(0, inside_levels - 1)
    chance = np.array([0.2, 0.6, 0.2])[weather] * abs(1 - rounded_up - warmth % 1)
    after = np.broadcast_arrays(warmth.astype(int) + rounded_up, outside + weather - 1, (hour + 1) % 24)
    cost = power * np.where((hour >= 17) & (hour < 21), 1.0, 0.3) + (hour >= 7) * ((inside - 70) / 10) ** 2
    return from_arrays(np.ravel_multi_index(after, shape, mode="clip"), chance, -cost)


HELD_OUT = {
    "junction": (junction, [0.99]),
    "drone": (drone, [0.99]),
    "ladders": (ladders, [1]),
    "growth": (growth, [0.95]),
    "tickets": (tickets, [0.999]),
    "heating": (heating, [0.999]),
}
