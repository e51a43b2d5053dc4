"""Calls a learner that the program itself does not run, on our probe."""

from __future__ import annotations

import inspect
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any, Iterator, Mapping

import numpy as np

from . import agents, old_gym, probe
from .binding import LEARNER_ROLES, CannotCall, Config
from .subject import Subject
from .tables import table_of
from .watcher import Watcher

# Unround, and far enough apart that the actions tell any one of them from the others and from their
# complements.
ALPHA, GAMMA, EPSILON, LAMBDA = 0.37, 0.83, 0.2, 0.71


def train(subject: Subject, watcher: Watcher, request: Mapping[str, Any]) -> dict[str, str]:
    """Returns what was given to which of the code's names."""
    watcher.roots.clear()
    if request["is_adapter"] or agents.is_adapter(subject.code):
        return _train_adapter(subject, watcher, request)
    binding = subject.bind(LEARNER_ROLES)
    settings = _settings(subject, request)
    settings["config"] = Config(settings)
    numbers = [role for role in binding.roles.values() if isinstance(settings[role], float)]
    if "greediness" in numbers:
        numbers.append("epsilon")
    shown = binding.shown()  # Now, since the code may fill a table that it is given.
    policies = [role for role in ("policy", "behavior") if role in binding]
    watcher.given = _given(subject, settings, numbers, policies)
    if inspect.isclass(subject.code):
        return {**shown, **_train_class(subject, watcher, settings)}
    with _probes_from_make(settings) if "env" in binding else nullcontext():
        result = subject.call(settings)
    watcher.note("returned", tables=_returned(result, watcher))
    return shown


def _given(
    subject: Subject, settings: Mapping[str, Any], numbers: list[str], policies: list[str]
) -> dict[str, Any]:
    """The settings that the code was handed, as the judge reads them."""
    return {
        "name": subject.name,
        "settings": {role: settings[role] for role in numbers},
        **{role: settings[role].tolist() for role in policies},
    }


@contextmanager
def _probes_from_make(settings: Mapping[str, Any]) -> Iterator[None]:
    """A second world, made to evaluate in, must have the shape of the one that the code was handed."""
    gymnasium = sys.modules.get("gymnasium")
    shape, seed = (settings["n_states"], settings["n_actions"]), settings["seed"] + 2
    make = getattr(gymnasium, "make", None)
    if gymnasium:
        vars(gymnasium)["make"] = lambda *_, **__: probe.probe_class()(shape, seed)
    try:
        yield
    finally:
        if gymnasium:
            vars(gymnasium)["make"] = make


def _settings(subject: Subject, request: Mapping[str, Any]) -> dict[str, Any]:
    shape, seed = request["shape"] or _own_shape(subject) or probe.SHAPE, request["seed"] % 2**31
    defaults = {"alpha": ALPHA, "gamma": GAMMA, "epsilon": EPSILON, "lambda": LAMBDA, "n": 3, "planning": 3}
    chosen = {name: default if request[name] is None else request[name] for name, default in defaults.items()}
    world = probe.probe_class()(shape, seed)
    learns_v = request["learns_v"] or "V" in subject.binding.roles
    return {
        **chosen,
        **dict(zip(("policy", "behavior"), probe.policies(shape))),
        "env": world,
        "eval_env": probe.probe_class()(shape, seed + 1),
        "env_id": "FrozenLake-v1",
        "n_states": shape[0],
        "n_actions": shape[1],
        "actions": list(range(shape[1])),
        "action_space": world.action_space,
        "observation_space": world.observation_space,
        "episodes": probe.EPISODES,
        "steps": probe.STEPS,
        "runs": 1,
        "step_cap": 100,
        "alpha_floor": chosen["alpha"] / 4,
        "epsilon_floor": chosen["epsilon"] / 4,
        "decay": 0.995,
        "greediness": 1 - chosen["epsilon"],
        "seed": seed,
        "rng": np.random.default_rng(seed),
        "table": lambda: np.zeros(shape[:1] if learns_v else shape),
    }


def _own_shape(subject: Subject) -> tuple[int, int] | None:
    """The sizes of the global world or table that the code is written for."""
    values = [subject.namespace.get(name) for name in sorted(subject.names_read())]
    for value in values:
        spaces = [getattr(value, name, None) for name in ("observation_space", "action_space")]
        if not inspect.ismodule(value) and all(hasattr(space, "n") for space in spaces):
            return int(spaces[0].n), int(spaces[1].n)  # type: ignore[union-attr]
    shapes = [value.shape for value in values if isinstance(value, np.ndarray) and value.ndim == 2]
    return next((shape for shape in shapes if shape[0] >= 5 and 2 <= shape[1] <= 50), None)


def _train_adapter(subject: Subject, watcher: Watcher, request: Mapping[str, Any]) -> dict[str, str]:
    for name in request["bind"]:
        raise CannotCall(f"an adapter is told everything by its setup, so {name!r} cannot be bound")
    subject.namespace.update(request["set"])
    settings = _settings(subject, request)
    shape, policies = (settings["n_states"], settings["n_actions"]), request["policies"]
    told = {name: settings[name] for name in ("n_states", "n_actions", "alpha", "gamma", "epsilon", "seed")}
    told.update({role: settings[role] if role in policies else None for role in ("policy", "behavior")})
    states, actions = (tuple(map(str, range(size))) for size in shape)
    parameters = {**{name: settings[name] for name in ("n", "lambda", "planning")}, **request["parameters"]}
    setup = SimpleNamespace(
        **told,
        available=np.ones(shape, bool),
        cycle=None,
        states=states,
        actions=actions,
        parameters=parameters,
    )
    numbers = ["alpha", "gamma"] if policies else ["alpha", "gamma", "epsilon"]
    watcher.given = _given(subject, settings, numbers, policies)
    old_gym.interface.chosen = False
    ahead, gamma = request["chooses_ahead"], settings["gamma"]
    agents.drive(
        subject.code(setup), settings["env"], probe.EPISODES, watcher.roots, ahead=ahead, gamma=gamma
    )
    return {"setup": "an adapter"}


def _train_class(subject: Subject, watcher: Watcher, settings: Mapping[str, Any]) -> dict[str, str]:
    spelt = {"alpha": "alpha lr", "gamma": "gamma", "epsilon": "epsilon eps", "env": "env"}
    by_name = {name: settings[role] for role, names in spelt.items() for name in names.split()}
    methods = agents.Methods(subject.code, by_name)
    old_gym.interface.chosen = False
    agent = agents.Driven(subject.call(settings), methods, watcher.roots)
    ahead, gamma = methods.needs_next_action, settings["gamma"]
    agents.drive(agent, settings["env"], probe.EPISODES, watcher.roots, ahead=ahead, gamma=gamma)
    return methods.shown()


def _returned(result: Any, watcher: Watcher) -> list[dict[str, Any]]:
    """The tables in a function's result: a watched one by its number, any other by its entries."""
    parts = {"result": result}
    if isinstance(result, tuple):
        parts = {f"result[{place}]": part for place, part in enumerate(result)}
    found = []
    for name, part in parts.items():
        number = watcher.number_of(part)
        table = table_of(part) if number is None and isinstance(part, (np.ndarray, dict, list)) else None
        found.append({"name": name, "table": number, "entries": table and list(table.start_values().items())})
    return found
