"""`tdcheck sweep`"""

from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter
from rich.console import RenderableType

from checks.sweeps.cluster import dask_executor
from checks.sweeps.grid import counts_episodes
from checks.sweeps.results import EPISODES_HEADER, RUNS_HEADER, Sweep, require_writable
from checks.sweeps.running import sweep
from tdcheck import sweep_tables
from tdcheck.cli import COULD_NOT_RUN
from tdcheck.options import Json, Overwrite, Report
from tdcheck.output import emit, progress
from tdcheck.terminal import table

MOST_ROWS_PRINTED = 40  # about a screen; the CSV file has them all
DIGITS = {"error": 3, "return": 4, "optimal": 4, "length": 4, "mean RMS error": 3}


class _Tables(NamedTuple):
    runs: Path
    episodes: Path | None


def command(
    experiment: Path,
    /,
    *,
    output: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    store: Path | None = None,
    fresh: Annotated[bool, Parameter(negative="")] = False,
    resume: Annotated[bool, Parameter(negative="")] = False,
    allow_code: Annotated[bool, Parameter(negative="")] = False,
    json: Json = False,
    report: Report = None,
    overwrite: Overwrite = False,
) -> int:
    """Run a grid of experiments, on local cores or on Dask.

    Parameters
    ----------
    experiment
        A TOML file. Its keys are the options of `tdcheck converge`, and each list is an axis of the grid.
    output
        The table, with a row for each cell and seed. By default NAME.results.csv, beside the experiment.
        An experiment that counts in episodes also writes NAME.episodes.csv beside that table.
    workers
        How many local processes; by default one for each core.
    scheduler
        The address of a Dask scheduler, such as tcp://HOST:8786.
    store
        Where finished cells are kept. By default NAME.cells.sqlite, beside the experiment.
    fresh
        Run every cell again, even if it has been kept.
    resume
        Reuse the kept runs of your own rule or agent too, if you know that nothing it reads has changed.
    allow_code
        Run the code that the experiment names as FILE.py:NAME.
    """
    output = output or experiment.parent / f"{experiment.stem}.results.csv"
    by_episode = output.parent / f"{output.stem.removesuffix('.results')}.episodes.csv"
    if experiment.is_file():  # if not, that is the fault to report
        require_writable(output, RUNS_HEADER, overwrite)
        if counts_episodes(experiment):
            require_writable(by_episode, EPISODES_HEADER, overwrite)
    with nullcontext() if scheduler is None else dask_executor(scheduler) as executor, progress() as show:
        result = sweep(
            experiment,
            executor=executor,
            workers=workers,
            store=store,
            fresh=fresh,
            resume=resume,
            allow_code=allow_code,
            progress=show,
        )
    result.write(output, overwrite=overwrite)
    tables = _Tables(output, by_episode if result.has_episodes else None)
    if tables.episodes:
        result.write_episodes(tables.episodes, overwrite=overwrite)
    status = emit(
        result, _view(result, tables), as_json=json, report=report, document=lambda: _document(result, tables)
    )
    return COULD_NOT_RUN if result.failed else status


def _document(result: Sweep, tables: _Tables) -> dict[str, object]:
    about = {name: value for name, value in vars(result).items() if name != "cells"}
    return about | {"table": tables.runs, "episode_table": tables.episodes, "rows": list(result.rows())}


def _view(result: Sweep, tables: _Tables) -> Iterator[RenderableType]:
    yield result.summary
    cells = sweep_tables.cells(result, MOST_ROWS_PRINTED)
    yield table(cells.columns, (map(_rounded, cells.columns, row) for row in cells.rows))
    if cells.left_out:
        yield f"and {cells.left_out:,} more cells"
    causes = sweep_tables.causes(result, MOST_ROWS_PRINTED, most_named=1)
    yield from (f"cell {numbers}, {status}: {message}" for numbers, status, message in causes.rows)
    if causes.left_out:
        yield f"and {causes.left_out:,} more causes"
    yield f"These are means over seeds; each seed is a row of {tables.runs}"
    if tables.episodes:
        yield f"Each episode is a row of {tables.episodes}"


def _rounded(column: str, value: object) -> object:
    return float(f"{value:.{DIGITS[column]}g}") if column in DIGITS else value
