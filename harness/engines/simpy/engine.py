"""The SimPy engine: the seeds of an experiment in plain Python, one after another."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from harness.assembly import Logging, Parts, assemble, tally_of, world_of
from harness.core.draws import Purpose
from harness.core.steps import Step, StepDeque
from harness.core.tables import Table, WatchedTable
from harness.core.tallies import EpisodeLog, Tally
from harness.core.worlds import World
from harness.custom import GlobalDraws
from harness.engines.lanes import UntilLogged, lane_of
from harness.engines.lists import on_lists
from harness.engines.simpy.loop import Loop
from harness.experiment import Experiment
from harness.trace import Event
from harness.user_agents import UserAgent
from mdps.arrays import Floats, Ints

SLICE_STEPS = 50_000  # between reports of progress: about a tenth of a second


@dataclass(slots=True)
class _Prototype:
    parts: Parts | None  # None for a user's agent
    world: World
    tally: Tally
    allowed: list[frozenset[int]]  # [state]: the actions that a user's agent may choose


class _Seed:
    """One seed's copy of the prototype, and the loop that runs it."""

    def __init__(
        self, experiment: Experiment, prototype: _Prototype,
        keys: Ints, shared: dict[int, Any], trace: bool, tallies: bool,
    ) -> None:  # fmt: skip
        own = on_lists(prototype, keys, shared, {Table: WatchedTable} if trace else None)
        self.tally = tally = own.tally
        self.trace: list[Event] = []
        self.global_draws: AbstractContextManager[None] = nullcontext()
        if experiment.runs_user_code:
            self.global_draws = GlobalDraws(int(keys[Purpose.USER]) % 2**32)
        if (parts := own.parts) is None:
            measured = tally.values if isinstance(tally, EpisodeLog) and tally.n_judged else None
            with self.global_draws:
                agent = UserAgent(experiment, keys, own.allowed, measured)
            parts = Parts(agent, agent, None)
        self.agent = parts.agent

        loop: Any
        if experiment.runs_user_code and not (experiment.timing.needs_clock or trace):
            # No result then depends on the event loop, which would take a third of the time.
            loop = lane_of(experiment, parts, own.world, tally, tallies, StepDeque)
            # A user's agent only unpacks its step, which is quickest from a plain tuple.
            loop.as_step = tuple if isinstance(loop.updater, UserAgent) else partial(tuple.__new__, Step)
        else:
            loop = Loop(experiment, parts, own.world, tally, tallies, keys, self.trace if trace else None)
        if trace:
            watched = self.agent if own.parts is None else self.agent.table
            watched.on_write = loop.record_write
        self._loop = UntilLogged(loop, tally) if isinstance(tally, EpisodeLog) else loop

    def advance(self, steps: int) -> None:
        with self.global_draws:
            if isinstance(self._loop, Loop):
                self._loop.advance(steps)
                return
            step = self._loop.step
            for _ in range(steps):
                step()

    def values(self) -> Floats:
        if isinstance(self.agent, UserAgent):
            with self.global_draws:
                return self.agent.values().ravel()
        return np.array(self.agent.table.values)

    def visits(self) -> Ints:
        return np.array(self.agent.visits if isinstance(self.agent, UserAgent) else self.agent.updates.each)


class SimPyEngine:
    def __init__(
        self, experiment: Experiment, keys: Ints, trace: bool, tallies: bool, logging: Logging | None
    ) -> None:
        parts = None if experiment.learner.agent else assemble(experiment)
        available: Any = [] if parts else experiment.seen.available
        allowed = [frozenset(np.flatnonzero(row).tolist()) for row in available]
        prototype = _Prototype(parts, world_of(experiment), tally_of(parts, logging), allowed)
        shared: dict[int, Any] = {}
        self._seeds = [_Seed(experiment, prototype, row, shared, trace, tallies) for row in keys]
        self.traces = [seed.trace for seed in self._seeds] if trace else None

    def prepare(self, steps: int) -> None:
        """SimPy runs a long job as it does a short one."""

    def advance(self, steps: int, progress: Callable[[float], None] | None) -> None:
        for index, seed in enumerate(self._seeds):
            for done in range(0, steps, SLICE_STEPS):
                seed.advance(min(SLICE_STEPS, steps - done))
                if progress:
                    progress((index + min(1, (done + SLICE_STEPS) / steps)) / len(self._seeds))

    def values(self) -> Floats:
        return np.array([seed.values() for seed in self._seeds])

    def visits(self) -> Ints:
        return np.array([seed.visits() for seed in self._seeds])

    def tally(self, name: str) -> Floats:
        return np.array([getattr(seed.tally, name) for seed in self._seeds])
