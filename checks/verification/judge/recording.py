"""One stretch of a recording as typed records: its episodes, its writes and its tables."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from checks.verification.results import Place

Label: TypeAlias = tuple[Any, ...]
"""An observation, an action or a key, as a flat tuple."""
Scope: TypeAlias = Mapping[str, float]
"""The numbers in scope, named `function:variable.field`.

`function():` has returned; `:` alone is a global.
"""


class Ending(Enum):
    TERMINATED = auto()
    TRUNCATED = auto()
    OWN_CAP = auto()
    """The code stopped the episode at a step cap of its own."""
    LEFT = auto()
    """The code left the episode, for a reason that no flag shows."""


@dataclass(frozen=True)
class Line:
    place: Place
    function: str
    names: frozenset[str]
    constants: tuple[float, ...]
    compares: bool
    computes: bool
    is_in_training: bool


@dataclass(frozen=True)
class World:
    name: str = "the program's own loop"
    is_probe: bool = False
    is_gym: bool = False
    time_limit: int | None = None
    actions: int | None = None
    has_flags: bool = False
    tells_time_limits: bool = False
    mask_was_read: bool = False
    moves_by_chance: bool | None = None
    starts_by_chance: bool | None = None


class Change(NamedTuple):
    key: Label
    old: float | None
    """None if the entry did not exist."""
    new: float


@dataclass(frozen=True)
class Write:
    """One run of a statement.

    With no table, it is a statement that usually writes, and this time changed nothing.
    """

    time: int
    table: int | None
    changes: list[Change]
    line: Line | None
    scope: Scope
    loop: int = 0
    labels: Mapping[str, Label] = field(default_factory=dict)
    is_continued: bool = False
    """The same line was writing this table in an earlier stretch."""


@dataclass
class Step:
    time: int
    state: Label | None
    action: Label
    reward: float | None
    next_state: Label | None
    line: Line | None
    scope: Scope
    terminated: bool = False
    truncated: bool = False
    has_real_reward: bool = True
    own_reward: float | None = None
    """What the code went on to assign to the variable that received the reward."""
    is_forced: bool = False
    """Whether its ending is one that we made up."""
    is_borrowed: bool = False
    """Whether we brought one of the world's real endings forward."""
    mask: Label | None = None
    next_mask: Label | None = None
    ending: Ending | None = None
    outer_loop: int = 0
    """The run of the loop over episodes that it is in, where that is known."""
    restart: Label | None = None
    """The observation of the first reset after it."""
    writes: list[Write] = field(default_factory=list)
    """Those made before the next step."""


@dataclass
class Episode:
    world: World
    seed: float | None = None
    line: Line | None = None
    """Of its reset."""
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    number: int
    name: str
    start: dict[Label, float]
    number_type: str
    is_array: bool
    is_whole: bool

    @property
    def holds_integers(self) -> bool:
        return self.is_array and "int" in self.number_type

    @property
    def short_name(self) -> str:
        return self.name.partition(":")[2] or self.name


def leaf(name: str) -> str:
    """The last part of a name in scope: `gamma` of `train:self.config.gamma`."""
    return re.split(r"[:.]", name)[-1]


class Stretch:
    def __init__(self, recorded: Mapping[str, Any]) -> None:
        self.lines = [_line(line) for line in recorded["lines"]]
        self.tables = {
            int(number): _table(int(number), table) for number, table in recorded["tables"].items()
        }
        self.writes: dict[int | None, list[Write]] = defaultdict(list)
        self.episodes: list[Episode] = []
        self.given: dict[str, Any] = {}
        """The settings and policies that we passed to the code."""
        self.returned: list[dict[str, Any]] = []
        self.resets = self.seeded_resets = 0
        self._worlds = {int(number): _world(world) for number, world in recorded["worlds"].items()}
        self._read(recorded["events"])
        self._name_endings()

    @cached_property
    def constants(self) -> frozenset[float]:
        return frozenset(constant for line in self.lines for constant in line.constants)

    def lines_reading(self, name: str) -> Iterator[Line]:
        return (line for line in self.lines if line.is_in_training and leaf(name) in line.names)

    def _read(self, events: list[dict[str, Any]]) -> None:
        scopes: dict[int, dict[str, float]] = defaultdict(dict)
        open_episodes: dict[int, _Open] = {}
        latest: Step | None = None
        peeking = _peeking_lines(events)
        for time, event in enumerate(events):
            line = None if event["line"] is None else self.lines[event["line"]]
            scope: Scope = {}
            if "scope" in event:
                group, changed = event["scope"]
                scope = scopes[group] = {**scopes[group], **changed}
            kind = event["kind"]
            if kind == "reset":
                episode = Episode(self._worlds[event["world"]], event["seed"], line)
                if latest and latest.restart is None:
                    latest.restart = _label(event["state"])
                self.resets += 1
                self.seeded_resets += event["seed"] is not None
                open_episodes[event["world"]] = _Open(episode, _label(event["state"]), _label(event["mask"]))
            elif kind == "step" and event["line"] not in peeking:
                latest = self._add_step(_step(time, event, line, scope), event, open_episodes)
            elif kind in ("write", "unchanged"):
                write = _write(time, event, line, scope)
                self.writes[write.table].append(write)
                if latest:
                    latest.writes.append(write)
            elif kind == "given":
                self.given = event
            elif kind == "returned":
                self.returned = event["tables"]

    def _add_step(self, step: Step, event: Mapping[str, Any], open_episodes: dict[int, "_Open"]) -> Step:
        world, current = self._worlds[event["world"]], open_episodes.get(event["world"])
        if current is None or current.is_over(step, event["loop"]):
            current = open_episodes[event["world"]] = _Open(Episode(world), None, None)
        if not current.episode.steps:
            self.episodes.append(current.episode)
        step.state, step.mask = step.state or current.state, current.mask
        current.episode.steps.append(step)
        current.state, current.mask, current.loop = step.next_state, step.next_mask, event["loop"]
        return step

    def _name_endings(self) -> None:
        longest = max((len(episode.steps) for episode in self.episodes), default=0)
        unflagged = [
            len(e.steps) for e in self.episodes if not (e.steps[-1].terminated or e.steps[-1].truncated)
        ]
        for episode in self.episodes:
            last = episode.steps[-1]
            near_length = {longest - 1, longest, longest + 1}
            is_named = bool(near_length & {*self.constants, *(n for _, n in _caps(last.scope))})
            if last.terminated:
                last.ending = Ending.TERMINATED
            elif last.truncated:
                last.ending = Ending.TRUNCATED
            elif len(episode.steps) == longest > 2 and (is_named or unflagged.count(longest) > 3):
                last.ending = Ending.OWN_CAP
            elif episode is not self.episodes[-1]:
                last.ending = Ending.LEFT


