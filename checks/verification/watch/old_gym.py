"""Lets code that was written for old Gym run on Gymnasium, with nothing drawn."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from tdcheck_host import standins
from tdcheck_host.inert import INERT
from tdcheck_host.program import is_imported_by_user

_RETIRED_OPTIONS = ("new_step_api", "render_mode", "apply_api_compatibility", "autoreset")
_RETIRED_IDS = {"FrozenLakeNotSlippery-v0": ("FrozenLake", {"is_slippery": False})}


class Interface:
    """Whether `step` is to give four values, and `reset` the observation alone."""

    def __init__(self) -> None:
        self.chosen: bool | None = None
        self.was_used = False
        self.has_old_reset = False
        """Gym 0.25 could give five values from `step`, and still the observation alone from `reset`."""
        self._lengths: set[int] = set()

    def note(self, statement: ast.AST) -> None:
        """See how many values the program unpacks from a `step`."""
        for node in ast.walk(statement):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], (ast.Tuple, ast.List)):
                called = getattr(getattr(node.value, "func", None), "attr", None)
                if called == "step" and not any(
                    isinstance(name, ast.Starred) for name in node.targets[0].elts
                ):
                    self._lengths.add(len(node.targets[0].elts))

    @property
    def is_old(self) -> bool:
        return 4 in self._lengths and 5 not in self._lengths if self.chosen is None else self.chosen


interface = Interface()


def _crosses(caller: FrameType, method: Any) -> bool:
    """Whether this is a call from the program into Gymnasium."""
    ours = ("gymnasium", "tdcheck_watch")
    return (method.__module__ or "").startswith(ours) and not caller.f_globals.get("__name__", "").startswith(
        ours
    )


def _crosses_to_old(caller: FrameType, method: Any) -> bool:
    interface.was_used |= _crosses(caller, method)
    return interface.is_old and _crosses(caller, method)


def step_result(caller: FrameType, method: Any, result: Any) -> Any:
    if not (_crosses_to_old(caller, method) and isinstance(result, tuple) and len(result) == 5):
        return result
    observation, reward, terminated, truncated, info = result
    if np.ndim(truncated) == 0 and truncated:
        info["TimeLimit.truncated"] = not terminated
    return observation, reward, terminated | truncated, info


def reset_result(caller: FrameType, method: Any, result: Any) -> Any:
    is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    is_old = is_pair and (
        _crosses_to_old(caller, method) or (interface.has_old_reset and _crosses(caller, method))
    )
    return result[0] if is_old else result


def restore_method_names(kind: type) -> None:
    """The oldest environments define `_step` and `_reset`, which Gym's base class called."""
    if any(base.__name__ == "Env" and base.__module__.startswith("gymnasium") for base in kind.__mro__):
        for name in "step", "reset":
            if (
                f"_{name}" in vars(kind)
                and name not in vars(kind)
                and not kind.__module__.startswith("gymnasium")
            ):
                method = vars(kind)[f"_{name}"]
                method.__name__ = name
                setattr(kind, name, method)


def install() -> None:
    if importlib.util.find_spec("gym") is None:
        finder: Any = _Alias()
        sys.meta_path.insert(0, finder)
    standins.after_import("gym", _quieten)
    standins.after_import("gymnasium", _amend)


class _Alias:
    """`import gym` gives Gymnasium, but only to the user's own code: libraries ask in order to tell
    them apart.
    """

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        if name == "gymnasium.envs.toy_text.discrete":
            return ModuleSpec(name, loader)
        is_wanted = name.partition(".")[0] == "gym" and is_imported_by_user()
        return ModuleSpec(name, loader, is_package=True) if is_wanted else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name.endswith(".toy_text.discrete"):
            from .probe import discrete_env

            vars(module)["DiscreteEnv"] = discrete_env()
        elif name.endswith((".rendering", ".monitoring", ".video_recorder")):
            sys.modules[name] = standins.InertModule(name)
        else:
            sys.modules[name] = importlib.import_module("gymnasium" + name[len("gym") :])


def _amend(gymnasium: Any) -> None:
    _quieten(gymnasium)
    make, random_generator = gymnasium.make, gymnasium.utils.seeding.np_random

    def make_any_version(id: Any, *arguments: Any, **options: Any) -> Any:
        interface.has_old_reset |= bool(options.get("new_step_api"))
        name, defaults = _present_id(gymnasium, id)
        spec = gymnasium.registry.get(name) if isinstance(name, str) else None
        if spec and interface.is_old and not str(spec.entry_point).startswith("gymnasium"):
            create = spec.entry_point  # Gymnasium's wrappers refuse an environment of the old kind.
            create = create if callable(create) else gymnasium.envs.registration.load_env_creator(create)
            return create(**{**spec.kwargs, **options})
        return make(name, *arguments, **{**defaults, **options})

    def generator_with_old_names(seed: int | None = None) -> Any:
        generator, used = random_generator(seed)
        return _Generator(generator.bit_generator), used

    gymnasium.make = gymnasium.envs.make = make_any_version
    gymnasium.utils.seeding.np_random = generator_with_old_names
    gymnasium.Env.__getattr__ = _old_attribute
    vars(gymnasium.logger).setdefault("set_level", INERT)


def _quieten(gym: Any) -> None:
    make = gym.make

    def make_undrawn(id: Any, *arguments: Any, **options: Any) -> Any:
        world = make(id, *arguments, **{k: v for k, v in options.items() if k not in _RETIRED_OPTIONS})
        layer = world
        while layer is not None:
            type(layer).render = _blank_frame
            layer = vars(layer).get("env")
        return world

    gym.make = make_undrawn
    with suppress(ImportError):
        wrappers = importlib.import_module(f"{gym.__name__}.wrappers")
        for name in "Monitor", "RecordVideo", "HumanRendering":
            setattr(wrappers, name, lambda env, *_, **__: env)


def _blank_frame(*_: Any, **__: Any) -> Any:
    return np.zeros((2, 2, 3), np.uint8)


def _present_id(gymnasium: Any, id: Any) -> tuple[Any, dict[str, Any]]:
    """The newest version of a retired id, such as FrozenLake-v0."""
    if not isinstance(id, str) or id in gymnasium.registry:
        return id, {}
    family, options = _RETIRED_IDS.get(id, (id.rpartition("-v")[0], {}))
    versions = [spec for spec in gymnasium.registry.values() if spec.name == family and not spec.namespace]
    return (max(versions, key=lambda spec: spec.version or 0).id, options) if versions else (id, {})


def _old_attribute(world: Any, name: str) -> Any:
    """Old wrappers passed every attribute on, and old worlds had `nS`, `nA` and `seed`."""
    fields = vars(world)
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if not name.startswith("__") and (caller == __name__ or not caller.startswith("gymnasium")):
        if name == "_max_episode_steps" and getattr(world.spec, "max_episode_steps", None):
            return world.spec.max_episode_steps
        if "env" in fields and not name.startswith("_"):
            return getattr(fields["env"], name)
        if name in ("nS", "nA"):
            return int(getattr(world, "observation_space" if name == "nS" else "action_space").n)
        if name == "seed":
            return lambda seed=None: [seed]
        if name == "env" and interface.is_old:
            return world
    raise AttributeError(f"{type(world).__name__!r} object has no attribute {name!r}")


class _Generator(np.random.Generator):
    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randint(self, *arguments: Any, **options: Any) -> Any:
        return self.integers(*arguments, **options)
