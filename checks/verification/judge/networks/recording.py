"""One training as it was recorded: its steps, the values of each head, and the targets of each loss."""

import base64
import bisect
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from checks.verification.results import Place

_TIME_BITS = 32


class Ending(Enum):
    TERMINATED = "terminated"
    TIME_LIMIT = "met a time limit"
    LEFT = "is the last before the code resets its world"


@dataclass(eq=False)
class Step:
    """Observations are numbered. `following` is the next step of the same world, in whichever episode."""

    number: int
    time: int
    observation: int
    action: tuple[float, ...] | None
    reward: float
    own_reward: float
    """What the program's variable for the reward held afterwards."""
    next_observation: int
    reset_to: int | None
    ending: Ending | None
    is_forced: bool
    is_long: bool
    age: int = 1
    previous: "Step | None" = field(default=None, repr=False)
    following: "Step | None" = field(default=None, repr=False)
    neighbour: "Step | None" = field(default=None, repr=False)
    """The next step of any world."""


@dataclass(frozen=True)
class World:
    name: str
    time_limit: int | None
    actions: int | None
    tells_time_limits: bool
    is_gyms: bool
    """Whether it is one of Gymnasium's own."""
    is_vector: bool
    may_terminate: bool
    may_truncate: bool


class Head:
    """One output of one module. `kind` is the module's class, or None for a value with another term added."""

    def __init__(self, recorded: Sequence[Mapping[str, Any]]) -> None:
        """Several recordings make one head where a program replaces its target network with fresh copies."""
        first = self.recorded = recorded[0]
        self.number, self.width, self.kind = first["number"], first["width"], first["kind"]
        self.has_actions, self.has_moved = first["has_actions"], first["has_moved"] or len(recorded) > 1

        def column(name: str, kind: str) -> NDArray[Any]:
            return np.concatenate([np.frombuffer(base64.b64decode(each[name]), kind) for each in recorded])

        times = column("times", "<i4")
        keys = (column("observations", "<i4").astype(np.int64) << _TIME_BITS) + times
        order = np.argsort(keys, kind="stable")
        self._keys: list[int] = keys[order].tolist()
        self._times, self._positions = times[order], column("positions", "<i4")[order]
        self._values = column("values", "<f4").reshape(-1, self.width)[order]

    def _latest(self, observation: int, before: int) -> range:
        """Where the latest evaluation of an observation is. A batch may hold it more than once."""
        end = bisect.bisect_left(self._keys, (observation << _TIME_BITS) + before)
        if end == 0 or self._keys[end - 1] >> _TIME_BITS != observation:
            return range(0)
        return range(bisect.bisect_left(self._keys, self._keys[end - 1]), end)

    def values(self, observation: int, before: int, position: int) -> list[float]:
        """The latest that the program computed, or NaNs."""
        places = self._latest(observation, before)
        if not places:
            return [math.nan] * self.width
        place = next((place for place in places if self._positions[place] == position), places[0])
        values: list[float] = self._values[place].tolist()
        return values

    def greatest_in_batch(self, observation: int, before: int) -> float:
        places = self._latest(observation, before)
        return float(self._values[self._times == self._times[places[0]]].max()) if places else math.nan


@dataclass(frozen=True, eq=False)
class Row:
    """The first target that one observation got. `step` left from that observation, if any did."""

    time: int
    position: int
    observation: int
    column: int
    prediction: float
    target: float
    has_weight: bool
    step: Step
    rollout_time: int
    """That of the first update after the step, when an on-policy learner works out its targets."""


@dataclass
class Loss:
    place: Place
    head: Head
    rows: list[Row]
    false_steps: list[Row]
    """Rows for final observations. Their `step` is the one that ended there."""
    updates: int
    broadcast: list[list[int]] | None
    moves_its_target: bool
    has_moved: bool
    acted_on: Mapping[str, int] = field(default_factory=dict)
    """For how many rows an actor had been given the "next" state, or else the "current" one, or "neither"."""
    precision: float = 1e-5
    """Of a target, relative to its terms: about a hundred roundings in float32."""


