"""Problems on a grid. A state's label is its row and column, such as `r3c0`, counted from the top left."""

import numpy as np
from numpy.typing import ArrayLike

from mdps.arrays import Bools
from mdps.errors import require_count, require_fraction, require_number
from mdps.model import MDP, Grid
from mdps.validation import require_size

COMPASS = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


def grid_mdp(
    start: Bools,
    ends: Bools,
    reward: ArrayLike,
    *,
    walls: ArrayLike = False,
    cliffs: ArrayLike = False,
    wind: ArrayLike = 0,
    slip: float = 0.0,
) -> MDP:
    """Compass moves over cells [row, column], where `reward` is paid for the cell that a move lands in.

    A move into a wall or off the edge stays put. With probability `slip` it goes to one side or the other.
    `wind` lifts the agent by so many rows. A cliff is no state: it sends the agent back to a start cell.
    """
    height, width = start.shape
    require_size(height * width, len(COMPASS))
    slip = require_fraction("slip", slip)
    wall, cliff, lift, pay = (np.broadcast_to(layer, start.shape) for layer in (walls, cliffs, wind, reward))
    floor = ~wall & ~cliff
    cells = np.where(floor, floor.cumsum().reshape(start.shape) - 1, -1)

    turns, chances = ([0, 1, -1], [1 - slip, slip / 2, slip / 2]) if slip else ([0], [1.0])
    action = np.arange(len(COMPASS))[:, None]
    moves = np.array(list(COMPASS.values()))[(action + turns) % len(COMPASS)]
    row, column = (axis[:, None, None] for axis in np.nonzero(floor & ~ends))
    to_row = np.clip(row + moves[..., 0] - lift[row, column], 0, height - 1)
    to_column = np.clip(column + moves[..., 1], 0, width - 1)
    blocked = wall[to_row, to_column]
    landing = np.where(blocked, row, to_row), np.where(blocked, column, to_column)
    columns = np.broadcast_arrays(cells[row, column], action, cells[landing], chances, pay[landing])
    state, action, next_state, probability, earned = (c.ravel() for c in columns)

    starts, fell = cells[start], next_state < 0
    require_size(outcomes=len(state) + int(fell.sum()) * (len(starts) - 1))
    copies = np.where(fell, len(starts), 1)
    next_state = next_state.repeat(copies)
    next_state[next_state < 0] = np.tile(starts, fell.sum())
    return MDP.from_outcomes(
        state.repeat(copies),
        action.repeat(copies),
        next_state,
        (probability / copies).repeat(copies),
        earned.repeat(copies),
        states=[f"r{r}c{c}" for r, c in zip(*(axis.tolist() for axis in np.nonzero(floor)), strict=True)],
        actions=list(COMPASS),
        start=start[floor] / len(starts),
        grid=Grid(cells, tuple(COMPASS.values())),
    )


def _marked(shape: tuple[int, int], row: int, column: int | slice) -> Bools:
    cells = np.zeros(shape, dtype=bool)
    cells[row, column] = True
    return cells


def gridworld(size: int = 4, slip: float = 0.0, goals: int = 2, step: float = -1.0) -> MDP:
    """A square grid that ends at the bottom right and, with two goals, the top left; each step costs 1.

    The defaults give Example 4.1 of Sutton and Barto (2018). Episodes start in any other cell.
    """
    size = require_count("size", size, 2, 3000)
    ends = _marked((size, size), -1, -1)
    ends[0, 0] = require_count("goals", goals, 1, 2) == 2
    return grid_mdp(~ends, ends, require_number("step", step), slip=slip)


def cliff_walking(height: int = 4, width: int = 12, slip: float = 0.0) -> MDP:
    """The short way to the goal runs along a cliff; a fall costs 100 and leads back to the start.

    Example 6.6 of Sutton and Barto (2018).
    """
    shape = require_count("height", height, 2, 3000), require_count("width", width, 3, 3000)
    cliffs = _marked(shape, -1, slice(1, -1))
    reward = np.where(cliffs, -100.0, -1.0)
    return grid_mdp(_marked(shape, -1, 0), _marked(shape, -1, -1), reward, cliffs=cliffs, slip=slip)


def windy_gridworld(slip: float = 0.0) -> MDP:
    """A crosswind pushes the agent upwards on its way to the goal; each step costs 1.

    Example 6.5 of Sutton and Barto (2018).
    """
    shape, wind = (7, 10), [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]
    return grid_mdp(_marked(shape, 3, 0), _marked(shape, 3, 7), -1.0, wind=wind, slip=slip)


def dyna_maze(slip: float = 0.0) -> MDP:
    """Three walls stand between the start and the goal, which pays 1; the shortest way takes 14 steps.

    Example 8.1 of Sutton and Barto (2018), who use gamma 0.95.
    """
    shape = 6, 9
    walls = np.zeros(shape, dtype=bool)
    walls[1:4, 2] = walls[4, 5] = walls[0:3, 7] = True
    goal = _marked(shape, 0, 8)
    return grid_mdp(_marked(shape, 2, 0), goal, goal.astype(float), walls=walls, slip=slip)
