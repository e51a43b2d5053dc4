"""What a run earns: in total, or episode by episode."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.core.arrays import Reals, Whole, own, shared
from mdps.arrays import Floats

SMALLEST_WEIGHT = 1e-200  # stopping here keeps a long episode out of subnormal numbers, which are slow


@dataclass(slots=True)
class Tally:
    """Episodes finished, and the sums of their rewards and of their discounted returns."""

    episodes: int = 0
    total_reward: float = 0.0
    total_return: float = 0.0
    reward: float = 0.0
    gain: float = 0.0
    weight: float = 1.0

    def earn(self, action: int, reward: float, discount: float) -> None:
        self.reward += reward
        if self.weight > SMALLEST_WEIGHT:
            self.gain += self.weight * reward
            self.weight *= discount

    def close(self) -> None:
        self.episodes += 1
        self.total_reward += self.reward
        self.total_return += self.gain
        self.reward, self.gain, self.weight = 0.0, 0.0, 1.0

    # A subclass extends these two. Compiled code has no `super`, so it calls the names above.
    add, finish = earn, close


@dataclass(slots=True, kw_only=True)
class EpisodeLog(Tally):
    """Also keeps a row for each episode. The run must stop when it is `full`."""

    capacity: int
    rewards: Reals
    returns: Reals
    lengths: Whole
    first_actions: Whole
    rms_errors: Reals
    largest_errors: Reals
    values: Reals  # the learner's
    judged: Whole  # the entries that errors are taken over
    exact: Reals  # of each of those
    n_judged: int
    length: int = 0

    @classmethod
    def of(cls, episodes: int, values: Reals, exact: Floats) -> Self:
        """`exact` is NaN where an entry is not judged."""
        judged = np.flatnonzero(~np.isnan(exact))
        errors = episodes if len(judged) else 0
        return cls(
            capacity=episodes,
            rewards=own(np.zeros(episodes), float),
            returns=own(np.zeros(episodes), float),
            lengths=own(np.zeros(episodes), np.int64),
            first_actions=own(np.zeros(episodes), np.int32),
            rms_errors=own(np.zeros(errors), float),
            largest_errors=own(np.zeros(errors), float),
            values=values,
            judged=shared(judged, np.int32),
            exact=shared(exact.ravel()[judged], float),
            n_judged=len(judged),
        )

    def full(self) -> bool:
        return self.episodes == self.capacity

    def add(self, action: int, reward: float, discount: float) -> None:
        if self.length == 0:
            self.first_actions[self.episodes] = action
        self.length += 1
        self.earn(action, reward, discount)

    def finish(self) -> None:
        row = self.episodes
        self.rewards[row], self.returns[row], self.lengths[row] = self.reward, self.gain, self.length
        if self.n_judged:
            self.rms_errors[row], self.largest_errors[row] = self.errors()
        self.length = 0
        self.close()

    def errors(self) -> tuple[float, float]:
        """The root mean square and the largest. Both are infinite for a table that has diverged."""
        squares, largest = 0.0, 0.0
        for place in range(self.n_judged):
            error = abs(self.values[self.judged[place]] - self.exact[place])
            squares += error * error
            largest = error if error > largest else largest
        if math.isnan(squares):
            return math.inf, math.inf
        return math.sqrt(squares / self.n_judged), largest
