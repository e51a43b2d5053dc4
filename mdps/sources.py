"""`load`, from whatever names or holds an MDP to the MDP, and `save`, back to a file."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from mdps.errors import InputError, look_up, unknown, within
from mdps.files import replacing
from mdps.formats.archives import read_archive, write_archive
from mdps.formats.maps import read_map
from mdps.formats.sheets import opened
from mdps.formats.tables import read_table, write_table
from mdps.model import MDP
from mdps.names import split_options
from mdps.outcomes import from_p
from mdps.problems import PROBLEMS


def load(source: object) -> MDP:
    """An MDP from a built-in name, `gym:ID`, a file, `FILE.py:NAME`, an environment or a `P` dictionary.

    Built-in and Gymnasium names take options, as in `garnet:states=100,seed=3`. The result's `name` is the
    text that loads it again.
    """
    if isinstance(source, MDP):
        return source
    if isinstance(source, str | os.PathLike):
        text = str(source).strip()
        return replace(_named(text), name=text)
    if hasattr(source, "step") and hasattr(source, "reset"):
        from mdps.environments import from_gym

        return from_gym(source)
    if isinstance(source, Mapping):
        return from_p(source)
    raise InputError(
        f"cannot make an MDP from a value of type {type(source).__name__}; for arrays or a function, "
        "use mdps.from_mdptoolbox, mdps.from_quantecon or mdps.explore"
    )


def save(mdp: MDP, path: str | os.PathLike[str]) -> None:
    """Write a `.csv` or `.tsv` table, or an `.npz` archive, which also keeps order, grid and time limit."""
    write = writer_for(path)
    with replacing(path) as scratch:
        write(mdp, scratch)


def writer_for(path: str | os.PathLike[str]) -> Callable[[MDP, Path], None]:
    """The format that the name asks for. Call it early, to refuse a bad name before a long run."""
    write = _WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise InputError(f"cannot write {path}: the name must end in {', '.join(_WRITERS)}")
    return write


def _named(text: str) -> MDP:
    if text.lower().startswith("gym:"):
        from mdps.environments import from_gym_id

        with within(text):
            return from_gym_id(*split_options(text[len("gym:") :]))
    if re.search(r"\.(py|ipynb):[\w.]+$", text):
        return _from_code(text)
    suffix = Path(text).suffix.lower()
    if suffix in _READERS:
        with within(text):
            return _READERS[suffix](Path(text))
    if suffix in (".py", ".ipynb"):
        raise InputError(
            f"name the MDP in the file, as in {text}:NAME. "
            f"To check a training script, use: tdcheck verify {text}"
        )
    if ":" not in text and re.search(r"[./\\]", text):
        raise InputError(f"cannot read {text}: an MDP file's name must end in {', '.join(_READERS)}")
    return _built_in(text)


def _built_in(text: str) -> MDP:
    name, options = split_options(text)
    if re.search(r"-v\d+$", name):
        raise InputError(f"unknown MDP {name!r}; for a Gymnasium environment, write gym:{text}")
    if ":" in name:
        raise InputError(f"cannot read {text!r}; write parameters as in garnet:states=100,seed=3")
    problem = look_up("MDP", name, PROBLEMS)
    with within(name):
        known = inspect.signature(problem).parameters
        for key in options:
            if key not in known:
                raise unknown("parameter", key, known) if known else InputError("it takes no parameters")
        return problem(**options)


def _from_code(spec: str) -> MDP:
    from mdps.usercode import blamed, load_object, silenced

    found = load_object(spec, as_data=True)
    with within(spec):
        if callable(found):
            try:
                inspect.signature(found).bind()
            except TypeError:
                raise InputError(
                    "it must take no arguments; wrap a function of state and action in mdps.explore"
                ) from None
            with blamed("cannot call it"), silenced():
                found = found()
        with silenced():
            return load(found)


def _read_text(path: Path) -> MDP:
    """Spreadsheets save tables as `.txt` too. No map can hold the word "state"."""
    with opened(path) as file:
        is_table = "state" in file.read(65536).lower()
    return read_table(path) if is_table else read_map(path)


_READERS: dict[str, Callable[[Path], MDP]] = {
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": _read_text,
    ".map": read_map,
    ".npz": read_archive,
}
_WRITERS = {".csv": write_table, ".tsv": write_table, ".npz": write_archive}
