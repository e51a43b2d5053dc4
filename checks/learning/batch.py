"""Batch updating: each pass moves every entry, once, to the mean of its targets over the whole log.

It ends at the values of the log's own MDP (Sutton and Barto, 2018, section 6.3), as online updates with a
fading step size do. But no noise has to be averaged away, so the error shrinks by γ in every pass.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from mdps.arrays import Bools, Floats
from mdps.logs import Log

REPORT_EVERY = 64  # passes; a pass over a short log takes less time than a report of progress


class Batch:
    """Learns the `valued` pairs with Expected SARSA's target for a policy, or Q-learning's for None."""

    def __init__(self, log: Log, valued: Bools, policy: Floats | None, gamma: float) -> None:
        # Tables are [action, state] here: NumPy reduces over a short first axis ten times faster.
        self._valued = valued.T.copy()
        self._policy = None if policy is None else policy.T.copy()
        self._live = valued.any(axis=1)
        n_states, counts = len(log.states), log.counts.T.ravel()
        pair = (log.action * np.int64(n_states) + log.state).astype(np.int32)
        share, onward = 1 / counts[pair], ~log.terminated
        self._mean_reward = np.bincount(pair, share * log.reward, valued.size)
        self._discounted_next = csr_array(
            (gamma * share[onward], (pair[onward], log.next_state[onward])), shape=(valued.size, n_states)
        )
        self._q = np.zeros(self._valued.shape)
        self.passes = 0
        self.rows = self._discounted_next.nnz + valued.size  # the work in a pass

    def advance(self, passes: int, progress: Callable[[float], None] | None = None) -> None:
        for done in range(passes):
            target = self._discounted_next @ self._state_values()
            target += self._mean_reward
            self._q = target.reshape(self._q.shape)
            if progress and done % REPORT_EVERY == 0:
                progress(done / passes)
        self.passes += passes

    def _state_values(self) -> Floats:
        if self._policy is not None:
            return np.asarray((self._policy * self._q).sum(axis=0))
        return np.where(self._live, self._q.max(axis=0, where=self._valued, initial=-np.inf), 0.0)

    def table(self) -> Floats:
        """[state, action]; NaN where the pair is given no value."""
        return np.where(self._valued, self._q, np.nan).T
