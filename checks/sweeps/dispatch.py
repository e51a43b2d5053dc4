"""Cut the work into batches, hand them to an executor, and try again what a lost worker took with it."""

import math
import pickle
from collections import Counter, deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from queue import SimpleQueue
from typing import NamedTuple, TypeAlias

from checks.sweeps.measures import Run
from checks.sweeps.planning import Planned
from checks.sweeps.versions import versions
from checks.sweeps.work import Task, perform
from mdps.errors import InputError
from tdcheck_host.errors import CannotRun

# Rough costs in seconds. They only size the batches, and no result depends on that.
PER_MOVE = {"compiled": 3e-8, "simpy": 5e-6}
PER_OUTCOME = 2e-7
PER_TASK = 2e-3
BATCH = 0.2
HOSTED_BATCH = 2.0  # A batch of users' code starts a host, which takes about half a second.

ATTEMPTS = 3  # at a task whose worker is lost, which may be no fault of the task
LOSSES = 20  # of workers to one cell, after which it gets no more second chances
IN_FLIGHT_BYTES = 500_000_000  # of batches sent and not yet back; bounds the memory of a large sweep
INTERLEAVED = 4  # the compiled engine is at its fastest with this many seeds
# Table entries and episodes, over the seeds of a task. It keeps a worker's memory small.
TASK_ENTRIES = 1_000_000

Batch: TypeAlias = list[tuple[Task, list[Run]]]
"""Tasks that have ended, each with its runs."""


def _setup(task: Task) -> float:
    return PER_TASK + PER_OUTCOME * len(task.job.mdp.reward)


def _per_run(task: Task) -> float:
    moves: int = task.likely_steps * (task.job.settings["cycle"] or 1)
    # Users' code is set up again for each seed. A built-in learner only copies its table.
    return moves * PER_MOVE[task.engine] + (_setup(task) if task.job.code else _setup(task) / 20)


def _batch_seconds(task: Task) -> float:
    return HOSTED_BATCH if task.job.code else BATCH


def seconds(task: Task) -> float:
    return _setup(task) + len(task.runs) * _per_run(task)


def tasks_of(cell: Planned, missing: list[int]) -> Iterator[Task]:
    """The missing runs, in consecutive stretches that each take about a batch's time."""
    if cell.job is None or not missing:
        return
    whole = Task(cell.key, cell.job, cell.engine, cell.likely_steps, range(0))
    size = math.ceil(max(_batch_seconds(whole), 5 * _setup(whole)) / _per_run(whole))
    size = max(size, min(INTERLEAVED, len(missing) // 8) if cell.engine == "compiled" else 1)
    entries = cell.job.mdp.available.size + (cell.settings["episodes"] or 0)
    size = min(size, max(1, TASK_ENTRIES // entries))
    first = missing[0]
    for run, following in zip(missing, [*missing[1:], -1], strict=True):
        if following != run + 1 or following - first == size:
            yield whole._replace(runs=range(first, run + 1))
            first = following


def batches(tasks: list[Task]) -> Iterator[list[Task]]:
    """Users' code never shares a batch with built-in learners, which need no host."""
    for alike in [task for task in tasks if not task.job.code], [task for task in tasks if task.job.code]:
        batch: list[Task] = []
        total = 0.0
        for task in alike:
            batch.append(task)
            if (total := total + seconds(task)) >= _batch_seconds(task):
                yield batch
                batch, total = [], 0.0
        if batch:
            yield batch


class _Attempt(NamedTuple):
    batch: list[Task]
    number: int = 1

    @property
    def is_last(self) -> bool:
        return self.number == ATTEMPTS and len(self.batch) == 1 and len(self.batch[0].runs) == 1

    def again(self) -> list["_Attempt"]:
        """In halves, so that a run that kills workers fails alone. Only a lone run uses up its attempts."""
        halves = _halves(self.batch)
        return [_Attempt(half, self.number + 1 if len(halves) == 1 else self.number) for half in halves]


def finished(tasks: list[Task], executor: Executor, *, withdraw: bool) -> Generator[Batch, None, None]:
    """Each batch as it ends. What was lost with a worker is tried again.

    With `withdraw`, batches that have not begun are cancelled if the sweep stops early.
    """
    waiting = deque(map(_Attempt, batches(tasks)))
    running: dict[Future[list[list[Run]]], tuple[_Attempt, int]] = {}
    ended: SimpleQueue[Future[list[list[Run]]]] = SimpleQueue()
    load, losses = 0, Counter[str]()

    def may_start(attempt: _Attempt) -> bool:
        if not running:
            return True
        # One dying worker can break a whole pool, so a last attempt must not share it with the culprit.
        alone = attempt.is_last or next(iter(running.values()))[0].is_last
        return not alone and (load < IN_FLIGHT_BYTES or len(running) < 2)

    try:
        while waiting or running:
            while waiting and may_start(waiting[0]):
                attempt = waiting.popleft()
                payload = pickle.dumps(attempt.batch, protocol=5)
                future = _submitted(executor, payload)
                running[future], load = (attempt, len(payload)), load + len(payload)
                future.add_done_callback(ended.put)
            attempt, size = running.pop(future := ended.get())
            load -= size
            batch, first = attempt.batch, attempt.batch[0]
            error = CancelledError("the executor dropped it") if future.cancelled() else future.exception()
            if error is None:
                yield list(zip(batch, future.result(), strict=True))
            elif isinstance(error, InputError):
                yield [(task, task.failure(str(error))) for task in batch]
            elif attempt.is_last or (len(batch) == 1 and losses[first.key] > LOSSES):
                losses[first.key] += 1
                yield [(first, first.failure(_cause(error)))]
            else:
                if len(batch) == 1 and not isinstance(error, BrokenExecutor):
                    losses[first.key] += 1
                waiting.extend(attempt.again())
    finally:
        if withdraw:
            for future in running:
                future.cancel()


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, CannotRun) else f"{type(error).__name__}: {error}"


def _submitted(executor: Executor, payload: bytes) -> Future[list[list[Run]]]:
    try:
        return executor.submit(perform, versions(), payload)
    except Exception as error:  # each kind of executor has its own way to say that it is broken or closed
        refused: Future[list[list[Run]]] = Future()
        refused.set_exception(InputError(f"the executor takes no more work: {error}"))
        return refused


def _halves(batch: list[Task]) -> list[list[Task]]:
    if len(batch) > 1:
        return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    task, middle = batch[0], len(batch[0].runs) // 2
    return [[task._replace(runs=runs)] for runs in (task.runs[:middle], task.runs[middle:]) if runs]
