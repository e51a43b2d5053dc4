"""What a sweep measures: once for each run, and episode by episode."""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from mdps.arrays import Floats, Ints

MOST_BLOCKS = 2000  # of a run, by default; a plot cannot show more points


class Status(StrEnum):
    DONE = "done"
    IMPOSSIBLE = "impossible"  # the settings cannot go together, so nothing was run
    FAILED = "failed"


class Measures(NamedTuple):
    """One seed of one cell. A number that does not exist is NaN."""

    error: float = math.nan
    """The largest distance from the fixed point at the end, over the entries that the behavior can reach."""
    mean_return: float = math.nan
    """Discounted, over the episodes that were finished while learning."""
    mean_reward: float = math.nan
    episodes: int | None = None
    reaction: int | None = None
    optimal_value: float = math.nan
    """The exact best value of the start, at this reaction time."""
    limit: str | None = None
    message: str | None = None
    """Why the run is impossible or failed, or why it has no exact answer."""
    status: str = Status.DONE
    rms_error: float = math.nan
    """The root mean square of those same distances."""
    mean_rms_error: float = math.nan
    """Over the ends of all episodes. This and the next two need a run that is counted in episodes."""
    mean_length: float = math.nan
    first_action_share: float = math.nan
    """Of the episodes, those that began with the action that `first-action` names."""


class Run(NamedTuple):
    measures: Measures
    curves: Floats | None = None
    """[measure, block of episodes], in the order of `BY_EPISODE`."""


class Measure(NamedTuple):
    field: str
    """Its column in the table of runs."""
    words: str


MEASURES = {
    "return": Measure("mean_return", "discounted return"),
    "reward": Measure("mean_reward", "total reward of an episode"),
    "length": Measure("mean_length", "steps in an episode"),
    "error": Measure("error", "largest error"),
    "rms-error": Measure("rms_error", "RMS error"),
    "first-action-share": Measure("first_action_share", "share of first actions"),
    "mean-rms-error": Measure("mean_rms_error", "RMS error, averaged over episodes"),
}
BY_EPISODE = tuple(name for name in MEASURES if name != "mean-rms-error")


def block_size(episodes: int, block: int | None) -> int:
    return block or math.ceil(episodes / MOST_BLOCKS)


def block_ends(episodes: int, block: int | None) -> Ints:
    """The number of the last episode in each block. The last block may be shorter."""
    size = block_size(episodes, block)
    return np.append(np.arange(size, episodes, size), episodes)
