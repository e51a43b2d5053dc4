"""Has the host run a user's code under the watcher, and brings back the recording."""

import gc
import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from checks.verification.options import Options
from mdps.errors import InputError
from mdps.usercode import cells_of, locate, split_reference
from tdcheck_host import inside, launch
from tdcheck_host.errors import CannotRun
from tdcheck_host.mirror import project_root
from tdcheck_host.sending import by_value

Code: TypeAlias = str | os.PathLike[str] | Callable[..., Any]

_MEMORY = 4 * 2**30
_SECONDS_TO_STOP = 5  # beyond the timeout, for code that is stuck where Python cannot reach it
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # so that a verdict can be repeated
    "NUMBA_DISABLE_JIT": "1",  # Compiled code cannot be watched.
    "MPLBACKEND": "agg",
    "SDL_VIDEODRIVER": "dummy",
    "CUDA_VISIBLE_DEVICES": "",
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
}


@dataclass(frozen=True)
class Program:
    """What to run: a file or installed module, with or without a name in it, or a callable in memory."""

    shown: str
    path: Path | None = None
    module: str | None = None
    name: str | None = None
    pickled: bytes | None = None
    owners: tuple[str, ...] = ()
    """The classes that a method in memory may be meant for."""
    is_adapter: bool = False
    """Known to take a `Setup`, whatever it calls it."""

    @classmethod
    def of(cls, code: Code, *, is_adapter: bool = False) -> "Program":
        if callable(code):
            return replace(_in_memory(code), is_adapter=is_adapter)
        if not isinstance(code, str | os.PathLike):
            raise InputError(
                f"expected a file, 'FILE:NAME', a function or a class, not a {type(code).__name__}"
            )
        text = os.fspath(code)
        source, name = split_reference(text)
        if name is None and not source.lower().endswith((".py", ".ipynb")) and not Path(source).is_file():
            raise InputError(f"cannot read {source}: expected a .py or .ipynb file, FILE:NAME, or a folder")
        return cls(text, Path(source).expanduser() if name is None else locate(source), source, name)


def _in_memory(code: Callable[..., Any]) -> Program:
    inner = inspect.unwrap(getattr(code, "func", code))
    name = getattr(inner, "__qualname__", type(inner).__name__)
    module = sys.modules.get(getattr(inner, "__module__", None) or "")
    source = getattr(getattr(inner, "__code__", None), "co_filename", getattr(module, "__file__", None))
    owners = _owners(code)
    try:
        classes: list[type | None] = [*owners] or [None]
        pickled = by_value([(code, owner) for owner in classes], module)
    except Exception as error:
        raise InputError(
            f"cannot send {name} to another process: {error}. Name it as 'FILE:NAME' instead"
        ) from None
    shown = f"{inside.shown(source or '<memory>')}:{name}"
    return Program(shown, name=name, pickled=pickled, owners=tuple(owner.__name__ for owner in owners))


def _owners(code: Callable[..., Any]) -> list[type]:
    """`Child.fit` is the very same function as `Parent.fit`, so it may be meant for any class that
    inherits it.
    """
    if not inspect.isfunction(code) or code.__code__.co_varnames[:1] != ("self",):
        return []
    classes = [known for known in gc.get_objects() if issubclass(type(known), type)]
    holders = [kind for kind in classes if inspect.getattr_static(kind, code.__name__, None) is code]
    return [kind for kind in holders if not inspect.isabstract(kind)]


def record(program: Program, options: Options, facts: Mapping[str, Any]) -> dict[str, Any]:
    """`facts` say what kind of learner is meant, and how to treat its world."""
    path = program.path and program.path.resolve()
    request = {
        "path": path and str(path),
        "cells": [tuple(cell) for cell in cells_of(program.path)] if program.path else [],
        "module": program.module,
        "name": program.name,
        "pickled": program.pickled,
        "is_adapter": program.is_adapter,
        "alpha": options.schedule("alpha")[0],
        "epsilon": options.schedule("epsilon")[0],
        "lambda": options.lambda_,
        "shape": options.shape and tuple(options.shape),
        "bind": dict(options.bind),
        "set": dict(options.set),
        "arguments": list(options.arguments),
        **{
            name: getattr(options, name)
            for name in ("gamma", "n", "planning", "final_value", "seed", "timeout")
        },
        **facts,
    }
    folders = [path.parent, project_root(path.parent)] if path else [Path.cwd()]
    task = launch.Task(
        "tdcheck_watch.main:watch",
        request,
        folders,
        package=Path(__file__).with_name("watch"),
        python=options.python,
        timeout=options.timeout + _SECONDS_TO_STOP,
        memory=_MEMORY,
        environment=_ENVIRONMENT,
    )
    try:
        recording: dict[str, Any] = json.loads(launch.run(task))
    except CannotRun as error:
        raise InputError(f"{program.shown}: {error}") from None
    return recording
