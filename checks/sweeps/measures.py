"""What a sweep measures: once for each run, and episode by episode."""

import math
from enum import StrEnum
from typing import NamedTuple

from mdps.arrays import Floats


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
    "first-action-share": Measure("first_action_share", "share of episodes that begin with the action"),
    "mean-rms-error": Measure("mean_rms_error", "RMS error, averaged over episodes"),
}
BY_EPISODE = tuple(name for name in MEASURES if name != "mean-rms-error")
