"""The user's code as one thing to call: a function, a class's method, or an adapter for an agent."""

import copy
import inspect
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from numbers import Real
from types import CodeType
from typing import Any
from unittest.mock import patch

import gymnasium
import numpy as np

from checks.verification.binding import Binding, bind, parameters
from checks.verification.isolation import sandboxed, seeded
from checks.verification.probes import ModelEnv, Recorder, Shape
from checks.verification.tables import parts
from harness.protocol import Setup, Transition
from harness.schedules import ScheduleLike
from mdps.errors import InputError
from mdps.oldcode import Script, blamed

Code = str | Callable[..., Any]


@dataclass(frozen=True)
class Options:
    """See `verify`."""

    alpha: ScheduleLike | None = None
    gamma: float | None = None
    epsilon: ScheduleLike | None = None
    bind: Mapping[str, str] = field(default_factory=dict)
    set: Mapping[str, Any] = field(default_factory=dict)
    table: str | None = None
    shape: tuple[int, int] | None = None
    old_gym: bool = False
    strict: bool = False
    seed: int = 0


class _Live:
    """A callable that is already in memory, with the interface of a Script."""

    def __init__(self, code: Callable[..., Any]) -> None:
        self._code, self.name = code, getattr(code, "__name__", type(code).__name__)
        inner = inspect.unwrap(getattr(code, "func", code))
        self.namespace: dict[str, Any] = getattr(inner, "__globals__", {})
        self.owner: Any = None
        if inspect.isfunction(code) and next(iter(parameters(code)), "") == "self":
            self.owner = self.namespace.get(code.__qualname__.partition(".")[0])
        names = set[str]()
        todo = [inner.__code__] if hasattr(inner, "__code__") else []
        while todo:
            block = todo.pop()
            todo += [inside for inside in block.co_consts if isinstance(inside, CodeType)]
            for name in set(block.co_names) - names:
                names.add(name)
                if getattr(helper := self.namespace.get(name), "__globals__", None) is self.namespace:
                    todo.append(getattr(helper, "__code__"))  # noqa: B009
        kinds = Real, dict, list, np.ndarray, gymnasium.Env
        self._data = {name: value for name in names if isinstance(value := self.namespace.get(name), kinds)}

    def variables(self) -> set[str]:
        return set(self._data)

    def load(self, given: Mapping[str, object]) -> Callable[..., Any]:
        fresh = {name: copy.deepcopy(value) for name, value in self._data.items() if name not in given}
        self.namespace.update(fresh, **given)
        return self._code


@contextmanager
def _supplying(env: ModelEnv) -> Iterator[None]:
    """Take over `gym.make`, for code that makes its own environment."""
    with ExitStack() as stack:
        for module in {gymnasium, sys.modules.get("gym", gymnasium)}:
            stack.enter_context(patch.object(module, "make", lambda *_, **__: env.another()))
        yield


