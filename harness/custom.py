"""A user's own rule, and what is needed to name and run any learner of theirs."""

import inspect
import math
import random
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from harness.core.agents import OneStep
from harness.core.tables import Table
from harness.learner import Learner
from harness.rules import RULES, Rule
from harness.tags import Tag
from mdps.errors import InputError, look_up
from mdps.usercode import load_object
from tdcheck_host import inside

WHAT_AGENT_TAKES = (
    "--agent takes a rule, f(q, reward, discount, next_state, next_action), or an agent class that is made "
    "from one Setup. To check a training function or a script, use tdcheck verify"
)


def blame(error: BaseException, who: str) -> InputError:
    """Point at the user's own line, which is the first frame below the one that caught the error."""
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
            raise blame(error, "your rule") from error


def custom_rule(target: UserTarget, *, like: str) -> Rule:
    """A rule of your own, in plain Python, to be judged against the fixed point of the learner `like`.

    `target(q, reward, discount, next_state, next_action)` gives the target of a step that did not terminate.
    It may draw random numbers, but must keep no state between calls; for that, write an agent.
    """
    model = look_up("learner", like, RULES)
    if model.episodic or Tag.TWO_TABLES in model.tags:
        raise InputError(f"{model.name} has more than a one-step target; give your own as an agent object")
    return replace(model, target=UserRule(target, model.learns_v), compilable=False)


def learner_named(name: str, like: str | None = None, **settings: Any) -> Learner:
    """A built-in learner, or FILE:NAME for a rule or an agent of your own that is meant to be `like` one."""
    if name.lower().endswith((".py", ".ipynb")):
        raise InputError(
            f"name the rule or agent class in the file, as in --agent {name}:NAME --as q-learning. "
            f"To check a whole script, use: tdcheck verify {name}"
        )
    if ":" not in name:
        if like is not None:
            raise InputError(
                f"--as goes with your own code, as in --agent FILE:NAME. For the built-in learner, "
                f"write --agent {like}"
            )
        return Learner(name, **settings)
    if like is None:
        raise InputError(
            f"say which learner {name} is meant to be, with --as (the key 'as' in an experiment file): "
            f"one of {', '.join(RULES)}"
        )
    code: Any = load_object(name)
    if not callable(code):
        raise InputError(f"{name} is a {type(code).__name__}, not a class or function")
    if inspect.isfunction(code) and code.__code__.co_argcount == 5:
        if code.__code__.co_varnames[0] == "agent":
            raise InputError(
                f"{name} takes an agent, as the target of a `Rule` record does; a rule given by name takes "
                "(q, reward, discount, next_state, next_action), and reads q[state][action]"
            )
        if code.__code__.co_varnames[0] in ("env", "environment"):
            raise InputError(f"{name} takes an environment, but {WHAT_AGENT_TAKES}")
        return Learner(custom_rule(code, like=like), **settings)
    if not _takes_one_argument(code):
        raise InputError(f"{name} takes {inspect.signature(code)}, but {WHAT_AGENT_TAKES}")
    return Learner(like, agent=code, **settings)


def _takes_one_argument(code: Callable[..., Any]) -> bool:
    try:
        inspect.signature(code, follow_wrapped=False).bind(None)
    except TypeError:
        return False
    except ValueError:  # Compiled code may have no signature, so only the call can tell.
        pass
    return True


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