class Training:
    def __init__(self, recorded: Mapping[str, Any]) -> None:
        self.world = World(**recorded["world"])
        self.settings: dict[str, float] = recorded["settings"]
        self.numbers: set[float] = {*self.settings.values(), *recorded["constants"]}
        self.may_copy_weights: bool = recorded["may_copy_weights"]
        self.steps = _linked(recorded["steps"])
        self.ignores_time_limits = any(
            step.ending is None and raw["truncated"]
            for step, raw in zip(self.steps, recorded["steps"], strict=True)
        )
        self.heads = {head["number"]: Head([head]) for head in recorded["heads"]}
        self._update_times: list[int] = recorded["update_times"]
        self.losses = [self._loss(parts) for parts in _merged(recorded["losses"])]

    def _loss(self, parts: Sequence[Mapping[str, Any]]) -> Loss:
        leaving = {step.observation: step for step in self.steps}
        arriving = {step.next_observation: step for step in self.steps if step.ending}
        first: dict[tuple[int, int], Sequence[Any]] = {}
        for row in sorted(row for part in parts for row in part["rows"]):
            first.setdefault((row[2], row[3]), row)

        def rows(steps: Mapping[int, Step]) -> Iterator[Row]:
            for time, position, observation, column, prediction, target, has_weight in first.values():
                step = steps.get(observation)
                if step and step.time < time:
                    update = self._update_times[bisect.bisect(self._update_times, step.time)]
                    yield Row(
                        time, position, observation, column, prediction, target, has_weight, step, update
                    )

        return Loss(
            Place.recorded(parts[0]["place"]),
            self.heads[parts[0]["head"]],
            list(rows(leaving)),
            [row for row in rows(arriving) if row.observation not in leaving],
            sum(len(part["updates"]) for part in parts),
            next((part["broadcast"] for part in parts if part["broadcast"]), None),
            any(part["moves_its_target"] for part in parts),
            any(part["has_moved"] for part in parts),
            parts[0]["acted_on"],
        )


def _merged(losses: Sequence[Mapping[str, Any]]) -> list[list[Mapping[str, Any]]]:
    """One expression is one loss, unless an update calls it twice, as for one step and for n steps."""
    groups: list[list[Mapping[str, Any]]] = []
    for loss in losses:
        for group in groups:
            is_same = (group[0]["site"], group[0]["head"]) == (loss["site"], loss["head"])
            if is_same and not any(set(loss["updates"]) & set(other["updates"]) for other in group):
                group.append(loss)
                break
        else:
            groups.append([loss])
    return groups


def _linked(recorded: Sequence[Mapping[str, Any]]) -> list[Step]:
    steps = [_step(number, raw) for number, raw in enumerate(recorded, 1)]
    latest: dict[int, Step] = {}
    for step, raw in zip(steps, recorded, strict=True):
        previous = step.previous = latest.get(raw["lane"])
        latest[raw["lane"]] = step
        if previous:
            previous.following = step
            if previous.ending is Ending.TIME_LIMIT and previous.reset_to is None:
                previous.ending = None  # The code has stepped on.
            step.age = 1 if previous.ending else previous.age + 1
    for step, neighbour in pairwise(steps):
        step.neighbour = neighbour
    return steps


def _step(number: int, raw: Mapping[str, Any]) -> Step:
    ending = None
    if raw["terminated"]:
        ending = Ending.TERMINATED
    elif raw["truncated"]:
        ending = Ending.TIME_LIMIT
    elif "reset_to" in raw:
        ending = Ending.LEFT
    return Step(
        number,
        raw["time"],
        raw["observation"],
        raw["action"] and tuple(raw["action"]),
        raw["reward"],
        raw["reward"] if raw.get("own_reward") is None else raw["own_reward"],
        raw["next_observation"],
        raw.get("reset_to"),
        ending,
        raw["is_forced"],
        raw["is_long"],
    )
