"""The families of MDPs on which the solver was developed, each with the discounts to time it at."""

from functools import partial
from itertools import permutations

import numpy as np
from scipy.stats import binom, norm, poisson

from mdps import MDP


def from_arrays(next_state, probability, reward, terminated=False):
    """From arrays that broadcast to [state, action, outcome]."""
    n_states, n_actions, _ = np.broadcast(next_state, probability, reward).shape
    state, action, _ = np.ogrid[:n_states, :n_actions, :1]
    columns = state, action, next_state, probability, reward, terminated
    return MDP.from_outcomes(*columns, states=n_states, actions=n_actions)


def garnet(n_states=100_000):
    rng = np.random.default_rng(0)
    shape = n_states, 4
    return from_arrays(
        rng.integers(n_states, size=(*shape, 5)), rng.dirichlet([1] * 5, shape), rng.random((*shape, 1))
    )


def grid(side=300, backwards=False):
    """Each step costs 1 and slips sideways one time in five. The goal is a corner."""
    row, column = np.indices((side, side)).reshape(2, -1, 1, 1)
    heading = 1j ** (np.arange(4)[:, None] + np.array([0, 1, -1]))
    down, right = heading.imag.round().astype(int), heading.real.round().astype(int)
    after = (row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1)
    goal = 0 if backwards else side * side - 1
    after[goal] = goal
    reward = np.where(row * side + column == goal, 0.0, -1.0)
    return from_arrays(after, [0.8, 0.1, 0.1], reward, after == goal)


def mountain_car(side=300):
    """Moore's car on a grid of positions and speeds, with each move shared among four neighbouring points."""
    i, j = np.indices((side, side)).reshape(2, -1, 1, 1) / (side - 1)
    position, speed = -1.2 + 1.7 * i, -0.07 + 0.14 * j
    speed = (speed + 0.001 * np.array([[-1], [0], [1]]) - 0.0025 * np.cos(3 * position)).clip(-0.07, 0.07)
    position = (position + speed).clip(-1.2, 0.5)
    speed = np.where(position == -1.2, 0, speed)
    i, j = (position + 1.2) / 1.7 * (side - 1), (speed + 0.07) / 0.14 * (side - 1)
    di, dj = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    share = abs(1 - di - i % 1) * abs(1 - dj - j % 1)
    after = (i.astype(int) + di).clip(0, side - 1) * side + (j.astype(int) + dj).clip(0, side - 1)
    return from_arrays(after, share, -1.0, position == 0.5)


def inventory(capacity=120, most=10):
    """Lost sales with Poisson demand. The state is the stock and two orders on their way."""
    shape = capacity, most, most
    stock, arriving, following = np.indices(shape).reshape(3, -1, 1, 1)
    order, demand = np.arange(most)[:, None], np.arange(16)
    sold = np.minimum(stock, demand)
    left = np.minimum(stock - sold + arriving, capacity - 1)
    after = np.ravel_multi_index(np.broadcast_arrays(left, following, order), shape)
    chance = poisson.pmf(demand, 5)
    return from_arrays(after, chance / chance.sum(), 5.0 * sold - 2 * order - 4 * (order > 0) - 0.1 * left)


def queues(room=200):
    """Two queues in tandem, with a slow and a dear fast rate for each server. Waiting jobs cost."""
    first, second = np.indices((room, room)).reshape(2, -1, 1, 1)
    rates = np.array([[0.2, 0.2], [0.2, 0.35], [0.35, 0.2], [0.35, 0.35]])
    chance = np.column_stack([np.full(4, 0.25), rates, 0.75 - rates.sum(axis=1)])
    arrives, passes, leaves = np.eye(4, dtype=int)[:3]
    passes = passes * (first > 0) * (second < room - 1)
    after = np.minimum(first + arrives - passes, room - 1) * room + np.maximum(second + passes - leaves, 0)
    return from_arrays(after, chance, -(first + 2 * second) / room - rates.sum(axis=1, keepdims=True))


