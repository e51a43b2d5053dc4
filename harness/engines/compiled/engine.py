"""The compiled engine: many seeds of an experiment, on all cores."""

import re
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from harness.assembly import Logging, assemble, tally_of, world_of
from harness.core.draws import stream_keys
from harness.core.steps import StepRing
from harness.core.tallies import EpisodeLog
from harness.custom import UserRule
from harness.engines.compiled.memory import Arena
from harness.engines.compiled.user_rules import NotCompilable, compiled_target
from harness.engines.lanes import Lane, UntilLogged, lane_of
from harness.engines.simpy.engine import SimPyEngine
from harness.engines.timed_lanes import TimedLane, timed_lane_of
from harness.experiment import Experiment
from mdps.arrays import Floats, Ints
from mdps.errors import InputError

INTERLEAVED = 4  # seeds that share a core at one time
WORTH_SPECIALISING = 300_000_000  # steps; a shorter job would not win back the time to compile
TRIAL_STEPS = 2000  # for which a user's rule is run both ways: a hundredth of a second
BRIEF = 20_000  # steps, which take less time than starting a thread
SLICE_SECONDS = 0.1  # compiled code cannot be interrupted, so it runs in slices
FIRST_SLICE, SLICE_GROWTH = 256, 16  # steps, and how fast a slice grows toward that time


def drive(
    arena: Arena,
    seeds: int,
    steps: int,
    workers: int,
    progress: Callable[[float], None] | None,
    writes: int = 1,
) -> None:
    """Step every seed; a step may write up to `writes` entries.

    Seeds share nothing that changes, so the number of workers cannot affect a result.
    """
    if steps * seeds * writes <= BRIEF:
        return arena.step(range(seeds), steps)
    arena.compile()  # here, and not in every thread at once
    count = min(seeds, workers * -(-seeds // (workers * INTERLEAVED)))
    groups = iter([range(seeds * i // count, seeds * (i + 1) // count) for i in range(count)])
    done, stop = [0] * workers, threading.Event()

    def work(worker: int) -> None:
        for group in groups:  # one iterator for all workers, so each group goes to one of them
            left, size = steps, max(1, FIRST_SLICE // writes)
            while left and not stop.is_set():
                taken, began = min(size, left), time.perf_counter()
                arena.step(group, taken)
                left, done[worker] = left - taken, done[worker] + taken
                if taken == size and time.perf_counter() - began < SLICE_SECONDS / SLICE_GROWTH:
                    size *= SLICE_GROWTH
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
        self._seeds, self._workers, self._writes = len(keys), workers, experiment.writes_per_update
        target, width = experiment.rule.target, experiment.entries.size // experiment.seen.n_states
        self._is_users = isinstance(target, UserRule)
        parts = assemble(experiment, compiled_target(target, width) if isinstance(target, UserRule) else None)
        self._agent, self._tally = parts.agent, tally_of(parts, logging)
        lane: Lane | TimedLane
        if experiment.timing.needs_clock:
            lane = timed_lane_of(experiment, parts, world_of(experiment), self._tally, StepRing.of)
        else:
            lane = lane_of(experiment, parts, world_of(experiment), self._tally, tallies, StepRing.of)
        self._arena = Arena(
            UntilLogged(lane, self._tally) if isinstance(self._tally, EpisodeLog) else lane, keys
        )

    def prepare(self, steps: int) -> None:
        if steps * self._seeds >= WORTH_SPECIALISING:
            self._arena.specialise()

    def advance(self, steps: int, progress: Callable[[float], None] | None) -> None:
        try:
            drive(self._arena, self._seeds, steps, self._workers, progress, self._writes)
        except (ArithmeticError, AssertionError, IndexError, ValueError) as error:
            if not self._is_users:
                raise
            raise InputError(
                f"your rule raised {type(error).__name__}: {error}. To see its line, use --engine simpy"
            ) from error

    def values(self) -> Floats:
        return self._arena.table(self._agent.table.values)

    def visits(self) -> Ints:
        return self._arena.table(self._agent.updates.each)

    def tally(self, name: str) -> Floats:
        member = getattr(self._tally, name)
        is_table = isinstance(member, np.ndarray)
        return np.array(self._arena.table(member) if is_table else self._arena.field(self._tally, name))


def why_not_compiled(experiment: Experiment, rule: UserRule) -> str | None:
    """Try a user's rule: compile it, and see that a short run gives the bits that Python gives."""
    keys = stream_keys(0, 0)[None]
    try:
        compiled = CompiledEngine(experiment, keys, False, 1, None)
    except NotCompilable as error:
        return str(error)
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled.advance(0, None)
    except Exception as error:  # Numba refuses code with errors of many kinds
        file = Path(rule.function.__code__.co_filename).name
        lines = re.findall(rf'{re.escape(file)}", line (\d+)', str(error))
        return f"Numba cannot compile your rule{f', at line {lines[0]}' if lines else ''}"
    python = SimPyEngine(experiment, keys, False, False, None)
    python.advance(TRIAL_STEPS, None)  # first, so that an error in the rule is shown with its line
    with suppress(InputError):
        compiled.advance(TRIAL_STEPS, None)
        if np.array_equal(compiled.values(), python.values(), equal_nan=True):
            return None
    return "your rule gives other bits when Numba compiles it"
