"""An experiment file, read into the combinations of settings that it stands for."""

import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from checks.sweeps.keys import DEFAULTS, KEYS, REQUIRED, Settings, applicable, checked, key_named
from checks.sweeps.measures import block_size
from checks.sweeps.plot_request import PlotRequest, plot_request
from harness.rules import learners_with, parameters
from mdps.errors import InputError, listing, within
from mdps.formats.sheets import opened

FORMAT = 1
# Limits far above real use, so that a mistyped range is refused before it fills the memory.
MAX_CHARACTERS = 2_000_000
MAX_CELLS = 100_000
MAX_ROWS = 1_000_000
MAX_EPISODE_ROWS = 10_000_000  # half a gigabyte of curves

Description: TypeAlias = str | os.PathLike[str] | Mapping[str, object]


@dataclass(frozen=True)
class SettingsGrid:
    """Each cell takes one choice from every axis, on top of the common settings."""

    common: Settings
    axes: dict[str, list[Settings]]
    plot: PlotRequest | None = None

    def cells(self) -> Iterator[tuple[tuple[int, ...], Settings]]:
        """Which choice it takes on each axis, and its settings."""
        for places in product(*(range(len(choices)) for choices in self.axes.values())):
            settings = dict(self.common)
            for place, choices in zip(places, self.axes.values(), strict=True):
                settings |= choices[place]
            # So that one `as` can serve a list that mixes built-in learners and the user's own.
            if ":" not in settings["agent"]:
                settings["as"] = None
            yield places, applicable(settings)

    def values(self, key: str) -> list[Any]:
        """Every value that some cell has for the key."""
        for choices in self.axes.values():
            if any(key in choice for choice in choices):
                return list(dict.fromkeys(choice.get(key, self.common[key]) for choice in choices))
        return [self.common[key]]

    @property
    def varied(self) -> tuple[str, ...]:
        return tuple(key for key in KEYS if len(self.values(key)) > 1)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))


def read_toml(path: Path) -> dict[str, Any]:
    with opened(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the file is over the limit of {MAX_CHARACTERS:,} characters")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        hint = '; text needs quotes, as in agent = "sarsa"' if "Invalid value" in str(error) else ""
        raise InputError(f"not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise InputError("its lists are nested too deeply") from None


def grid_of(document: Mapping[str, Any]) -> SettingsGrid:
    given = dict(document)
    if (version := given.pop("version", FORMAT)) != FORMAT:
        raise InputError(f"this tdcheck reads experiments of version {FORMAT}, not {version!r}")
    plots = [given.pop(key) for key in list(given) if str(key).strip().lower() == "plot"]
    lists = {key: value for key, value in given.items() if _is_list(value)}
    if (size := math.prod(map(len, lists.values()))) > MAX_CELLS:
        shape = " × ".join(f"{len(values):,} {key}" for key, values in lists.items())
        raise InputError(f"the grid has {size:,} cells ({shape}), over the limit of {MAX_CELLS:,}")

    faults: list[str] = []
    common, axes = dict.fromkeys(KEYS) | DEFAULTS, {}
    for key, value in _by_key(given, faults).items():
        if key == "seeds" and _is_list(value):
            faults.append("seeds is how many to run; to list particular seeds, write seed = [...]")
        elif _is_list(value) or isinstance(value, Mapping):
            axes[key] = _choices(key, value if _is_list(value) else [value], faults)
        else:
            common |= _checked({key: value}, faults)
    grid = SettingsGrid(common, axes)
    if faults := list(dict.fromkeys(faults or _faults_between_keys(grid))):
        raise listing(faults, len(faults))
    if (rows := size * max(grid.values("seeds"))) > MAX_ROWS:
        raise InputError(f"cells × seeds is {rows:,} rows, over the limit of {MAX_ROWS:,}")
    in_episodes = any(grid.values("episodes"))
    if in_episodes and (rows := sum(_episode_rows(cell) for _, cell in grid.cells())) > MAX_EPISODE_ROWS:
        raise InputError(
            f"cells × seeds × episodes is {rows:,} rows, over the limit of {MAX_EPISODE_ROWS:,}; "
            "set block to average several episodes in each row"
        )
    with within("plot"):
        return replace(grid, plot=plot_request(plots[0], grid.varied, in_episodes)) if plots else grid


def counts_episodes(path: Path) -> bool:
    """Whether an experiment file will give rows by episode."""
    with within(path):
        return any(grid_of(read_toml(path)).values("episodes"))


def _episode_rows(cell: Settings) -> int:
    episodes = cell["episodes"]
    return int(cell["seeds"] * math.ceil(episodes / block_size(episodes, cell["block"]))) if episodes else 0


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _by_key(table: Mapping[str, Any], faults: list[str]) -> Settings:
    found = {}
    for typed, value in table.items():
        try:
            if (key := key_named(typed)) in found:
                raise InputError(f"{key} is given twice")
            found[key] = value
        except InputError as error:
            if isinstance(value, Mapping):
                faults.append(f"[{typed}] is not a section: keys go at the top level; {error}")
            else:
                faults.append(str(error))
    return found


def _checked(settings: Settings, faults: list[str]) -> Settings:
    found = {}
    for key, value in settings.items():
        try:
            if _is_list(value):
                raise InputError("a list cannot be inside another list or a table")
            found[key] = checked(key, value)
        except InputError as error:
            faults.append(str(error) if str(error).startswith(key) else f"{key}: {error}")
    return found


def _choices(key: str, values: Any, faults: list[str]) -> list[Settings]:
    """A table in the list sets several keys together."""
    if not len(values):
        faults.append(f"{key} is an empty list, so the grid has no cells")
    tables = (_by_key(value, faults) if isinstance(value, Mapping) else {key: value} for value in values)
    return [_checked(table, faults) for table in tables]


def _faults_between_keys(grid: SettingsGrid) -> Iterator[str]:
    keys = {axis: {key for choice in choices for key in choice} for axis, choices in grid.axes.items()}
    for a, b in combinations(keys, 2):
        for key in sorted(keys[a] & keys[b]):
            yield f"{key} is set by both the list {a} and the list {b}; keep it in one of them"
    for key in REQUIRED:
        if None in grid.values(key):
            yield f"{key} is missing; every cell needs {', '.join(REQUIRED)}, and steps or episodes"
    learners = {*grid.values("agent"), *grid.values("as")}
    for key in parameters():
        if grid.values(key) != [DEFAULTS.get(key)] and learners.isdisjoint(takers := learners_with(key)):
            yield f"{key} applies to none of these learners; it is for {', '.join(takers)}"
    for _, cell in grid.cells():
        if cell["steps"] is None and cell["episodes"] is None:
            yield "steps is missing; every cell needs steps or episodes, to say how long a run is"
        elif cell["steps"] and cell["episodes"]:
            yield "steps and episodes both say how long a run is; give each cell one of them"
    for key in "block", "first_action":
        if any(grid.values(key)) and not any(grid.values("episodes")):
            yield f"{key.replace('_', '-')} applies to a run that is counted in episodes, not in steps"
    if any(grid.values("as")) and not any(":" in agent for agent in grid.values("agent")):
        yield "as says what your own FILE:NAME is meant to be, but no agent is one"
