"""What a worker does with a batch of cells."""

import math
import pickle
from dataclasses import dataclass
from typing import NamedTuple

import mdps
from checks.convergence.diagnosis import obstacle
from checks.convergence.limits import Goal, judged_entries, limit_of
from checks.sweeps.code import Code, versions
from checks.sweeps.jobs import Job
from checks.sweeps.measures import Measures, Status
from harness.core.draws import Purpose, stream_keys
from harness.experiment import Experiment
from harness.runs import Engine, run
from mdps.errors import InputError
from mdps.usercode import describe, silenced

REMEMBERED = 20_000_000  # table entries of exact answers, in each worker
_EXACT = "agent", "as", "gamma", "epsilon", "policy", "behavior", "time_limit", "cycle", "idle", "blind"


class Task(NamedTuple):
    """Some seeds of one cell."""

    key: str
    job: Job
    engine: Engine
    runs: range

    def failure(self, message: str) -> list[Measures]:
        return [Measures(message=message, status=Status.FAILED)] * len(self.runs)


def perform(expected: dict[str, str], batch: bytes) -> list[list[Measures]]:
    """[task, run]. The batch comes pickled, since only the same tdcheck can be trusted to read it."""
    for name, found in versions().items():
        if found != expected[name]:
            raise InputError(
                f"a worker has {name} {found}, not {expected[name]}; install the same on both and restart it"
            )
    return [_own(task, task.job.code) if task.job.code else _attempted(task) for task in pickle.loads(batch)]


def _own(task: Task, code: Code) -> list[Measures]:
    """Users' code is loaded for each seed, so that what it keeps in globals cannot depend on the batching."""
    found: list[Measures] = []
    if code.unchanged:
        for number in task.runs:
            seed = int(stream_keys(task.job.settings["seed"], number)[Purpose.USER]) >> 32
            with code.afresh(seed), silenced():
                found += _attempted(task._replace(runs=range(number, number + 1)))
    if found and code.unchanged:
        return found
    return task.failure(
        f"{code.reference}, or what it imports, changed during the sweep or differs on a worker"
    )


def _attempted(task: Task) -> list[Measures]:
    try:
        return _measured(task)
    except InputError as error:
        return task.failure(str(error))
    except (Exception, SystemExit) as error:
        return task.failure(describe(error))


def _measured(task: Task) -> list[Measures]:
    experiment, settings = task.job.experiment(), task.job.settings
    result = run(
        experiment, settings["steps"], seeds=task.runs, seed=settings["seed"], engine=task.engine, workers=1
    )
    exact = _exact(task.job, experiment)
    errors = exact.goal.errors(result.tables).tolist() if exact.goal else [math.nan] * len(task.runs)
    columns = errors, result.mean_return.tolist(), result.mean_reward.tolist(), result.episodes.tolist()
    shared = experiment.reaction, exact.optimal_value, exact.goal and exact.goal.limit.name, exact.message
    return [Measures(*own, *shared) for own in zip(*columns, strict=True)]


@dataclass
class _Exact:
    goal: Goal | None = None
    optimal_value: float = math.nan
    message: str | None = None


_known: dict[tuple[object, ...], _Exact] = {}


def _exact(job: Job, experiment: Experiment) -> _Exact:
    """Cells that differ only in step size, length or seed share their exact answers."""
    timing = experiment.timing
    key = (
        job.inputs,
        *(job.settings[name] for name in _EXACT),
        timing.cycle and (experiment.reaction, timing.fixed),
    )
    if (exact := _known.get(key)) is None:
        if len(_known) * experiment.entries.size > REMEMBERED:
            _known.clear()
        exact = _known[key] = _solved(experiment)
    return exact


def _solved(experiment: Experiment) -> _Exact:
    exact, timing = _Exact(), experiment.timing
    try:
        if timing.cycle is None or timing.fixed:
            world = experiment.mdp if timing.cycle is None else experiment.delayed.mdp
            exact.optimal_value = mdps.solve(world, experiment.discount).start_value
    except InputError as error:
        exact.message = str(error)
    try:
        if blocked := obstacle(experiment):
            exact.message = blocked.message
        elif limit := limit_of(experiment):
            exact.goal = Goal(limit, judged_entries(experiment), scale=1, rivals=(), tolerance=0)
        else:
            exact.message = "A softmax backup at a fixed temperature has no unique limit."
    except InputError as error:
        exact.message = str(error)
    return exact
