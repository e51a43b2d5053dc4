"""Move the seeds of a long SimPy job into one worker process for each core."""

import io
import marshal
import pickle
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from types import CodeType
from typing import Any

import numpy as np

from harness.engines.simpy.engine import SimPyEngine
from harness.processes import close_pool, open_pool
from mdps.arrays import Floats, Ints
from mdps.errors import InputError

WORTH_PROCESSES = 600_000  # steps; about two seconds' work, of which starting the workers takes back a third
SLICE_STEPS = 200_000  # of each worker, between reports of progress

_resident: list[SimPyEngine] = []  # in a worker: its share of the seeds


def _pickled(value: object) -> bytes:
    """As cloudpickle would, but with the file names that it drops from code, which errors must show."""
    import cloudpickle

    file = io.BytesIO()

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: object) -> Any:
            if isinstance(item, CodeType):
                return marshal.loads, (marshal.dumps(item),)
            return super().reducer_override(item)

    Pickler(file).dump(value)
    return file.getvalue()


def _settle(make: bytes, keys: Ints) -> None:
    _resident.append(pickle.loads(make)(keys))


def _call(method: str, *arguments: object) -> Any:
    return getattr(_resident[0], method)(*arguments)


class ParallelEngine:
    """A SimPy engine that starts in this process, and stays if its job is short or cannot be sent.

    A running event loop cannot be sent, so each worker has a pool of its own and keeps its seeds.
    """

    traces = None

    def __init__(self, make: Callable[[Ints], SimPyEngine], keys: Ints, workers: int) -> None:
        self._make, self._keys, self._workers = make, keys, min(workers, len(keys))
        self._local: SimPyEngine | None = make(keys)
        self._pools: list[Executor] = []
        self._steps = 0
        weakref.finalize(self, _close, self._pools)

    def prepare(self, steps: int) -> None:
        if self._local and self._workers > 1 and steps * len(self._keys) >= WORTH_PROCESSES:
            try:
                self._start_workers()
            except Exception:  # the agent holds what cannot be pickled, or this process may start no other
                _close(self._pools)
                self._workers = 1
                return
            self._local = None
            self._everywhere(_call, "advance", self._steps, None)  # the same draws give the same steps again

    def _start_workers(self) -> None:
        make, settling = _pickled(self._make), []
        for keys in np.array_split(self._keys, self._workers):
            self._pools.append(open_pool(1))
            settling.append(self._pools[-1].submit(_settle, make, keys))
        for future in settling:
            future.result()

    def _everywhere(self, function: Callable[..., Any], *arguments: object) -> list[Any]:
        try:
            return [future.result() for future in [pool.submit(function, *arguments) for pool in self._pools]]
        except BaseException as error:
            _close(self._pools)
            if isinstance(error, BrokenExecutor):
                raise InputError("a worker process died: the learner crashed, or ran out of memory") from None
            raise

    def advance(self, steps: int, progress: Callable[[float], None] | None) -> None:
        self._steps += steps
        if self._local:
            self._local.advance(steps, progress)
            return
        size = max(1, SLICE_STEPS * self._workers // len(self._keys))
        for done in range(0, steps, size):
            self._everywhere(_call, "advance", min(size, steps - done), None)
            if progress:
                progress(min(1, (done + size) / steps))

    def _gather(self, method: str, *arguments: object) -> Any:
        if self._local:
            return getattr(self._local, method)(*arguments)
        return np.concatenate(self._everywhere(_call, method, *arguments))

    def values(self) -> Floats:
        return np.asarray(self._gather("values"))

    def visits(self) -> Ints:
        return np.asarray(self._gather("visits"))

    def tally(self, name: str) -> Floats:
        return np.asarray(self._gather("tally", name))


def _close(pools: list[Executor]) -> None:
    for pool in pools:
        close_pool(pool)
