"""An MDP as a NumPy `.npz` archive: the columns of its table, its labels and a format version."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from mdps.errors import InputError
from mdps.model import MDP, Grid

VERSION = 1
COLUMNS = "state", "action", "next_state", "probability", "reward"
REQUIRED = "version", "states", "actions", *COLUMNS
OPTIONAL = "terminated", "start", "time_limit", "grid_cells", "grid_moves"
MAX_EXPANSION, ALWAYS_ALLOWED = 100, 10**8  # A ratio and bytes; a real archive stays far below either.


def write_archive(mdp: MDP, path: Path) -> None:
    state, action = np.divmod(mdp.pair.astype(np.int32), mdp.n_actions)
    arrays: dict[str, Any] = {"version": VERSION, "state": state, "action": action}
    for name in (
        "states",
        "actions",
        "next_state",
        "probability",
        "reward",
        "terminated",
        "start",
        "time_limit",
    ):
        if getattr(mdp, name) is not None:
            arrays[name] = getattr(mdp, name)
    if mdp.grid:
        arrays |= {"grid_cells": mdp.grid.cells, "grid_moves": mdp.grid.moves}
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_archive(path: Path) -> MDP:
    arrays = _arrays(path)
    version = arrays.get("version", np.array(VERSION))
    if version.shape or version.item() != VERSION:
        raise InputError(f"the format's version is {version}, and this tdcheck reads version {VERSION}")
    if missing := [name for name in REQUIRED if name not in arrays]:
        raise InputError(
            f"the archive lacks {', '.join(missing)}; "
            "for another library's arrays, call mdps.from_mdptoolbox or mdps.from_quantecon"
        )
    if extra := sorted(set(arrays) - {*REQUIRED, *OPTIONAL}):
        raise InputError(f"unknown array {extra[0]!r}; the optional ones are {', '.join(OPTIONAL)}")
    for name in ("states", "actions", "time_limit"):
        if name in arrays and (arrays[name].ndim > 1 or arrays[name].dtype.kind not in "iuU"):
            wanted = "a whole number" if name == "time_limit" else "a whole number or a list of labels"
            raise InputError(f"{name} must be {wanted}")
    states, actions = arrays["states"].tolist(), arrays["actions"].tolist()
    return MDP.from_outcomes(
        *(arrays.get(name, False) for name in (*COLUMNS, "terminated")),
        states=states,
        actions=actions,
        start=arrays.get("start", 0),
        grid=Grid(arrays["grid_cells"], arrays.get("grid_moves", ())) if "grid_cells" in arrays else None,
        time_limit=arrays["time_limit"].tolist() if "time_limit" in arrays else None,
    )


def _arrays(path: Path) -> dict[str, Any]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > max(ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size):
                raise ValueError(f"it would expand to {size:,} bytes; save it without compression")
            for member in members:
                # Only these two methods expand a piece at a time, and stop at the declared size.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("it is compressed in a way that NumPy does not use")
                with archive.open(member) as file:
                    array = np.lib.format.read_array(file, allow_pickle=False)
                if not array.itemsize:
                    raise ValueError(f"the items of {member.filename} have no size")
                arrays[member.filename.removesuffix(".npy")] = array
    except Exception as error:  # Damage shows as a dozen kinds of error from zipfile, zlib and NumPy.
        raise InputError(f"not a readable .npz archive: {error}") from None
    return arrays
