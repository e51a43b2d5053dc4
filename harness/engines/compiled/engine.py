"""The compiled engine: many seeds of an experiment, on all cores."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from harness.assembly import Logging, assemble, tally_of, world_of
from harness.core.steps import StepRing
from harness.core.tallies import EpisodeLog
from harness.engines.compiled.memory import Arena
from harness.engines.lanes import UntilLogged, lane_of
from harness.experiment import Experiment
from mdps.arrays import Floats, Ints

INTERLEAVED = 4  # seeds that share a core at one time
WORTH_SPECIALISING = 300_000_000  # steps; a shorter job would not win back the time to compile
BRIEF = 20_000  # steps, which take less time than starting a thread
SLICE_SECONDS = 0.1  # compiled code cannot be interrupted, so it runs in slices


def drive(
    arena: Arena, seeds: int, steps: int, workers: int, progress: Callable[[float], None] | None
) -> None:
    """Step every seed. Seeds share nothing that changes, so the number of workers cannot affect a result."""
    if steps * seeds <= BRIEF:
        return arena.step(range(seeds), steps)
    arena.compile()  # here, and not in every thread at once
    count = min(seeds, workers * -(-seeds // (workers * INTERLEAVED)))
    groups = deque(range(seeds * i // count, seeds * (i + 1) // count) for i in range(count))
    done, stop = [0] * workers, threading.Event()

    def work(worker: int) -> None:
        size = 256
        with suppress(IndexError):  # no group is left
            while not stop.is_set():
                group, left = groups.popleft(), steps
                while left and not stop.is_set():
                    taken, began = min(size, left), time.perf_counter()
                    arena.step(group, taken)
                    left, done[worker] = left - taken, done[worker] + taken
                    if taken == size and time.perf_counter() - began < SLICE_SECONDS / 16:
                        size *= 16
                    if progress and worker == 0:
                        progress(sum(done) / (count * steps))

    with ThreadPoolExecutor(workers) as pool:
        try:
            others = [pool.submit(work, worker) for worker in range(1, workers)]
            work(0)
            for other in others:
                other.result()
        finally:
            stop.set()


class CompiledEngine:
    traces = None

    def __init__(
        self, experiment: Experiment, keys: Ints, tallies: bool, workers: int, logging: Logging | None
    ) -> None:
        self._seeds, self._workers = len(keys), workers
        parts = assemble(experiment)
        self._agent, self._tally = parts.agent, tally_of(parts, logging)
        lane = lane_of(experiment, parts, world_of(experiment), self._tally, tallies, StepRing.of)
        self._arena = Arena(
            UntilLogged(lane, self._tally) if isinstance(self._tally, EpisodeLog) else lane, keys
        )

    def prepare(self, steps: int) -> None:
        if steps * self._seeds >= WORTH_SPECIALISING:
            self._arena.specialise()

    def advance(self, steps: int, progress: Callable[[float], None] | None) -> None:
        drive(self._arena, self._seeds, steps, self._workers, progress)

    def values(self) -> Floats:
        return self._arena.table(self._agent.table.values)

    def visits(self) -> Ints:
        return self._arena.table(self._agent.updates.each)

    def tally(self, name: str) -> Floats:
        member = getattr(self._tally, name)
        is_table = isinstance(member, np.ndarray)
        return np.array(self._arena.table(member) if is_table else self._arena.field(self._tally, name))
