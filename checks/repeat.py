"""An experiment's settings in words, and the command that repeats it."""

import inspect
import os
import re
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

import mdps
from harness.custom import UserRule
from harness.experiment import Experiment
from harness.rules import RULES
from harness.schedules import Schedule
from harness.timing import Timing, option_for
from tdcheck_host import inside


class Described(str):
    """Words for something that was made in Python, and that no command line can give."""


def relative(reference: str) -> str:
    """A path, or FILE:NAME, as seen from the working folder, and not from a host's copy of it."""
    if not Path(reference).is_absolute():
        return reference
    try:
        return os.path.relpath(inside.original_of(reference), inside.original_of(Path.cwd()))
    except ValueError:  # it is on another drive
        return Path(reference).name


def _word(value: Any) -> object:
    """A setting as the command line would take it."""
    if isinstance(value, Described | bool | int | float):
        return value
    if isinstance(value, str | os.PathLike | Schedule):
        return relative(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "dist"):  # a frozen SciPy distribution
        arguments = [*map(str, value.args), *(f"{key}={item}" for key, item in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    if isinstance(value, np.ndarray | list | tuple):
        return Described(f"a table of {' × '.join(map(str, np.shape(value)))}")
    if callable(value):
        return _reference(value)
    return Described(type(value).__name__)


def _reference(code: Any) -> str:
    """FILE:NAME, for a function or class at the top level of a file."""
    name = getattr(code, "__qualname__", type(code).__name__)
    # A class does not know its file if that was never imported, but its own methods do.
    functions = filter(inspect.isfunction, vars(code).values() if inspect.isclass(code) else [code])
    files = [function.__code__.co_filename for function in functions]
    if name.isidentifier() and files and Path(files[0]).is_file():
        return f"{relative(files[0])}:{name}"
    return Described(name.rpartition("<locals>.")[2].strip("<>"))


def _source(name: str) -> str:
    """An MDP's name is the text that loaded it, unless it was built in Python."""
    kind, file = name.partition(":")[0].lower().replace("_", "-"), Path(re.sub(r":[\w.]+$", "", name))
    loads = kind == "gym" or kind in mdps.PROBLEMS or (file.suffix and os.path.isfile(file))  # noqa: PTH113
    return relative(name) if loads else Described(relative(name))


def _agent(experiment: Experiment) -> dict[str, object]:
    rule, given = experiment.rule, experiment.learner.rule
    own = rule.target.function if isinstance(rule.target, UserRule) else experiment.learner.agent
    if own:
        return {"agent": own, "as": rule.name}
    built_in = isinstance(given, str) or given == RULES.get(rule.name)
    return {"agent": rule.name if built_in else Described(rule.name)}


def settings_of(experiment: Experiment) -> dict[str, object]:
    """The settings in force, under their command-line names, without defaults that add nothing."""
    learner, (behavior, policy) = experiment.learner, experiment.policy_words
    settings = {
        "mdp": _source(experiment.mdp.name),
        **_agent(experiment),
        "gamma": experiment.gamma,
        "alpha": experiment.alpha,
        "policy": policy,
        "behavior": behavior,
        "init": learner.init if experiment.init.any() else None,
        **{name: value for name, value in experiment.parameters.items() if value is not False},
        "random_starts": learner.random_starts,
        "order": str(experiment.order),
        "time_limit": experiment.time_limit,
    }
    for setting in fields(Timing):
        if (value := getattr(experiment.timing, setting.name)) != setting.default:
            settings[option_for(setting.name)] = value
    return {name: _word(value) for name, value in settings.items() if value is not None}


def repeat_command(command: str, experiment: Experiment, **options: object) -> str | None:
    """None if a setting was made in Python. An option of None leaves that setting out."""
    settings = settings_of(experiment) | options
    if any(isinstance(value, Described) for value in settings.values()):
        return None
    words = ["tdcheck", command, str(settings.pop("mdp"))]
    for name, value in settings.items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif value is not None:
            words += [f"--{option}", str(value)]
    return shlex.join(words)
