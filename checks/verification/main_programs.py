"""A file that only defines its learner is trained by another file of its project. This finds that one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from checks.verification.recorder import Program
from checks.verification.results import Judgement
from tdcheck_host import inside
from tdcheck_host.mirror import project_root

_MOST_READ, _MOST_RUN = 200, 3
_LARGEST = 5_000_000


def only_defines(program: Program, recording: Mapping[str, Any]) -> bool:
    is_whole_file = program.path is not None and program.name is None
    return is_whole_file and all(problem.get("tried") for problem in recording["problems"])


def scripts_using(program: Program) -> list[Program]:
    """The nearby scripts and notebooks that import it, those with the name of a main program first."""
    assert program.path
    path = program.path.resolve()
    importing = re.compile(rf"\b(from|import) [\w., ]*\b{re.escape(path.stem)}\b")
    folders = dict.fromkeys([path.parent, project_root(path.parent), path.parent.parent])
    if not ((path.parent / "__init__.py").exists() or project_root(path.parent) != path.parent):
        folders = {path.parent: None}  # It may hold other people's work.
    nearby = [
        file for folder in folders for kind in ("*.py", "*.ipynb") for file in sorted(folder.glob(kind))
    ]
    found = []
    for file in nearby[:_MOST_READ]:
        with suppress(OSError):
            if (
                file != path
                and file.stat().st_size < _LARGEST
                and importing.search(file.read_text("utf-8", "replace"))
            ):
                found.append(file)
    found.sort(key=lambda file: not re.search("(?i)main|train|run", file.stem))
    return [Program.of(inside.shown(str(file))) for file in found[:_MOST_RUN]]


def is_in(learner: Judgement, program: Program) -> bool:
    """Whether the statement that makes its updates is in the program's own file."""
    assert program.path
    return learner.place is not None and Path(learner.place.file).resolve() == program.path.resolve()
