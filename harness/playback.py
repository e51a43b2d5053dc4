"""Feed recorded transitions to a built-in agent, pass after pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from harness.assembly import assemble
from harness.core.agents import OneStep
from harness.core.arrays import Reals, Whole, shared
from harness.core.draws import stream_keys
from harness.core.steps import NO_ACTION, Step
from harness.engines.lists import on_lists
from harness.experiment import Experiment
from harness.runs import WORTH_COMPILING
from harness.tags import Tag
from mdps.arrays import Floats
from mdps.errors import InputError, require_count
from mdps.logs import Log

if TYPE_CHECKING:
    from harness.engines.compiled.memory import Arena


@dataclass(slots=True)
class LogCursor:
    """Hands the agent one row at each step, going forwards and backwards through the log by turns.

    A pass weighs its later rows more. Turning round cancels that, so the error falls like 1/passes², not
    1/passes; and going backwards carries a reward to the start of its episode in one pass.
    """

    agent: OneStep
    state: Whole
    action: Whole
    reward: Reals
    next_state: Whole
    terminated: Whole
    ended: Whole
    discount: float
    rows: int
    row: int = 0
    direction: int = 1

    def step(self) -> None:
        row = self.row
        state, action, next_state = self.state[row], self.action[row], self.next_state[row]
        terminated, ended = self.terminated[row] > 0, self.ended[row] > 0
        truncated = ended and not terminated
        self.agent.update(
            Step(
                state,
                action,
                self.reward[row],
                self.discount,
                next_state,
                NO_ACTION,
                terminated,
                truncated,
                1,
            )
        )
        if ended:
            self.agent.finish()
        if 0 <= row + self.direction < self.rows:
            self.row += self.direction
        else:
            self.direction = -self.direction


class Playback:
    """An experiment's learner, with a log in place of its world. Any number of them can share one log.

    The experiment's MDP has the log's numbering, and says which pairs exist: rows of other pairs are
    skipped, and nothing is earned after a state that has none. Short work runs on lists and long work
    compiled, with the same bits.
    """

    def __init__(self, log: Log, experiment: Experiment, seed: int = 0) -> None:
        rule = experiment.rule
        # A row has no next action, and the rows do not come in the order of their episodes.
        unfit = rule.tags & {Tag.NEXT_ACTION, Tag.STATE_VALUES, Tag.LONG_RETURNS, Tag.PLANNING}
        if unfit or experiment.improves_by_episode or experiment.learner.agent:
            raise InputError(f"{rule.name} cannot learn from a log here; use q-learning or expected-sarsa")
        if (experiment.mdp.states, experiment.mdp.actions) != (log.states, log.actions):
            raise InputError("the log and the MDP have different labels; load it with load_log(path, mdp)")
        kept = experiment.entries[log.state, log.action]
        self.experiment, self.rows, self.passes = experiment, int(kept.sum()), 0
        self._keys = stream_keys(seed, 0)
        self._cursor = LogCursor(
            assemble(experiment).agent,
            shared(log.state[kept], np.int32),
            shared(log.action[kept], np.int32),
            shared(log.reward[kept], float),
            shared(log.next_state[kept], np.int32),
            shared((log.terminated | experiment.mdp.terminal[log.next_state])[kept], np.int8),
            shared((log.terminated | log.truncated)[kept], np.int8),
            experiment.discount,
            self.rows,
        )
        self._lists: LogCursor | None = None
        self._arena: Arena | None = None

    def advance(self, passes: int, progress: Callable[[float], None] | None = None) -> None:
        """Make that many more passes. The first is in the order recorded."""
        self.passes += require_count("passes", passes)
        steps, total = passes * self.rows, self.passes * self.rows
        if total < WORTH_COMPILING or not self.experiment.rule.compilable:
            self._lists = self._lists or on_lists(self._cursor, self._keys, {})
            for _ in range(steps):
                self._lists.step()
            return

        from harness.engines.compiled.engine import drive
        from harness.engines.compiled.memory import Arena

        if self._arena is None:  # it starts afresh, and so repeats the little that was done on lists
            self._arena, steps = Arena(self._cursor, self._keys[None]), total
        drive(self._arena, 1, steps, 1, progress)

    def table(self) -> Floats:
        """[state, action]; NaN where the experiment has no such pair."""
        values, entries = (self._lists or self._cursor).agent.table.values, self.experiment.entries
        current = self._arena.table(self._cursor.agent.table.values) if self._arena else np.array(values)
        return np.where(entries, current.reshape(entries.shape), np.nan)
