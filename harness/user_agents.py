"""A user's own agent, fitted to the engines."""

from collections.abc import Callable
from numbers import Integral
from typing import cast

import numpy as np

from harness.core.arrays import Reals
from harness.core.draws import BlockStream, Purpose, below
from harness.core.steps import Step
from harness.custom import blame
from harness.experiment import Experiment
from harness.policies import EpsilonGreedy, Fixed
from harness.protocol import AgentFactory, Setup, Transition
from mdps.arrays import Floats, Ints
from mdps.errors import InputError

_WHOLE = np.integer, Integral  # the first is quick to test
_new = tuple.__new__  # calling `Transition` would take longer than the update of many an agent


class UserAgent:
    """Gives an `Agent` the methods of a built-in one, and checks what it returns.

    `allowed` has each state's actions. `measured`, if given, gets the agent's table after each episode.
    """

    def __init__(
        self, experiment: Experiment, keys: Ints, allowed: list[frozenset[int]], measured: Reals | None
    ) -> None:
        seen = experiment.seen
        self._allowed, self._states, self._width = allowed, seen.states, seen.n_actions
        self._learns_v, self._shape = experiment.rule.learns_v, experiment.entries.shape
        self._start_draws = BlockStream.of(keys[Purpose.BEHAVIOR]) if experiment.exploring_starts else None
        self._measured = measured
        self.visits = [0] * experiment.entries.size
        self.on_write: Callable[[int, int, float], None] | None = None
        factory = cast(AgentFactory, experiment.learner.agent)
        setup = _setup(experiment, int(keys[Purpose.USER]) % 2**32)
        try:
            self._agent = factory(setup)
        except (Exception, SystemExit) as error:
            raise blame(error, "making your agent from a Setup") from error
        if getattr(self._agent, "fused", False) and not experiment.learner.fused:
            raise InputError(
                "your agent is fused; set fused = True on the class or function that makes it too"
            )

    def choose(self, state: int) -> int:
        try:
            action = self._agent.choose(state)
        except (Exception, SystemExit) as error:
            raise blame(error, "your agent's choose") from error
        allowed = self._allowed[state]
        if type(action) is int and action in allowed:  # the usual case, and far quicker to test
            return action
        if isinstance(action, _WHOLE) and action in allowed:
            return int(action)
        raise InputError(
            f"your agent chose {action!r} in state {state} ({self._states[state]}), which has no such "
            f"action; setup.available allows {sorted(allowed)}"
        )

    def choose_first(self, state: int) -> int:
        if self._start_draws is None:
            return self.choose(state)
        allowed = sorted(self._allowed[state])
        return allowed[below(len(allowed), self._start_draws.draw())]

    def update(self, step: Step) -> None:
        state, action, reward, discount, next_state, next_action, terminated, truncated, ticks = step
        told = _new(Transition, (state, action, reward, next_state, next_action, terminated, truncated))
        told.discount, told.ticks = discount, ticks
        try:
            self._agent.update(told)
        except (Exception, SystemExit) as error:
            raise blame(error, "your agent's update") from error
        entry = state if self._learns_v else state * self._width + action
        self.visits[entry] += 1
        if self.on_write:
            self.on_write(state, 0 if self._learns_v else action, float(self.values().flat[entry]))

    def end_sequence(self) -> None:
        """The agent can see for itself that a step does not begin where the last one ended."""

    def finish(self) -> None:
        if self._measured is not None:
            self._measured[:] = self.values().ravel().tolist()

    def values(self) -> Floats:
        try:
            values = np.array(self._agent.table(), dtype=float)
        except (Exception, SystemExit) as error:
            raise blame(error, "reading your agent's table") from error
        if values.shape != self._shape:
            raise InputError(f"your agent's table has shape {values.shape}, not {self._shape}")
        return values


def _setup(experiment: Experiment, seed: int) -> Setup:
    seen, behavior, policy = experiment.seen, experiment.behavior, experiment.policy
    return Setup(
        seen.n_states,
        seen.n_actions,
        alpha=experiment.alpha.first,
        gamma=experiment.discount,
        epsilon=behavior.epsilon.first if isinstance(behavior, EpsilonGreedy) else None,
        policy=policy.probabilities.copy() if isinstance(policy, Fixed) else None,
        behavior=behavior.probabilities.copy() if isinstance(behavior, Fixed) else None,
        seed=seed,
        available=seen.available,
        cycle=experiment.timing.cycle,
        states=seen.states,
        actions=seen.actions,
        parameters=dict(experiment.parameters),
    )
