"""The keys of an experiment file, and what can be said of each value on its own."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any, TypeAlias, get_args

import numpy as np

from harness import timing
from harness.orders import as_order
from harness.rules import RULES, learners_with, parameters
from harness.runs import MAX_SEEDS, Engine
from harness.schedules import as_schedule
from harness.timing import Timing, option_for
from mdps.durations import MAX_TICKS
from mdps.errors import InputError, look_up, require_count, require_fraction, require_number, unknown
from mdps.model import MDP

Settings: TypeAlias = dict[str, Any]

MAX_EPISODES = 10_000_000  # of one run, which holds six numbers for each
DURATIONS = {option_for(name): name for name in timing.DURATIONS}
TIMING = {option_for(setting.name): setting.name for setting in fields(Timing)}
LEARNER = "alpha", "epsilon", "policy", "behavior", "init", "random_starts", *parameters()
REQUIRED = "mdp", "gamma"
DEFAULTS: Settings = {
    "agent": "q-learning",
    "init": 0.0,
    **{name: False for name, parameter in parameters().items() if parameter.kind is bool},
    "order": "textbook",
    **dict.fromkeys(DURATIONS, 0),
    "blind": False,
    "sync": 1,
    "engine": "auto",
    "seeds": 1,
    "seed": 0,
}
_OTHER_WORDS = {"learner": "agent", "learners": "agent", "algorithm": "agent", "env": "mdp", "like": "as"}
_OTHER_WORDS |= {"discount": "gamma", "lr": "alpha", "learning_rate": "alpha", "step_size": "alpha"}
_OTHER_WORDS |= {"lambda_": "lambda", "lam": "lambda", "n_steps": "n"}


def _text(name: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InputError(f"{name} must be text in quotes, not {value!r}")
    return value.strip()


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, without quotes, not {value!r}")
    return value


def _hinted(
    error: InputError, value: Any, least: float, most: float, kind: Callable[[Any], Any]
) -> InputError:
    with suppress(ValueError, TypeError, OverflowError):
        if not math.isnan(float(value)):
            return InputError(
                f"{error}; the nearest valid value is {kind(min(max(float(value), least), most))}"
            )
    return error


def _count(name: str, value: Any, least: int = 1, most: int = 10**15) -> int:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value  # TOML's 1e5 is a float
    try:
        return require_count(name, whole, least, most)
    except InputError as error:
        raise _hinted(error, value, least, most, round) from None


def _fraction(name: str, value: object) -> float:
    try:
        return require_fraction(name, value)
    except InputError as error:
        raise _hinted(error, value, 0, 1, float) from None


def _schedule(name: str, value: Any) -> object:
    try:
        as_schedule(value, name, zero=name == "epsilon")
    except InputError as error:
        numeric = isinstance(value, int | float) and (name == "epsilon" or value > 1)
        raise (_hinted(error, value, 0, 1, float) if numeric else error) from None
    return value


def _duration(name: str, value: object) -> object:
    if not isinstance(value, str):
        return _count(name, value, 0, MAX_TICKS)
    given: Settings = {DURATIONS[name]: value}
    return getattr(Timing(**given), DURATIONS[name])


def _agent(name: str, value: object) -> str:
    text = _text(name, value)
    if text.lower().endswith((".py", ".ipynb")):
        raise InputError(f"name the rule or agent in the file, as in {text}:NAME")
    return text if ":" in text else _rule(name, text)


def _rule(name: str, value: object) -> str:
    return look_up("learner", _text(name, value), RULES).name


def _parameter(name: str, value: object) -> object:
    return parameters()[name].checked(value)


def _order(name: str, value: object) -> str:
    as_order(text := _text(name, value), needs_next_action=False)
    return text


def _action(name: str, value: object) -> str:
    """A label, which may look like a number."""
    return str(value) if type(value) is int else _text(name, value)


def _engine(name: str, value: object) -> str:
    return look_up(name, _text(name, value), {engine: str(engine) for engine in get_args(Engine)})


KEYS: dict[str, Callable[[str, Any], object]] = {
    "label": _text,
    "mdp": lambda name, value: value if isinstance(value, MDP) else _text(name, value),
    "agent": _agent,
    "as": _rule,
    "gamma": _fraction,
    "alpha": _schedule,
    "epsilon": _schedule,
    "policy": _text,
    "behavior": _text,
    "init": require_number,
    "random_starts": _flag,
    **dict.fromkeys(parameters(), _parameter),
    "order": _order,
    "time_limit": _count,
    "cycle": partial(_count, most=MAX_TICKS),
    **dict.fromkeys(DURATIONS, _duration),
    "idle": _action,
    "blind": _flag,
    "queue": _count,
    "sync": _count,
    "engine": _engine,
    "steps": _count,
    "episodes": partial(_count, most=MAX_EPISODES),
    "block": _count,
    "first_action": _action,
    "seeds": partial(_count, most=MAX_SEEDS),
    "seed": partial(_count, least=0, most=2**64),
}


def key_named(typed: object) -> str:
    """In any letter case, with `-` or `_`."""
    key = str(typed).strip().lstrip("-").lower().replace("-", "_")
    if key in _OTHER_WORDS:
        raise InputError(f"unknown key {typed!r}; did you mean {_OTHER_WORDS[key]!r}?")
    if key not in KEYS:
        raise unknown("key", typed, (name.replace("_", "-") for name in KEYS))
    return key


def checked(key: str, value: object) -> object:
    """The value in its plain form. TOML has no null, so the word `default` stands for a key left out."""
    if value is None or (isinstance(value, str) and value.strip().lower() == "default"):
        return DEFAULTS.get(key)
    return KEYS[key](key, value.item() if isinstance(value, np.generic) else value)


def applicable(settings: Settings) -> Settings:
    """A cell's settings without the parameters of other learners, so that one grid can mix learners."""
    learner = settings["as"] or settings["agent"]
    return settings | {
        name: DEFAULTS.get(name) for name in parameters() if learner not in learners_with(name)
    }
