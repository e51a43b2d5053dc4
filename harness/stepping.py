"""A built-in learner as a plain object, driven one call at a time."""

import numpy as np
from numpy.typing import ArrayLike

from harness.assembly import assemble, held_back
from harness.core.draws import stream_keys
from harness.core.steps import Step, StepDeque
from harness.core.tables import Table, WatchedTable
from harness.engines.lists import on_lists
from harness.experiment import Experiment
from harness.learner import Learner
from harness.protocol import Transition
from mdps.arrays import Floats
from mdps.model import MDP


class Reference:
    """An `Agent` that runs the same code as the engines, on any transitions that you supply.

    For a learner of v, the action of an entry is 0.
    """

    def __init__(self, experiment: Experiment, seed: int = 0) -> None:
        self._experiment, self._discount = experiment, experiment.discount
        parts = on_lists(assemble(experiment), stream_keys(seed, 0), {}, {Table: WatchedTable})
        self.core = parts.agent
        self._updater = held_back(parts.updater, experiment, StepDeque)
        self.written: list[tuple[int, int]] = []
        """The state and action of each entry that the last update wrote, in order."""

    def choose(self, state: int) -> int:
        return int(self.core.choose(state))

    def update(self, step: Transition) -> None:
        state, action, reward, next_state, next_action, terminated, truncated = step
        discount = getattr(step, "discount", None)
        discount = self._discount if discount is None else discount
        self.written = written = []
        self.core.table.on_write = lambda state, action, _: written.append((state, action))
        self._updater.update(
            Step(state, action, reward, discount, next_state, next_action, terminated, truncated, 1)
        )
        if terminated or truncated:
            self._updater.finish()
        self.core.table.on_write = None

    def value(self, state: int, action: int = 0) -> float:
        return float(self.core.table.values[self.core.entry(state, action)])

    def write(self, state: int, action: int, value: float) -> None:
        """Set one entry; in both tables, if the learner has two."""
        self.core.assign(self.core.entry(state, action), float(value))

    def load(self, table: ArrayLike) -> None:
        """Set every entry. Traces, pending updates and step sizes stay as they are."""
        values = np.broadcast_to(np.asarray(table, dtype=float), self._experiment.entries.shape).ravel()
        for entry in np.flatnonzero(self._experiment.entries).tolist():
            self.core.assign(entry, float(values[entry]))

    def table(self) -> Floats:
        entries = self._experiment.entries
        return np.where(entries, np.reshape(self.core.table.values, entries.shape), np.nan)


def reference(
    learner: Learner | str, mdp: MDP | str, gamma: float, *, seed: int = 0, order: str = "textbook"
) -> Reference:
    """The built-in learner, in plain Python. Of the order, only how long it holds updates matters here."""
    return Reference(Experiment(mdp, learner, gamma, order=order), seed)
