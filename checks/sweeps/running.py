"""`sweep`: plan the grid, run what is not yet finished, and gather the result."""

import os
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from checks.sweeps.dispatch import Batch, finished, seconds, tasks_of
from checks.sweeps.grid import Description, grid_of, read_toml
from checks.sweeps.measures import Measures, Run, Status, block_ends
from checks.sweeps.planning import Planned, plan
from checks.sweeps.results import Cell, Curves, Sweep
from checks.sweeps.store import Store, opened_store
from checks.sweeps.versions import versions
from checks.sweeps.work import Task
from checks.verdicts import Progress
from harness.processes import cores, process_pool
from mdps.errors import InputError, require_count, within

WORTH_PROCESSES = 1.5  # seconds of work; less is over before they have started
SERIAL_STATES = 90  # a larger solve is threaded here but not in a worker, which changes its last bits


def sweep(
    experiment: Description,
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    store: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    resume: bool = False,
    allow_code: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Run every cell of a grid, given as a TOML file or as a dictionary with the same keys.

    The numbers depend on neither the `executor` nor the number of local `workers`. Finished runs are kept in
    `store`, by default NAME.cells.sqlite beside the file, and are reused unless `fresh`. Those of a user's
    own rule or agent are reused only with `resume`, since nobody can tell all that its code depends on. A
    cell that fails is marked so in the result. Code that the experiment names is run only with `allow_code`.
    """
    if executor is not None and workers is not None:
        raise InputError("workers counts local processes, so it cannot go with a scheduler or an executor")
    if fresh and resume:
        raise InputError("fresh makes every run again and resume reuses them; give one of the two")
    workers = cores() if workers is None else require_count("workers", workers, 1, 1024)
    if isinstance(experiment, Mapping):
        name, grid = "sweep", grid_of(experiment)
        cells = plan(grid, Path.cwd(), allow_code, progress)
    else:
        name, path = os.fspath(experiment), Path(experiment)
        with within(name):
            grid = grid_of(read_toml(path))
            cells = plan(grid, path.absolute().parent, allow_code, progress)
        store = store or path.with_suffix(".cells.sqlite")

    # Cells that differ only in their label or number of seeds share their runs.
    longest = {cell.key: cell for cell in sorted(cells, key=lambda cell: cell.settings["seeds"]) if cell.job}
    with opened_store(None if store is None else Path(store)) as kept:
        distrusted = {key for key, cell in longest.items() if fresh or (cell.runs_code and not resume)}
        kept.forget(distrusted)
        runs = {
            key: {} if key in distrusted else kept.runs(key, cell.settings["seeds"])
            for key, cell in longest.items()
        }
        reused = sum(map(len, runs.values()))
        tasks = [
            task
            for key, cell in longest.items()
            for task in tasks_of(cell, [run for run in range(cell.settings["seeds"]) if run not in runs[key]])
        ]
        with closing(_batches(tasks, executor, workers, cells)) as batches:
            _gather(batches, sum(len(task.runs) for task in tasks), kept, runs, progress)

    computed = sum(len(task.runs) for task in tasks)
    done = tuple(_cell(cell, runs) for cell in cells)
    summary = _summary(done, computed, reused)
    return Sweep(name, summary, grid.varied, done, dict(versions()), computed, reused, grid.plot)


def _batches(
    tasks: list[Task], executor: Executor | None, workers: int, cells: list[Planned]
) -> Generator[Batch, None, None]:
    """By default on processes, as SimPy holds the GIL; but a little built-in work stays in this one."""
    small = sum(map(seconds, tasks)) < WORTH_PROCESSES and all(cell.states <= SERIAL_STATES for cell in cells)
    if executor is not None:
        yield from finished(tasks, executor, withdraw=True)
    elif small and not any(task.job.code for task in tasks):
        with ThreadPoolExecutor(
            workers if all(task.engine == "compiled" for task in tasks) else 1
        ) as threads:
            yield from finished(tasks, threads, withdraw=True)
    else:
        # Leaving the block kills the workers, which loky fails to do if a future has been cancelled.
        with process_pool(workers) as pool:
            yield from finished(tasks, pool, withdraw=False)


def _gather(
    batches: Iterable[Batch],
    total: int,
    kept: Store,
    runs: dict[str, dict[int, Run]],
    progress: Progress | None,
) -> None:
    done = 0
    for batch in batches:
        found = [(task.key, *run) for task, results in batch for run in zip(task.runs, results, strict=True)]
        kept.keep([(key, number, run) for key, number, run in found if run.measures.status == Status.DONE])
        for key, number, run in found:
            runs[key][number] = run
        done += len(found)
        if progress:
            progress(f"{total:,} runs", done / total)


def _cell(cell: Planned, runs: dict[str, dict[int, Run]]) -> Cell:
    seeds = cell.settings["seeds"]
    if cell.job is None:
        return Cell(cell.settings, "", (Measures(message=cell.reason, status=Status.IMPOSSIBLE),) * seeds)
    made = [runs[cell.key][number] for number in range(seeds)]
    by_episode, curves = [run.curves for run in made if run.curves is not None], None
    if len(by_episode) == seeds:
        curves = Curves(block_ends(cell.settings["episodes"], cell.settings["block"]), np.array(by_episode))
    return Cell(cell.settings, cell.job.inputs, tuple(run.measures for run in made), curves)


def _summary(cells: tuple[Cell, ...], computed: int, reused: int) -> str:
    count = Counter(cell.status for cell in cells)
    others = "".join(
        f", {count[status]:,} {status}" for status in (Status.IMPOSSIBLE, Status.FAILED) if count[status]
    )
    runs = f"{computed:,} runs made, {reused:,} reused"
    return f"{count[Status.DONE]:,} of {len(cells):,} cells done{others}; {runs}."
