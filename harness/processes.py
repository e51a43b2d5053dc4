"""The one process pool, for work that cannot leave the GIL."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakSet

from tdcheck_host import inside

T = TypeVar("T")
PARENT_CHECK_SECONDS = 0.2  # how long a worker may outlive a parent that was killed
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_open_pools: WeakSet[Any] = WeakSet()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_pool(workers: int) -> Executor:
    """Fresh interpreters, which end with their parent however it ends. Work is sent by cloudpickle.

    The standard library's pool either forks, which is unsafe after threads, or reruns the caller's script.
    If a worker dies, the pool's futures raise `BrokenExecutor`, and another pool must be opened.
    """
    from loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(
        workers,
        initializer=_begin,
        initargs=(os.getpid(), inside.worker_setup()),
        env={name: os.environ.get(name, value) for name, value in _ONE_THREAD.items()},
    )
    _open_pools.add(pool)
    return pool


def close_pool(pool: Any) -> None:
    """Work that is still running is lost."""
    _open_pools.discard(pool)
    pool.shutdown(wait=True, kill_workers=True)


def close_pools() -> None:
    """For a process that is about to end without running its exit handlers."""
    for pool in list(_open_pools):
        close_pool(pool)


class _RenewedPool(Executor):
    """When a worker dies, the work in hand is lost, but later work goes to a new pool."""

    def __init__(self, workers: int) -> None:
        self._workers, self.pool = workers, open_pool(workers)

    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        try:
            return self.pool.submit(function, *arguments, **options)
        except BrokenExecutor:
            close_pool(self.pool)
            self.pool = open_pool(self._workers)
            return self.pool.submit(function, *arguments, **options)


@contextmanager
def process_pool(workers: int) -> Iterator[Executor]:
    """A pool that outlives the death of a worker, and whose workers are killed on leaving the block."""
    renewed = _RenewedPool(workers)
    try:
        yield renewed
    finally:
        close_pool(renewed.pool)


def _begin(parent: int, confine: Callable[[], None] | None) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends its workers
    threading.Thread(target=end_with_parent, daemon=True).start()
    if confine:
        confine()
