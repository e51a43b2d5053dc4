"""`tdcheck verify`"""

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from rich.console import RenderableType

from checks.verification.api import verify
from checks.verification.folders import Grades, verify_all
from checks.verification.kinds import known_learners
from checks.verification.options import TIMEOUT
from mdps.errors import InputError
from tdcheck.options import Destination, Json, Overwrite, Report, Seed
from tdcheck.output import emit, progress
from tdcheck.terminal import headline
from tdcheck.terminal import table as grid

_Flag = Annotated[bool, Parameter(negative="")]
_Pairs = Annotated[list[str] | None, Parameter(negative="")]


def _pairs(option: str, texts: Sequence[str]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts)}


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def command(
    *code: str,
    learner: Annotated[str | None, Parameter(name="--as")] = None,
    strict: _Flag = False,
    python: str | None = None,
    alpha: str | None = None,
    gamma: float | None = None,
    epsilon: str | None = None,
    lambda_: Annotated[float | None, Parameter(name="--lambda")] = None,
    n: Annotated[int | None, Parameter(name="--n")] = None,
    planning: int | None = None,
    final_value: str | None = None,
    bind: _Pairs = None,
    values: Annotated[list[str] | None, Parameter(name="--set", negative="")] = None,
    table: str | None = None,
    shape: Annotated[tuple[int, int] | None, Parameter(negative="")] = None,
    old_gym: _Flag = False,
    timeout: float = TIMEOUT,
    seed: Seed = 0,
    json: Json = False,
    report: Report = None,
    export: Destination = None,
    overwrite: Overwrite = False,
    arguments: Annotated[
        list[str] | None, Parameter(name="--argument", show=False, allow_leading_hyphen=True)
    ] = None,
) -> int:
    """Run your own learner, watch its updates, and name any bug.

    Parameters
    ----------
    code
        A script or notebook, FILE:NAME for one function or class, or folders and several files for one table.
        A script's own arguments go last, after --.
    learner
        The learner that it is meant to be.
    strict
        Fail code that is right only under an assumption.
    python
        The interpreter of the environment that the code lives in.
    alpha
        A step size or schedule. This and the next five are passed to a function that takes them, and
        otherwise declare what the code uses.
    gamma
        A discount.
    epsilon
        A rate of exploration or schedule.
    lambda_
        The decay of eligibility traces.
    n
        The length of an n-step return.
    planning
        The number of planning updates for each step.
    final_value
        For a function that computes returns, where its caller puts the value after a time limit:
        rewards or values.
    bind
        NAME=ROLE: say what a function's parameter or global is.
    values
        NAME=VALUE: set a parameter or global.
    table
        Which of several tables holds the values, such as self.q or result[1].
    shape
        STATES ACTIONS of the probe, if they are fixed in a function.
    old_gym
        Give four values from step, as old Gym did. It is usually found out.
    timeout
        Seconds for each program.
    export
        Also write one row for each program to a CSV file.
    """
    if not code:
        raise InputError("name a script, a notebook, FILE:NAME or a folder, as in: tdcheck verify train.py")
    if stray := next(
        (word for word in code[1:] if not Path(word).exists() and word in known_learners()), None
    ):
        raise InputError(f"there is no file {stray!r}; to name the learner, write --as {stray}")
    options: dict[str, Any] = {
        "alpha": alpha,
        "gamma": gamma,
        "epsilon": epsilon,
        "lambda_": lambda_,
        "n": n,
        "planning": planning,
        "final_value": final_value,
        "bind": _pairs("--bind", bind or []),
        "set": {name: _literal(text) for name, text in _pairs("--set", values or []).items()},
        "table": table,
        "shape": shape,
        "old_gym": old_gym,
        "strict": strict,
        "python": python,
        "arguments": arguments or (),
        "seed": seed,
        "timeout": timeout,
    }
    if len(code) == 1 and not Path(code[0]).is_dir() and export is None:
        result = verify(code[0], learner, **options)
        return emit(
            result, [headline(result.verdict, result.summary), result.details()], as_json=json, report=report
        )
    if export is not None and export.suffix.lower() != ".csv":
        raise InputError(f"cannot write {export}: the name of the table must end in .csv")
    with progress() as show:
        grades = verify_all(code, learner, progress=show, **options)
    if export is not None:
        grades.write(export)
    return emit(grades, _view(grades), as_json=json, report=report)


def _view(grades: Grades) -> Iterator[RenderableType]:
    yield headline(grades.verdict, grades.summary)
    rows = (
        (row.file, row.result.verdict if row.result is not None else row.verdict, row.learners, row.findings)
        for row in grades.rows
    )
    yield grid(["file", "verdict", "learner", "findings"], rows)
    yield "For the evidence, verify one file alone, or add --report FILE.html."
