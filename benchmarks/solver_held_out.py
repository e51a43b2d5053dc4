"""Six families written after the solver. A change made for one of them moves it to solver_families.py."""

import numpy as np
from scipy.stats import norm

from benchmarks.solver_families import from_arrays


def courier(side=50):
    """Fetch a parcel from one of five depots and deliver it to another. One move in ten fails."""
    shape = side, side, 6, 5
    x, y, parcel, address = np.indices(shape).reshape(4, -1, 1, 1)
    depots = (np.array([[0, 0], [0, 1], [1, 0], [1, 0.7], [0.4, 0.5]]) * (side - 1)).astype(int)
    here = np.full((side, side), -1)
    here[tuple(depots.T)] = np.arange(5)
    action, works = np.arange(6)[:, None], np.array([1, 0])
    picks = (action == 4) & (here[x, y] == parcel)
    delivers = (action == 5) & (parcel == 5) & (here[x, y] == address)
    dx, dy = np.array([[1, -1, 0, 0, 0, 0], [0, 0, 1, -1, 0, 0]])[:, action] * works
    after = np.broadcast_arrays(x + dx, y + dy, np.where(picks, 5, parcel), address)
    reward = np.select([delivers, picks | (action < 4)], [20.0, -1.0], -10.0)
    return from_arrays(np.ravel_multi_index(after, shape, mode="clip"), [0.9, 0.1], reward, delivers)


def production(levels=140):
    """One machine makes two products to stock. Changing over costs, and so do stock and backlog."""
    shape = levels, levels, 2
    first, second, setup = np.indices(shape).reshape(3, -1, 1, 1)
    product, runs = np.array([[0], [0], [1], [1]]), np.array([[0], [1], [0], [1]])
    made = 3 * runs * (product == setup)
    sold_first, sold_second = np.indices((3, 3)).reshape(2, -1)
    chance = np.array([0.3, 0.5, 0.2])[sold_first] * np.array([0.25, 0.45, 0.3])[sold_second]
    stocks = first + made * (1 - product) - sold_first, second + made * product - sold_second
    cost = sum(np.maximum(0.1 * (stock - levels // 3), levels // 3 - stock) for stock in stocks)
    after = np.ravel_multi_index(np.broadcast_arrays(*stocks, product), shape, mode="clip")
    return from_arrays(after, chance, -(cost + 8 * (product != setup)) / 10)


def fishery(levels=1500, quotas=25):
    """Catch a share of a stock that grows back logistically, with lognormal noise."""
    stock, share = np.linspace(0, 1.5, levels)[:, None, None], np.linspace(0, 0.9, quotas)[:, None]
    left, noise = stock * (1 - share), np.linspace(-2.5, 2.5, 21)
    grown = (left + 0.6 * left * (1 - left)) * np.exp(0.15 * noise) + 0.002
    after = np.rint(grown / 1.5 * (levels - 1)).astype(int).clip(0, levels - 1)
    return from_arrays(after, norm.pdf(noise) / norm.pdf(noise).sum(), np.sqrt(stock * share) - 0.1 * share)


def bandit(pulls=40):
    """Two Bernoulli arms with uniform priors. A state counts the wins and losses of each."""
    counts = np.indices((pulls,) * 4, np.int8).reshape(4, -1).T
    counts = counts[counts.sum(axis=1) < pulls].astype(int)
    digits = (pulls + 1) ** np.arange(4)[::-1]
    codes = counts @ digits
    after = np.searchsorted(codes, codes[:, None, None] + digits.reshape(2, 2)).clip(0, len(codes) - 1)
    seen = 1.0 + counts.reshape(-1, 2, 2)
    last = (counts.sum(axis=1) == pulls - 1)[:, None, None]
    return from_arrays(after, seen / seen.sum(axis=2, keepdims=True), [1.0, 0.0], last)


def pursuit(side=16):
    """Catch a mouse that moves at random in a walled room, in the fewest steps."""
    shape = (side,) * 4
    cat_x, cat_y, mouse_x, mouse_y = np.indices(shape).reshape(4, -1, 1, 1)
    dx, dy = np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])
    moved = np.broadcast_arrays(cat_x + dx[:, None], cat_y + dy[:, None], mouse_x + dx, mouse_y + dy)
    moved = np.clip(moved, 0, side - 1)
    return from_arrays(np.ravel_multi_index(moved, shape), 0.2, -1.0, (moved[:2] == moved[2:]).all(axis=0))


def sensors(oldest=45):
    """Poll one of three sensors over lossy links, to keep the ages of their last reports low."""
    shape = (oldest,) * 3
    ages = np.indices(shape).reshape(3, -1, 1, 1)
    reports = np.eye(3, dtype=bool).reshape(3, 1, 3, 1) & np.array([True, False])
    after = np.ravel_multi_index(np.where(reports, 0, ages + 1), shape, mode="clip")
    heard = np.array([[0.9], [0.5], [0.2]])
    return from_arrays(after, np.hstack([heard, 1 - heard]), -ages.sum(axis=0) / 10)


HELD_OUT = {
    "courier": (courier, [0.99]),
    "production": (production, [0.99]),
    "fishery": (fishery, [0.99]),
    "bandit": (bandit, [0.99]),
    "pursuit": (pursuit, [1]),
    "sensors": (sensors, [0.999]),
}
