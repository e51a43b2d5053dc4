"""What a worker does with a batch of cells."""

import math
import pickle
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import mdps
from checks.limits import Limit, distances, exact_limit, judged_entries
from checks.sweeps.code import Code, afresh, in_host
from checks.sweeps.jobs import Job
from checks.sweeps.measures import BY_EPISODE, Measures, Run, Status, block_ends
from checks.sweeps.versions import versions
from checks.timing.values import true_mdp
from checks.verdicts import Note
from harness.core.draws import Purpose, stream_keys
from harness.episodes import run_episodes
from harness.experiment import Experiment
from harness.runs import Engine, Result, run
from mdps.arrays import Floats
from mdps.errors import InputError
from mdps.usercode import describe

REMEMBERED = 20_000_000  # table entries of exact answers in each worker: 160 MB
# Cells that differ in nothing else share their exact answers.
_NO_EFFECT_ON_ANSWERS = {"label", "alpha", "init", "engine", "steps", "episodes", "block", "seeds", "seed"}


class Task(NamedTuple):
    """Some seeds of one cell."""

    key: str
    job: Job
    engine: Engine
    likely_steps: int
    runs: range

    def failure(self, message: str) -> list[Run]:
        return [Run(Measures(message=message, status=Status.FAILED))] * len(self.runs)


def perform(expected: dict[str, str], batch: bytes) -> list[list[Run]]:
    """[task, run]. The batch comes pickled, since only the same tdcheck can be trusted to read it."""
    for name, found in versions().items():
        if found != expected[name]:
            raise InputError(
                f"a worker has {name} {found}, not {expected[name]}; install the same on both and restart it"
            )
    tasks: list[Task] = pickle.loads(batch)
    if files := [task.job.code.file for task in tasks if task.job.code]:
        return in_host(files, _all_of, tasks)
    return _all_of(tasks)


def _all_of(tasks: list[Task]) -> list[list[Run]]:
    return [_own(task, task.job.code) if task.job.code else _attempted(task) for task in tasks]


def _own(task: Task, code: Code) -> list[Run]:
    """Users' code is loaded for each seed, so that what it keeps in globals cannot depend on the batching."""
    if not code.unchanged:
        return task.failure(f"{task.job.settings['agent']} changed during the sweep, or differs on a worker")
    found: list[Run] = []
    for number in task.runs:
        seed = int(stream_keys(task.job.settings["seed"], number)[Purpose.USER]) >> 32  # NumPy takes 32 bits
        with afresh(seed):
            found += _attempted(task._replace(runs=range(number, number + 1)))
    return found


def _attempted(task: Task) -> list[Run]:
    try:
        experiment = task.job.experiment()
        measure = _by_steps if task.job.settings["episodes"] is None else _by_episodes
        return measure(task, experiment, _answers(task.job, experiment))
    except InputError as error:
        return task.failure(str(error))
    except (Exception, SystemExit) as error:
        return task.failure(describe(error))


@dataclass(frozen=True)
class _Answers:
    """What is known exactly. `table` is the fixed point, with NaN where the behavior never goes."""

    table: Floats | None = None
    limit: str | None = None
    optimal_value: float = math.nan
    message: str | None = None


def _by_steps(task: Task, experiment: Experiment, answers: _Answers) -> list[Run]:
    steps, seed = task.job.settings["steps"], task.job.settings["seed"]
    result = run(experiment, steps, seeds=task.runs, seed=seed, engine=task.engine, workers=1)
    return [Run(measures) for measures in _measures(result, answers, {})]


def _by_episodes(task: Task, experiment: Experiment, answers: _Answers) -> list[Run]:
    settings = task.job.settings
    episodes = run_episodes(
        experiment,
        settings["episodes"],
        seeds=task.runs,
        seed=settings["seed"],
        engine=task.engine,
        workers=1,
        exact=answers.table,
    )
    began_with = np.full(episodes.lengths.shape, np.nan)
    if (action := task.job.first_action) is not None:
        began_with = np.asarray(episodes.first_actions == action, dtype=float)
    curves = {
        "return": episodes.returns,
        "reward": episodes.rewards,
        "length": episodes.lengths,
        "error": episodes.largest_errors,
        "rms-error": episodes.rms_errors,
        "first-action-share": began_with,
    }
    ends = block_ends(settings["episodes"], settings["block"])
    sizes = np.diff(ends, prepend=0)
    with np.errstate(over="ignore", invalid="ignore"):
        blocks = [np.add.reduceat(curves[name], ends - sizes, axis=1) / sizes for name in BY_EPISODE]
        means = {
            "mean_rms_error": episodes.rms_errors.mean(axis=1),
            "mean_length": episodes.lengths.mean(axis=1),
            "first_action_share": began_with.mean(axis=1),
        }
    return list(map(Run, _measures(episodes.result, answers, means), np.stack(blocks, axis=1)))


def _measures(result: Result, answers: _Answers, more: dict[str, Floats]) -> list[Measures]:
    columns = {"mean_return": result.mean_return, "mean_reward": result.mean_reward, **more}
    if answers.table is not None:
        gaps = distances(result.tables, answers.table, ~np.isnan(answers.table))
        with np.errstate(over="ignore"):
            # Row by row, since NumPy sums a stack of rows in another order, and the last bits would vary.
            rms = np.sqrt([np.mean(row**2) for row in gaps])
        columns |= {"error": gaps.max(axis=1), "rms_error": rms}
    shared = Measures(
        reaction=result.experiment.reaction,
        optimal_value=answers.optimal_value,
        limit=answers.limit,
        message=answers.message,
    )
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [
        shared._replace(episodes=episodes, **dict(zip(columns, row, strict=True)))
        for episodes, row in zip(result.episodes.tolist(), rows, strict=True)
    ]


_known: dict[tuple[object, ...], _Answers] = {}


def _answers(job: Job, experiment: Experiment) -> _Answers:
    key = job.inputs, *(item for item in job.settings.items() if item[0] not in _NO_EFFECT_ON_ANSWERS)
    if (answers := _known.get(key)) is None:
        if len(_known) * experiment.entries.size > REMEMBERED:
            _known.clear()
        answers = _known[key] = _solved(experiment)
    return answers


def _solved(experiment: Experiment) -> _Answers:
    answers = _Answers()
    try:
        if experiment.why_inexact is None:
            best = mdps.solve(true_mdp(experiment), experiment.discount)
            is_zero = abs(best.start_value) <= best.error_bound
            answers = _Answers(optimal_value=0.0 if is_zero else best.start_value)
    except InputError as error:
        answers = _Answers(message=str(error))
    try:
        limit: Limit | Note = exact_limit(experiment)
    except InputError as error:
        return replace(answers, message=str(error))
    if isinstance(limit, Note):
        return replace(answers, message=limit.message)
    return replace(
        answers, table=np.where(judged_entries(experiment), limit.values, np.nan), limit=limit.name
    )
