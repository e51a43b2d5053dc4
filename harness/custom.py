"""A user's own rule or agent, fitted to the event loop."""

import inspect
import math
import random
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeAlias, cast

import numpy as np

from harness.core.agents import OneStep
from harness.core.arrays import Reals
from harness.core.draws import BlockStream, Purpose, below
from harness.core.steps import Step
from harness.core.tables import Table
from harness.experiment import Experiment, Learner
from harness.policies import EpsilonGreedy, Fixed
from harness.protocol import AgentFactory, Setup, Transition
from harness.rules import RULES, Rule, Tag
from mdps.arrays import Floats, Ints
from mdps.errors import InputError, look_up
from mdps.usercode import load_object
from tdcheck_host import inside

_WHOLE = np.integer, Integral  # the first is quick to test
_new = tuple.__new__  # calling `Transition` would take longer than the update of many an agent


def _blame(error: BaseException, who: str) -> InputError:
    """Point at the user's own line, which is the first frame below this file."""
    frames = traceback.extract_tb(error.__traceback__)[1:2]
    place = "".join(f" at {inside.shown(frame.filename)}, line {frame.lineno}" for frame in frames)
    return InputError(f"{who} raised {type(error).__name__}{place}: {error}")


class Values:
    """What a user's rule reads: `q[state][action]` (-inf where unavailable), or `v[state]`."""

    __slots__ = ("_learns_v", "_table")

    def __init__(self, table: Table, learns_v: bool) -> None:
        self._table, self._learns_v = table, learns_v

    def __getitem__(self, index: int | tuple[int, int]) -> "list[float] | float":
        if isinstance(index, tuple):
            state, action = index
            return self._row(state)[action]
        return self._table.values[index] if self._learns_v else self._row(index)

    def _row(self, state: int) -> list[float]:
        table = self._table
        if not -table.n_states <= state < table.n_states:
            raise IndexError("there is no such state")
        first = state % table.n_states * table.width
        return [value if value == value else -math.inf for value in table.values[first : first + table.width]]


UserTarget: TypeAlias = Callable[[Values, float, float, int, int], float]


@dataclass(frozen=True)
class UserRule:
    function: UserTarget
    learns_v: bool

    def __call__(
        self, agent: OneStep, reward: float, discount: float, next_state: int, next_action: int
    ) -> float:
        try:
            return float(
                self.function(Values(agent.table, self.learns_v), reward, discount, next_state, next_action)
            )
        except Exception as error:
            raise _blame(error, "your rule") from error


def custom_rule(target: UserTarget, *, like: str) -> Rule:
    """A rule of your own, in plain Python, to be judged against the limit of the built-in learner `like`.

    `target(q, reward, discount, next_state, next_action)` gives the target of a step that did not terminate.
    It may draw random numbers, but must keep no state between calls; for that, write an agent.
    """
    model = look_up("learner", like, RULES)
    if model.episodic or Tag.TWO_TABLES in model.tags:
        raise InputError(f"{model.name} has more than a one-step target; give your own as an agent object")
    return replace(model, target=UserRule(target, model.learns_v), compilable=False)


def learner_named(name: str, like: str | None = None, **settings: Any) -> Learner:
    """A built-in learner, or FILE:NAME for a rule or an agent of your own that is meant to be `like` one."""
    if ":" not in name:
        if like is not None:
            raise InputError(f"'as' says what your own FILE:NAME is meant to be, but {name!r} is not one")
        return Learner(name, **settings)
    if like is None:
        raise InputError(f"say which learner {name} is meant to be, with 'as': one of {', '.join(RULES)}")
    code: Any = load_object(name)
    if not callable(code):
        raise InputError(f"{name} is a {type(code).__name__}, not a class or function")
    if inspect.isfunction(code) and code.__code__.co_argcount == 5:
        return Learner(custom_rule(code, like=like), **settings)
    return Learner(like, agent=code, **settings)


class GlobalDraws:
    """One run's own state of `random` and `np.random`, in force only while that run is moving."""

    def __init__(self, seed: int) -> None:
        self._states = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()

    def __enter__(self) -> None:
        mine, self._states = self._states, (random.getstate(), np.random.get_state())
        random.setstate(mine[0])
        np.random.set_state(mine[1])

    def __exit__(self, *_: object) -> None:
        self.__enter__()


class UserAgent:
    """Gives an `Agent` the methods of a built-in one, and checks what it returns.

    `allowed` has each state's actions. `measured`, if given, is filled with the agent's table at the end of each episode.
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
            raise _blame(error, "making your agent from a Setup") from error
        if getattr(self._agent, "fused", False) and not experiment.learner.fused:
            raise InputError(
                "your agent is fused; set fused = True on the class or function that makes it too"
            )

    def choose(self, state: int) -> int:
        try:
            action = self._agent.choose(state)
        except (Exception, SystemExit) as error:
            raise _blame(error, "your agent's choose") from error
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
            raise _blame(error, "your agent's update") from error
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
            raise _blame(error, "reading your agent's table") from error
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
