"""Making the settings of a comparison, naming them, and the command that repeats them."""

import math
import shlex
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from itertools import product
from typing import Any

from checks.labels import label_of
from checks.repeat import repeat_command, settings_of
from checks.timing.planning import PLANNING, room_for_planning
from harness.experiment import Experiment
from harness.rules import parameters
from harness.timing import DURATIONS, Timing, option_for
from mdps.errors import InputError, unknown, within

MAX_SETTINGS = 200  # More would not fit a table that anyone reads; a sweep takes them.
NEGLIGIBLE = 1e-6  # of a value
EPISODE_STEPS = 100, 1000  # the least and the most that a default time limit allows

_TIMING = [setting.name for setting in fields(Timing)]
_UNSET = {option_for(setting.name): setting.default for setting in fields(Timing)}


def _take_several() -> set[str]:
    """The options of `tdcheck timing` that do."""
    amounts = (name for name, parameter in parameters().items() if parameter.kind is not bool)
    return {"order", "cycle", "queue", "sync", *map(option_for, DURATIONS), *amounts}


def grid(experiment: Experiment, **values: Iterable[Any]) -> list[Experiment]:
    """The experiment with every combination of values. The first name varies fastest.

    The names are `order`, `alpha`, `epsilon`, the fields of `Timing` and the learner's own parameters. Of
    several values of `planning`, those that do not fit in the cycle are left out.
    """
    axes = {name.rstrip("_"): _as_list(given) for name, given in values.items()}
    known = ["order", "alpha", "epsilon", *_TIMING, *parameters()]
    for name in axes.keys() - known:
        raise unknown("setting", name, known)
    _require_few(math.prod(map(len, axes.values())))
    experiments = []
    for combination in product(*reversed(axes.values())):
        changes = dict(zip(axes, reversed(combination), strict=True))
        varied = {option_for(name): value for name, value in changes.items() if len(axes[name]) > 1}
        with within(label_of(varied)) if varied else nullcontext():
            if PLANNING in varied and _overfills_cycle(experiment, changes, axes[PLANNING]):
                continue
            experiments.append(_changed(experiment, changes))
    return experiments


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _changed(experiment: Experiment, changes: dict[str, Any]) -> Experiment:
    timing = replace(experiment.timing, **{name: changes[name] for name in _TIMING if name in changes})
    return experiment.changed(timing=timing, **{name: changes[name] for name in changes.keys() - _TIMING})


def _overfills_cycle(experiment: Experiment, changes: dict[str, Any], counts: list[Any]) -> bool:
    """If even the fewest planning updates do not fit, that is an error."""
    fewest = min(map(parameters()[PLANNING].checked, counts))
    room = room_for_planning(_changed(experiment, changes | {PLANNING: fewest}))
    return room is not None and changes[PLANNING] > room


def with_counterpart(experiments: Sequence[Experiment]) -> list[Experiment]:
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


def repeat(experiments: Sequence[Experiment], **options: object) -> str | None:
    """The command that repeats them; None unless they are a grid over options that take several values."""
    rows, first = axes_of(experiments), experiments[0]
    axes = {name: list(dict.fromkeys(row[name] for row in rows)) for name in rows[0]}
    if axes.keys() - _take_several() or any(None in values for values in axes.values()):
        return None
    if not _is_grid(experiments, rows, axes):
        return None
    # The convergence check chooses its own value for what was left open, so it must stay open.
    learner, left_out = first.learner, dict.fromkeys(split(experiments)[1][0])
    if learner.alpha is None:
        left_out["alpha"] = None
    if learner.behavior is None and learner.epsilon is None:
        left_out["behavior"] = None
    command = repeat_command("timing", first, **(left_out | options))
    several = (word for name, values in axes.items() for word in (f"--{name.replace('_', '-')}", *values))
    return command and f"{command} {shlex.join(map(str, several))}".rstrip()


def _is_grid(
    experiments: Sequence[Experiment], rows: list[dict[str, object]], axes: dict[str, list[Any]]
) -> bool:
    """Whether each combination is there once, but for planning that does not fit in its cycle."""
    expected: set[tuple[object, ...]] = set()
    others = set()
    for experiment, row in zip(experiments, rows, strict=True):
        others.add(tuple(value for name, value in row.items() if name != PLANNING))
        room = room_for_planning(experiment)
        fitting = [row | {PLANNING: n} for n in axes.get(PLANNING, ()) if room is None or n <= room]
        expected.update(tuple(each.values()) for each in fitting or [row])
    whole = len(others) == math.prod(len(values) for name, values in axes.items() if name != PLANNING)
    return whole and len({tuple(row.values()) for row in rows}) == len(rows) == len(expected)