def savings(levels=4000, choices=21):
    """A household saves or spends, with one of five incomes that persist, and values the log of spending."""
    wealth, income = np.indices((levels, 5)).reshape(2, -1, 1, 1)
    kept = (wealth + np.arange(choices)[:, None] - choices // 2).clip(0, levels - 1)
    spent = 11 + 3 * income + 1.005 * wealth - kept
    after = kept * 5 + (income + np.array([-1, 0, 1])).clip(0, 4)
    return from_arrays(after, [0.1, 0.8, 0.1], np.log(spent))


def racetrack(side=60, fastest=4):
    """A car with momentum rounds a corner. Its controls fail one time in ten, and a crash restarts it."""
    shape = side, side, fastest + 1, fastest + 1
    x, y, dx, dy = np.indices(shape).reshape(4, -1, 1, 1)
    push_x, push_y = (np.indices((3, 3)).reshape(2, -1, 1) - 1) * np.array([1, 0])
    dx, dy = (dx + push_x).clip(0, fastest), (dy + push_y).clip(0, fastest)
    x, y = x + dx, y + dy
    finished = (x >= side) & (2 * side // 3 <= y) & (y < side)
    crashed = (x >= side) | (y >= side) | ((x > side // 3) & (y < 2 * side // 3))
    after = np.ravel_multi_index((x, y, dx, dy), shape, mode="clip") * ~crashed
    return from_arrays(after, [0.9, 0.1], -1.0, finished)


def maintenance(levels=40):
    """Three machines wear at random. A visit has a fixed cost, and renews any of them."""
    shape = (levels,) * 3
    wear = np.indices(shape).reshape(3, -1, 1, 1)
    subsets = np.indices((2, 2, 2)).reshape(3, 1, -1)
    renewed, worn = subsets[..., None], subsets[:, None]
    after = np.ravel_multi_index(wear * (1 - renewed) + worn, shape, mode="clip")
    odds = np.array([0.2, 0.3, 0.4]).reshape(3, 1, 1, 1)
    cost = ((wear / levels) ** 2 + 5 * renewed).sum(axis=0) + 10 * renewed.any(axis=0)
    return from_arrays(after, np.where(worn, odds, 1 - odds).prod(axis=0), -cost)


def epidemic(people=300):
    """One infection or recovery at each step, until nobody is ill. Four levels of costly distancing."""
    well, ill = np.indices((people, people)).reshape(2, -1, 1, 1)
    effort, infects = np.arange(4)[:, None] / 4, np.array([1, 0])
    rate = 3 * (1 - effort) * well / people
    after = np.ravel_multi_index((well - infects, ill + 2 * infects - 1), (people, people), mode="clip")
    cost = infects + 50 * effort**2 / (1 + ill)
    return from_arrays(after, np.where(infects, rate, 1) / (1 + rate), -cost, ill + 2 * infects <= 1)


def hanoi(discs=10):
    """The Towers of Hanoi, where a move fails one time in ten. A state gives each disc's peg."""
    state = np.arange(3**discs)[:, None]
    pegs = state // 3 ** np.arange(discs) % 3
    top = np.column_stack([np.where(pegs == peg, np.arange(discs), discs).min(axis=1) for peg in range(3)])
    source, target = np.array([0, 0, 1, 1, 2, 2]), np.array([1, 2, 0, 2, 0, 1])
    move = (top[:, source] < top[:, target]) * (target - source) * 3 ** top[:, source]
    after = state[..., None] + move[..., None] * np.array([1, 0])
    return from_arrays(after, [0.9, 0.1], -1.0, after == 3**discs - 1)


def lake(side=200, holes=0.01):
    """FrozenLake: a move goes ahead or to either side evenly, a hole ends it, and the far corner pays 1."""
    row, column = np.indices((side, side)).reshape(2, -1, 1, 1)
    heading = 1j ** (np.arange(4)[:, None] + np.array([0, 1, -1]))
    down, right = heading.imag.round().astype(int), heading.real.round().astype(int)
    after = (row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1)
    ends = np.random.default_rng(0).random(side * side) < holes
    ends[0], ends[-1] = False, True
    after[ends] = np.flatnonzero(ends)[:, None, None]
    arrives = (after == side * side - 1) & ~ends[:, None, None]
    return from_arrays(after, 1 / 3, 1.0 * arrives, ends[after])


def staged(stages=100, width=800, shuffled=False):
    """A finite horizon: each step costs something, and leads to random states of the next stage."""
    rng = np.random.default_rng(0)
    shape = stages * width, 4
    stage = np.arange(stages * width)[:, None, None] // width
    after = np.minimum(stage + 1, stages - 1) * width + rng.integers(width, size=(*shape, 4))
    if shuffled:
        order = rng.permutation(stages * width)
        after, stage = np.argsort(order)[after[order]], stage[order]
    return from_arrays(after, rng.dirichlet([1] * 4, shape), -rng.random((*shape, 1)), stage == stages - 1)


def dense(n_states=200, n_actions=10):
    """Every action can lead to every state."""
    rng = np.random.default_rng(0)
    shape = n_states, n_actions
    return from_arrays(np.arange(n_states), rng.dirichlet([0.2] * n_states, shape), rng.random((*shape, 1)))


def forest(ages=20_000):
    """Cut a stand for a small gain, or let it grow towards a large one at the risk of fire."""
    age, cuts = np.arange(ages)[:, None, None], np.arange(2)[:, None]
    after = np.minimum(age + 1, ages - 1) * (1 - cuts) * np.array([1, 0])
    return from_arrays(after, [0.999, 0.001], cuts * (age / 100) ** 2 / (1 + age / 500))


def rental(cars=20, moves=5):
    """Two car depots with binomial returns and demands. Moving cars between them overnight has a cost."""
    first, second = np.indices((cars + 1, cars + 1)).reshape(2, -1, 1, 1)
    moved = np.arange(-moves, moves + 1)[:, None].clip(-second, first)
    gain_first, gain_second = np.indices((13, 13)).reshape(2, -1) - 6
    chance = binom.pmf(gain_first + 6, 12, 0.5) * binom.pmf(gain_second + 6, 12, 0.42)
    first, second = first - moved + gain_first, second + moved + gain_second
    lost = np.maximum(-first, 0) + np.maximum(-second, 0)
    after = first.clip(0, cars) * (cars + 1) + second.clip(0, cars)
    return from_arrays(after, chance, -10.0 * lost - 2 * abs(moved))


def gambler(target=1000):
    """Stake any part of a fortune on a coin that wins four times in ten, to reach the target."""
    fortune, share = np.arange(target)[:, None, None], np.arange(1, 101)[:, None] / 100
    stake = np.ceil(share * np.minimum(fortune, target - fortune)).astype(int)
    after = fortune + stake * np.array([1, -1])
    return from_arrays(after % target, [0.4, 0.6], 1.0 * (after == target), after % target == 0)


def seasons(periods=52, levels=600):
    """A reservoir through a year that repeats: release water for a seasonal price, with random inflows."""
    period, level = np.indices((periods, levels)).reshape(2, -1, 1, 1)
    release = np.minimum(6 * np.arange(6)[:, None], level)
    inflow = (np.arange(5) * (6 + 5 * np.sin(2 * np.pi * period / periods))).astype(int)
    after = (period + 1) % periods * levels + np.minimum(level - release + inflow, levels - 1)
    return from_arrays(after, 0.2, np.sqrt(release) * (2 + np.cos(2 * np.pi * period / periods)))


def network(nodes=50_000):
    """Routing in a small world: each link costs its own delay, and a packet sometimes strays next door."""
    rng = np.random.default_rng(0)
    node = np.arange(nodes)[:, None]
    links = np.column_stack([node + np.array([1, -1, 7, -7]), rng.integers(nodes, size=nodes)])
    links[:, 4] = np.where(rng.random(nodes) < 0.02, links[:, 4], node[:, 0] + 2)
    after = (links[..., None] + np.array([0, 1, -1])) % nodes
    return from_arrays(after, [0.9, 0.05, 0.05], -1 - rng.random((nodes, 5, 1)), after == 0)


def maze(side=200):
    """A slippery grid with a third of its cells blocked, and a reward only at the goal."""
    row, column = np.indices((side, side)).reshape(2, -1, 1, 1)
    heading = 1j ** (np.arange(4)[:, None] + np.array([0, 1, -1]))
    down, right = heading.imag.round().astype(int), heading.real.round().astype(int)
    after = (row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1)
    blocked = np.random.default_rng(1).random(side * side) < 0.3
    goal = side * (side + 1) // 2
    blocked[goal - 2 : goal + 3] = False
    after = np.where(blocked[after], row * side + column, after)
    return from_arrays(after, [0.8, 0.1, 0.1], 1.0 * (after == goal), after == goal)


def stopping(prices=20_000):
    """Sell an asset whose price wanders, or keep it for another day."""
    price, sells = np.arange(prices)[:, None, None], np.arange(2)[:, None]
    after = (price + np.array([-40, -9, 10, 41])).clip(0, prices - 1)
    return from_arrays(after, 0.25, sells * np.maximum(0, price / prices - 0.5), sells == 1)


def leaky(n_states=50_000):
    """Random moves, of which one in a hundred ends the episode."""
    rng = np.random.default_rng(0)
    shape = n_states, 6
    after = rng.integers(n_states, size=(*shape, 3))
    return from_arrays(
        after, rng.dirichlet([1] * 3, shape), -rng.random((*shape, 1)), after < n_states // 100
    )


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


PROBLEMS = {
    "garnet": (garnet, [0.99, 0.999]),
    "grid": (grid, [0.99, 0.999, 1]),
    "grid-backwards": (partial(grid, backwards=True), [0.99, 0.999, 1]),
    "mountain-car": (mountain_car, [0.99, 1]),
    "inventory": (inventory, [0.99, 0.999]),
    "queues": (queues, [0.99, 0.999]),
    "savings": (savings, [0.99, 0.999]),
    "racetrack": (racetrack, [0.99, 1]),
    "maintenance": (maintenance, [0.99, 0.999]),
    "epidemic": (epidemic, [0.99, 1]),
    "hanoi": (hanoi, [0.99, 1]),
    "lake": (lake, [0.99, 0.999]),
    "lake-sparse-holes": (partial(lake, holes=0.001), [0.99]),
    "staged": (staged, [0.99, 1]),
    "staged-shuffled": (partial(staged, shuffled=True), [0.99, 1]),
    "dense": (dense, [0.99]),
    "dense-small": (partial(dense, 80, 20), [0.99]),
    "forest": (forest, [0.99]),
    "rental": (rental, [0.99]),
    "gambler": (gambler, [0.99]),
    "seasons": (seasons, [0.99]),
    "network": (network, [0.99, 1]),
    "maze": (maze, [0.99]),
    "stopping": (stopping, [0.99]),
    "leaky": (leaky, [0.99, 1]),
    "sailing": (sailing, [1]),
    "admission": (admission, [0.999]),
    "pig": (pig, [1]),
    "battery": (battery, [0.99]),
    "pendulum": (pendulum, [0.99]),
    "puzzle": (puzzle, [0.99]),
    "courier": (courier, [0.99]),
    "production": (production, [0.99]),
    "fishery": (fishery, [0.99]),
    "bandit": (bandit, [0.99]),
    "pursuit": (pursuit, [1]),
    "sensors": (sensors, [0.999]),
    "junction": (junction, [0.99]),
    "drone": (drone, [0.99]),
    "ladders": (ladders, [1]),
    "growth": (growth, [0.95]),
    "tickets": (tickets, [0.999]),
    "heating": (heating, [0.999]),
}