class Subject:
    """Calls the code afresh each time, and gives back everything that might hold its answer."""

    def __init__(self, code: Code, options: Options) -> None:
        self._source = Script(code) if isinstance(code, str) else _Live(code)
        self.options, self.name, self.calls = options, self._source.name, 0
        self.binding = Binding()
        names = self._source.variables()
        self.unread = self._source.assigned() - names if isinstance(self._source, Script) else set()
        env = Recorder(Shape(*options.shape or (16, 4)), [], 0, options.old_gym)
        supplied = {name for name in names if options.bind.get(name, name.lower()) in ("env", "environment")}

        def load() -> Any:
            with _supplying(env), seeded(0):
                return self._source.load(dict.fromkeys(supplied, env))

        if "gym" not in sys.modules and find_spec("gym") is None:
            with suppress(InputError):
                load()  # Libraries that use old Gym only if it is there must find that it is not.
            sys.modules["gym"] = gymnasium
        function = load()
        if not callable(function):
            raise InputError(
                f"{self.name} is a {type(function).__name__}, not a function or a class. If the training "
                "loop is at the top level of its file, indent it under `def train(env):` and return the table"
            )
        self._variables = {name: self._source.namespace.get(name) for name in sorted(names)}
        self._variables = {name: value for name, value in self._variables.items() if value is not None}
        self.parameters = parameters(function)
        self._is_method = next(iter(self.parameters), "") == "self" and inspect.isclass(self._source.owner)
        self._own = list(self.parameters)[self._is_method :]
        self._constructor = parameters(self._source.owner) if self._is_method else {}
        self.parameters = self._constructor | {name: self.parameters[name] for name in self._own}
        first = next(iter(self.parameters.values()), None)
        self.is_adapter = first is not None and (first.name == "setup" or "Setup" in str(first.annotation))
        if inspect.isclass(function) and hasattr(function, "choose") and hasattr(function, "table"):
            self.is_adapter = True
        if inspect.isclass(function) and not self.is_adapter:
            raise InputError(
                f"{self.name} is a class. Name its method that trains, as {self.name}.METHOD, or write an "
                "adapter that takes a `setup` and has choose, update and table"
            )

    def bind(self, roles: Mapping[str, Collection[str]]) -> Binding:
        wanted, variables = self.parameters, self._variables
        if self.is_adapter:
            wanted, roles = {}, dict.fromkeys(roles, ())
        literals = self._source.literals() if isinstance(self._source, Script) else {}
        self.binding = bind(wanted, variables, roles, self.options.bind, self.options.set, literals)
        return self.binding

    def call(self, env: ModelEnv, settings: Mapping[str, Any], seed: int) -> list[dict[str, Any]]:
        """Run with a value for each role. Returns groups of named objects, the likeliest group first."""
        values = {name: settings[role] for name, role in self.binding.roles.items()} | self.binding.fixed
        values = {
            n: value if isinstance(value, ModelEnv) else copy.deepcopy(value) for n, value in values.items()
        }
        with self._running(env, values, seed) as code:
            instance = [_invoke(self._source.owner, self._constructor, values)] if self._is_method else []
            own = {name: self.parameters[name] for name in self._own}
            result = _invoke(code, own, values, *instance)
            if inspect.isgenerator(result):
                *_, result = None, *result
        instance += [code.__self__] if inspect.ismethod(code) else []
        changed = [name for name in self.parameters if self.binding.roles.get(name, "table") == "table"]
        return [
            dict(parts("result", result)),
            {name: values[name] for name in changed if name in values},
            {name: part for each in instance for name, part in parts("self", each)},
            {
                inner: part
                for name in self._variables
                if self.binding.roles.get(name, "table") == "table"
                for inner, part in parts(name, self._source.namespace.get(name), depth=1)
            },
        ]

    def drive(self, env: Recorder, setup: Setup, episodes: int, ahead: bool) -> list[dict[str, Any]]:
        """Run an adapted agent. With `ahead`, the next action is chosen before the update, as SARSA needs."""
        with self._running(env, self.binding.fixed, setup.seed) as factory:
            agent = factory(setup)
            ahead = ahead and not getattr(agent, "fused", False)
            for _ in range(episodes):
                state, _ = env.reset()
                action = agent.choose(state)
                while True:
                    next_state, reward, terminated, truncated, _ = env.step(action)
                    chosen = agent.choose(next_state) if ahead and not terminated else -1
                    agent.update(Transition(state, action, reward, next_state, chosen, terminated, truncated))
                    if terminated or truncated:
                        break
                    state, action = next_state, chosen if ahead else agent.choose(next_state)
            return [dict(parts("table()", agent.table()))]

    @contextmanager
    def _running(self, env: ModelEnv, values: Mapping[str, Any], seed: int) -> Iterator[Any]:
        self.calls += 1
        with _supplying(env), seeded(seed):
            code = self._source.load({name: values[name] for name in self.binding.globals})
            with sandboxed(), blamed(f"{self.name} failed"):
                yield code
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


def _invoke(
    code: Any, wanted: Mapping[str, inspect.Parameter], values: Mapping[str, Any], *first: Any
) -> Any:
    by_position = [values.get(name, p.default) for name, p in wanted.items() if p.kind is p.POSITIONAL_ONLY]
    by_name = {
        name: values[name] for name, p in wanted.items() if name in values and p.kind != p.POSITIONAL_ONLY
    }
    return code(*first, *by_position, **by_name)
