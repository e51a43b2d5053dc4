"""Batch updating: each pass moves every entry, once, to the mean of its targets over the whole log.

It ends at the values of the log's own MDP (Sutton and Barto, 2018, section 6.3), as online updates with a
fading step size do. But no noise has to be averaged away, so the error shrinks by γ in every pass.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from mdps.arrays import Bools, Floats
from mdps.logs import Log


class Batch:
    """Learns the `valued` pairs with Expected SARSA's target for a policy, or Q-learning's for None."""

    def __init__(self, log: Log, valued: Bools, policy: Floats | None, gamma: float) -> None:
        # Tables are [action, state] here: NumPy reduces over a short first axis ten times faster.
        self._valued, self._gamma = valued.T.copy(), gamma
        self._policy = None if policy is None else policy.T.copy()
        self._live = valued.any(axis=1)
        n_states, counts = len(log.states), log.counts.T.ravel()
        pair = log.action.astype(np.int64) * n_states + log.state
        share, onward = 1 / counts[pair], ~log.terminated
        self._mean_reward = np.bincount(pair, share * log.reward, valued.size)
        self._next_states = csr_array(
            (share[onward], (pair[onward], log.next_state[onward])), shape=(valued.size, n_states)
        )
        self._q = np.zeros(self._valued.shape)
        self.passes = 0
        self.rows = self._next_states.nnz + valued.size  # the work in a pass

    def advance(self, passes: int, progress: Callable[[float], None] | None = None) -> None:
        for done in range(passes):
            target = self._mean_reward + self._gamma * (self._next_states @ self._state_values())
            self._q = target.reshape(self._q.shape)
            if progress and done % 64 == 0:
                progress(done / passes)
        self.passes += passes

    def _state_values(self) -> Floats:
        if self._policy is not None:
            return np.asarray((self._policy * self._q).sum(axis=0))
        return np.where(self._live, np.where(self._valued, self._q, -np.inf).max(axis=0), 0.0)

    def table(self) -> Floats:
        """[state, action]; NaN where the pair is given no value."""
        return np.where(self._valued, self._q, np.nan).T