def _peeking_lines(events: list[dict[str, Any]]) -> set[int]:
    """The lines whose step(state, action) is always repeated at once by another line."""
    is_repeated: dict[int, bool] = {}
    for event, following in pairwise(events):
        if event["kind"] == "step" and event["state"] is not None:
            is_same = all(event[part] == following.get(part) for part in ("kind", "state", "action"))
            is_repeated[event["line"]] = (
                is_repeated.get(event["line"], True) and is_same and following["line"] != event["line"]
            )
    return {line for line, always in is_repeated.items() if always}


def _caps(scope: Scope) -> Iterator[tuple[str, float]]:
    pattern = (
        r"(?i).*(max.*(step|len|t$|iter|move)|(step|time).*(max|limit|per|cap)|horizon|^n(um)?_steps$).*"
    )
    return ((name, number) for name, number in scope.items() if re.fullmatch(pattern, leaf(name)))


def own_cap(scope: Scope) -> float | None:
    """A step cap that the code has a name for."""
    return min((number for _, number in _caps(scope) if number > 2), default=None)


@dataclass
class _Open:
    episode: Episode
    state: Label | None
    mask: Label | None
    loop: int = 0

    def is_over(self, step: Step, loop: int) -> bool:
        """A world with no reset shows a new episode by its flag, by a jump, or by a new run of the loop."""
        if not self.episode.steps or self.episode.world.is_gym:
            return False
        last = self.episode.steps[-1]
        has_jumped = step.state is not None and step.state != last.next_state
        return (
            has_jumped or (last.terminated and not (last.is_forced or last.is_borrowed)) or loop != self.loop
        )


def _label(parts: list[Any] | None) -> Label | None:
    return None if parts is None else tuple(parts)


def _line(line: Mapping[str, Any]) -> Line:
    facts = line["compares"], line["computes"], line["is_in_training"]
    return Line(
        Place.recorded(line), line["function"], frozenset(line["names"]), tuple(line["constants"]), *facts
    )


def _world(world: Mapping[str, Any]) -> World:
    return World(**{name: fact for name, fact in world.items() if name != "number"})


def _table(number: int, table: Mapping[str, Any]) -> Table:
    start = {tuple(key): float(value) for key, value in table["start"]}
    return Table(number, table["name"], start, table["number_type"], table["is_array"], table["is_whole"])


def _step(time: int, event: Mapping[str, Any], line: Line | None, scope: Scope) -> Step:
    return Step(
        time,
        _label(event["state"]),
        tuple(event["action"]),
        event["reward"],
        tuple(event["next_state"]),
        line,
        scope,
        terminated=bool(event["terminated"]),
        truncated=bool(event["truncated"]),
        has_real_reward="reward" not in event["tampered"],
        is_forced=event["tampered"].get("ending") == "forced",
        is_borrowed=event["tampered"].get("ending") == "borrowed",
        own_reward=event.get("own_reward"),
        outer_loop=event["outer_loop"],
        next_mask=_label(event["mask"]),
    )


def _write(time: int, event: Mapping[str, Any], line: Line | None, scope: Scope) -> Write:
    changes = [
        Change(tuple(key), None if old is None else float(old), float(new))
        for key, old, new in event.get("changes", ())
    ]
    labels = {name: tuple(value) for name, value in event.get("labels", {}).items()}
    loop = next(iter(event.get("loop", ())), 0)
    return Write(time, event.get("table"), changes, line, scope, loop, labels, event.get("continued", False))
