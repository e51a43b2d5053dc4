"""Making the settings of a comparison, naming them, and the command that repeats them."""

import math
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from itertools import product
from typing import Any

from checks.labels import label_of
from checks.replay import replay_command, settings_of
from harness.experiment import Experiment
from harness.orders import Phase
from harness.timing import DURATIONS, Timing
from mdps.errors import InputError, unknown, within

MAX_SETTINGS = 200
NEGLIGIBLE = 1e-6  # of a value
EPISODE_STEPS = 100, 1000  # the least and the most that a default time limit allows


def _option(name: str) -> str:
    return f"{name}_cost" if name in tuple(Phase) else name


_UNSET = {_option(setting.name): setting.default for setting in fields(Timing)}
_TAKE_SEVERAL = {"order", "cycle", "queue", "sync", *map(_option, DURATIONS)}


def grid(experiment: Experiment, **values: Iterable[Any]) -> list[Experiment]:
    """The experiment with every combination of values, for `order` and for the fields of `Timing`.

    The first name varies fastest. Where the values vary nothing, there is one experiment.
    """
    known = ["order", *(setting.name for setting in fields(Timing))]
    for name in values.keys() - known:
        raise unknown("setting", name, known)
    axes: dict[str, list[Any]] = {
        name: list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        for name, given in reversed(values.items())
    }
    _require_few(math.prod(map(len, axes.values())))
    experiments = []
    for combination in product(*axes.values()):
        changes = dict(zip(axes, combination, strict=True))
        with within(
            label_of({_option(name): changes[name] for name in values if len(axes[name]) > 1}) or "timing"
        ):
            order = {"order": changes.pop("order")} if "order" in changes else {}
            experiments.append(experiment.changed(timing=replace(experiment.timing, **changes), **order))
    return experiments


def with_rival(experiments: Sequence[Experiment]) -> list[Experiment]:
    """A lone setting is compared with the textbook order; the textbook order itself, with acting first."""
    if len(experiments) != 1:
        return list(experiments)
    given, textbook = experiments[0], experiments[0].changed(order="textbook")
    return [textbook, given.changed(order="act-first") if given.order == textbook.order else given]


def _require_few(count: int) -> None:
    if count > MAX_SETTINGS:
        raise InputError(f"{count:,} settings are over the limit of {MAX_SETTINGS}; use `tdcheck sweep`")


def horizon(experiment: Experiment) -> float:
    """The steps after which the rest of a return is negligible."""
    discount = max(experiment.discount, NEGLIGIBLE)
    return math.inf if discount == 1 else math.ceil(math.log(NEGLIGIBLE) / math.log(discount))


def with_episodes(experiments: Sequence[Experiment]) -> list[Experiment]:
    """A return needs an episode to end, and like must be compared with like, so none goes without a limit."""
    if len(experiments) < 2:
        raise InputError(f"a comparison needs two or more settings, not {len(experiments)}")
    _require_few(len(experiments))
    least, most = EPISODE_STEPS
    default = int(min(max(least, *map(horizon, experiments)), most))
    limit = next((experiment.time_limit for experiment in experiments if experiment.time_limit), default)
    return [each if each.time_limit else each.changed(time_limit=limit) for each in experiments]


def split(experiments: Sequence[Experiment]) -> tuple[dict[str, object], list[dict[str, object]]]:
    """The settings that all share, and each one's value of the rest."""
    settings = [settings_of(experiment) for experiment in experiments]
    names = dict.fromkeys(name for each in settings for name in each)
    rows = [{name: each.get(name, _UNSET.get(name)) for name in names} for each in settings]
    shared = {name: value for name, value in rows[0].items() if all(row[name] == value for row in rows)}
    return shared, [{name: value for name, value in row.items() if name not in shared} for row in rows]


def labels(experiments: Sequence[Experiment]) -> list[str]:
    """A distinct name for each, from what sets it apart."""
    names = [
        label_of(varied) or str(each.order)
        for each, varied in zip(experiments, axes_of(experiments), strict=True)
    ]
    return [f"{name} #{place + 1}" if names.count(name) > 1 else name for place, name in enumerate(names)]


def axes_of(experiments: Sequence[Experiment]) -> list[dict[str, object]]:
    """Each one's value of what differs, without a time limit that follows from the order or the cycle."""
    rows = split(experiments)[1]
    follows = {"time_limit"} if rows[0].keys() & {"order", "cycle"} else set()
    return [{name: value for name, value in row.items() if name not in follows} for row in rows]


def replay(experiments: Sequence[Experiment], **options: object) -> str | None:
    """None unless the settings are a whole grid over options that take several values."""
    rows, first = axes_of(experiments), experiments[0]
    axes = {name: list(dict.fromkeys(row[name] for row in rows)) for name in rows[0]}
    whole = len({tuple(row.values()) for row in rows}) == len(rows) == math.prod(map(len, axes.values()))
    if not whole or axes.keys() - _TAKE_SEVERAL or any(None in values for values in axes.values()):
        return None
    # The convergence check chooses its own value for what was left open, so it must stay open.
    learner, left_out = first.learner, dict.fromkeys(split(experiments)[1][0])
    if learner.alpha is None:
        left_out["alpha"] = None
    if learner.behavior is None and learner.epsilon is None:
        left_out["behavior"] = None
    several = (word for name, values in axes.items() for word in (f"--{name.replace('_', '-')}", *values))
    return f"{replay_command('timing', first, **(left_out | options))} {shlex.join(map(str, several))}"
