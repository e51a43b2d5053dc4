"""A grid world drawn in text, with optional settings such as `slip = 0.2` on lines of their own."""

import re
from pathlib import Path

import numpy as np

from mdps.errors import InputError, look_up, within
from mdps.formats.cells import Numbers
from mdps.formats.columns import Column
from mdps.formats.sheets import opened
from mdps.grids import grid_mdp
from mdps.model import MDP
from mdps.validation import require_size

LEGEND = "S start, . or F floor, # wall, G goal, H hole, C cliff"
DEFAULTS = {"slip": 0.0, "step": 0.0, "goal": 1.0, "hole": 0.0, "cliff": -100.0}


def read_map(path: Path) -> MDP:
    given: dict[str, float] = {}
    rows: dict[int, str] = {}
    numbers, area = Numbers(), 0
    with opened(path) as file:
        for line, text in enumerate(map(str.strip, file), start=1):
            key, equals, value = (part.strip() for part in text.replace(":", "=").partition("="))
            if equals:
                with within(f"line {line}"):
                    look_up("setting", key, DEFAULTS)
                if key.lower() in given:
                    raise InputError(f"line {line}: {key} is set twice")
                given[key.lower()] = numbers(Column(key, [value], np.array([0]), np.array([line])))[0]
            elif text:
                rows[line] = text
                area += len(text)
                require_size(states=area)
    numbers.settle(",")
    cells, settings = _cells(rows), DEFAULTS | given
    start, goal, hole, cliff, wall = (cells == letter for letter in "SGHC#")
    if not start.any():
        raise InputError("the map has no start; mark one cell or more with S")
    reward = np.select(
        [goal, hole, cliff], [settings[key] for key in ("goal", "hole", "cliff")], settings["step"]
    )
    return grid_mdp(start, goal | hole, reward, walls=wall, cliffs=cliff, slip=float(settings["slip"]))


def _cells(rows: dict[int, str]) -> np.ndarray:
    if not rows:
        raise InputError("the file holds no map")
    # Spaces may part all of the cells or none, since a lone one could be meant as floor.
    spaced = all(len(word) == 1 for text in rows.values() for word in text.split())
    letters = {line: "".join(text.split()) if spaced else text for line, text in rows.items()}
    first, width = next((line, len(text)) for line, text in letters.items())
    for line, text in letters.items():
        if odd := re.search(r"[^SFGHCsfghc.#]", text):
            raise InputError(f"line {line}: {odd[0]!r} is not a cell of a map ({LEGEND})")
        if len(text) != width:
            raise InputError(f"line {line} has {len(text)} cells, but line {first} has {width}")
    return np.array([list(text.upper()) for text in letters.values()])
