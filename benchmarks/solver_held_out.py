"""Six families written after the solver. A change made for one of them moves it to solver_families.py."""

import numpy as np
from scipy.stats import poisson

from benchmarks.solver_families import from_arrays


def blood_bank(most=10):
    """Order units that keep for four days. The oldest are used first; shortage and waste both cost."""
    shape = (most,) * 4
    stock = np.indices(shape).reshape(4, -1, 1, 1)
    order, demand = np.arange(most)[:, None], np.arange(13)
    left = np.minimum(stock, np.maximum(stock.cumsum(axis=0) - demand, 0))
    cost = order + 6.0 * np.maximum(demand - stock.sum(axis=0), 0) + 3 * left[0] + 0.1 * left.sum(axis=0)
    after = np.ravel_multi_index(np.broadcast_arrays(*left[1:], order), shape)
    return from_arrays(after, poisson.pmf(demand, 4) / poisson.cdf(12, 4), -cost)


def server_farm(room=400, servers=40):
    """Switch servers on or off as a queue builds, under a load that is sometimes heavy."""
    shape = room, servers + 1, 2
    jobs, running, heavy = np.indices(shape).reshape(3, -1, 1, 1)
    switched = np.arange(-2, 3)[:, None]
    running = (running + switched).clip(0, servers)
    arrives, leaves, load_changes, idles = np.eye(4, dtype=int)
    chance = (0.15 + 0.25 * heavy) * arrives + 0.5 * np.minimum(jobs, running) / servers * leaves
    chance = chance + 0.01 * load_changes
    chance = chance + idles * (1 - chance.sum(axis=-1, keepdims=True))
    after = np.broadcast_arrays(jobs + arrives - leaves, running, heavy ^ load_changes)
    cost = 0.02 * jobs + 0.03 * running + 0.2 * np.maximum(switched, 0)
    return from_arrays(np.ravel_multi_index(after, shape, mode="clip"), chance, -cost)


def rover(side=40, charge=50):
    """Gather samples over rough ground, and return to base before the battery is flat."""
    shape = side, side, charge
    x, y, left = np.indices(shape).reshape(3, -1, 1, 1)
    worth = np.random.default_rng(0).random((side, side)) ** 8 * 10
    dx, dy = np.array([[1, -1, 0, 0, 0], [0, 0, 1, -1, 0]])[..., None] * np.array([1, 1, 0])
    reward = np.where(np.arange(5)[:, None] == 4, worth[x, y], 0.0)
    x, y = (x + dx).clip(0, side - 1), (y + dy).clip(0, side - 1)
    left = np.where((x == side // 2) & (y == side // 2), charge - 1, left - np.array([1, 2, 1]))
    after = np.ravel_multi_index((x, y, left), shape, mode="clip")
    return from_arrays(after, [0.75, 0.15, 0.1], np.where(left < 0, -20.0, reward), left < 0)


def option(prices=1500, volatilities=30):
    """Exercise a perpetual put, or wait, while the price and its volatility both wander."""
    price, volatility = np.indices((prices, volatilities)).reshape(2, -1, 1, 1)
    exercises = np.arange(2)[:, None] == 1
    move, drift = np.indices((3, 3)).reshape(2, -1) - 1
    after = price + move * (5 + volatility), volatility + drift
    chance = np.array([0.3, 0.4, 0.3])[move + 1] * np.array([0.2, 0.6, 0.2])[drift + 1]
    payoff = np.where(exercises, np.maximum(1 - np.exp(2 * price / prices - 1), 0), 0)
    return from_arrays(
        np.ravel_multi_index(after, (prices, volatilities), mode="clip"), chance, payoff, exercises
    )


def darts(start=1001):
    """Count down to zero, ending on a double, in the fewest darts. A throw may miss its ring or sector."""
    board = np.array([20, 1, 18, 4, 13, 6, 10, 15, 2, 17, 3, 19, 7, 16, 8, 11, 14, 9, 12, 5])
    score = np.arange(2, start + 1)[:, None, None]
    sector, aimed = np.indices((20, 3)).reshape(2, -1, 1)
    stray, ring = np.indices((3, 4)).reshape(2, -1)
    rings = np.array([[0.02, 0.9, 0.04, 0.04], [0.35, 0.35, 0.3, 0], [0, 0.75, 0, 0.25]])
    left = score - ring * board[(sector + stray - 1) % 20]
    chance = np.array([0.15, 0.7, 0.15])[stray] * rings[aimed, ring]
    return from_arrays(np.where(left < 2, score, left) - 2, chance, -1.0, (left == 0) & (ring == 2))


def pests(most=200):
    """Two fields whose pests breed, die and cross over, one at a time. Spray either, both or neither."""
    counts = np.indices((most, most)).reshape(2, -1, 1, 1)
    sprayed = np.indices((2, 2)).reshape(2, 1, -1, 1)
    births = 0.2 * (counts + 0.1 * counts[::-1] + 1) / most * (1 - counts / most)
    deaths = (0.08 + 0.2 * sprayed) * counts / most
    rates = np.concatenate(np.broadcast_arrays(*births, *deaths), axis=-1)
    chance = np.concatenate([rates, 1 - rates.sum(axis=-1, keepdims=True)], axis=-1)
    moves = np.array([[1, 0, -1, 0, 0], [0, 1, 0, -1, 0]])[:, None, None]
    after = np.ravel_multi_index(counts + moves, (most, most), mode="clip")
    return from_arrays(after, chance, -(5 * counts / most + 0.1 * sprayed).sum(axis=0))


HELD_OUT = {
    "blood-bank": (blood_bank, [0.99]),
    "server-farm": (server_farm, [0.99]),
    "rover": (rover, [0.99]),
    "option": (option, [0.995]),
    "darts": (darts, [1]),
    "pests": (pests, [0.995]),
}
