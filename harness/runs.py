"""Run an experiment on many seeds, on either engine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from harness.assembly import Logging
from harness.core.draws import stream_keys
from harness.custom import UserRule
from harness.experiment import Experiment
from harness.processes import cores
from harness.trace import Trace
from mdps.arrays import Floats, Ints
from mdps.errors import InputError, require_count, unknown
from mdps.wording import counted

if TYPE_CHECKING:
    from harness.engines.compiled import CompiledEngine
    from harness.engines.simpy.engine import SimPyEngine
    from harness.engines.simpy.parallel import ParallelEngine

Engine: TypeAlias = Literal["auto", "simpy", "compiled"]

MAX_SEEDS = 100_000  # twice the 50,000 runs of Sutton and Barto's figure 6.3
MAX_ENTRIES = 100_000_000  # of tables and of held-back steps, over all seeds: a few gigabytes
MAX_TRACED_STEPS = 2_000_000  # each makes about seven events
MAX_COMPILED_REACTION = 50_000  # ticks; compiled code keeps a place for each, where an action may land
MAX_COMPILED_QUEUE = 10_000  # steps; compiled code must set the whole queue aside for every seed
WORTH_COMPILING = 200_000  # steps; SimPy is through fewer before Numba has loaded

_tried: WeakKeyDictionary[Experiment, str | None] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Where each seed stands after `steps` steps. Arrays have the seed as their first axis."""

    experiment: Experiment = field(repr=False)
    engine: str
    steps: int
    tables: Floats
    """[seed, state, action], or [seed, state] for a learner of v. NaN where there is no such entry."""
    visits: Ints
    """How often each entry was updated for a step of its own; traces and planning add nothing."""
    episodes: Ints
    total_reward: Floats
    """Summed over the finished episodes, as is `total_return`, their discounted return."""
    total_return: Floats
    traces: tuple[Trace, ...] | None = field(repr=False)

    def __repr__(self) -> str:
        return (
            f"<Result: {counted(len(self.tables), 'seed')} of {counted(self.steps, 'step')}, {self.engine}>"
        )

    @property
    def mean_reward(self) -> Floats:
        """The mean total reward of an episode; NaN for a seed that has finished none."""
        return self.total_reward / np.where(self.episodes > 0, self.episodes, np.nan)

    @property
    def mean_return(self) -> Floats:
        return self.total_return / np.where(self.episodes > 0, self.episodes, np.nan)


def why_simpy(experiment: Experiment) -> str | None:
    """Why the experiment cannot be compiled, as a clause; None if it can. A user's rule is tried out."""
    timing = experiment.timing
    if experiment.learner.agent is not None:
        return "your agent is a class"
    if timing.cycle and timing.needs_clock and experiment.longest_reaction > MAX_COMPILED_REACTION:
        return f"its costs and delays can add up to over {MAX_COMPILED_REACTION:,} ticks"
    if (timing.queue or 0) > MAX_COMPILED_QUEUE:
        return f"the queue holds over {MAX_COMPILED_QUEUE:,} steps"
    if not isinstance(experiment.rule.target, UserRule):
        return None if experiment.rule.compilable else "the rule is marked as not compilable"
    if experiment not in _tried:
        from harness.engines.compiled.engine import why_not_compiled

        _tried[experiment] = why_not_compiled(experiment, experiment.rule.target)
    return _tried[experiment]


def require_engine(experiment: Experiment, engine: Engine, trace: bool = False) -> Engine:
    """The engine that will run it: for "auto", the compiled one if that can."""
    if engine not in get_args(Engine):
        raise unknown("engine", engine, get_args(Engine))
    if engine == "simpy":
        return engine
    reason = "it records a trace" if trace else why_simpy(experiment)
    if engine == "compiled" and reason:
        raise InputError(f"this run needs the simpy engine, as {reason}")
    return "simpy" if reason else "compiled"


def seed_count(seeds: int | range) -> int:
    return require_count("seeds", len(seeds) if isinstance(seeds, range) else seeds, 1, MAX_SEEDS)


class Runs:
    """Seeds of one experiment that can be advanced in stages, with the same result as in one go.

    `seeds` is a count, or a range of run numbers. A run's draws depend on `seed` and its number alone.
    Without `returns`, episodes and rewards are not counted, which is faster.
    """

    def __init__(
        self,
        experiment: Experiment,
        *,
        seeds: int | range = 1,
        seed: int = 0,
        engine: Engine = "auto",
        workers: int | None = None,
        trace: bool = False,
        returns: bool = True,
        logging: Logging | None = None,
    ) -> None:
        count = seed_count(seeds)
        require_count("seed", seed, 0, 2**64)
        workers = cores() if workers is None else require_count("workers", workers, 1, 1024)
        held = experiment.lag + experiment.parameters.get("n", 0)
        if (entries := count * (experiment.entries.size + held)) > MAX_ENTRIES:
            raise InputError(
                f"{count} seeds need {entries:,} table entries, over the limit of {MAX_ENTRIES:,}"
            )
        engine = require_engine(experiment, engine, trace)

        self.experiment, self.seeds, self.steps, self._returns = experiment, count, 0, returns
        self.engine: Engine = engine
        keys = np.array(
            [stream_keys(seed, run) for run in (seeds if isinstance(seeds, range) else range(count))]
        )
        self._engine: CompiledEngine | SimPyEngine | ParallelEngine
        if self.engine == "compiled":
            from harness.engines import compiled

            self._engine = compiled.CompiledEngine(experiment, keys, returns, workers, logging)
        else:
            from harness.engines.simpy import engine as simpy
            from harness.engines.simpy import parallel

            make = partial(simpy.SimPyEngine, experiment, trace=trace, tallies=returns, logging=logging)
            self._engine = make(keys) if trace else parallel.ParallelEngine(make, keys, workers)

    def prepare(self, steps: int) -> None:
        """Say how long the run is going to be. A long one is worth a faster kernel from its first step."""
        self._engine.prepare(steps)

    def advance(self, steps: int, progress: Callable[[float], None] | None = None) -> None:
        """Take that many more steps on every seed."""
        total = (
            (self.steps + require_count("steps", steps, 0)) * self.seeds * (self.experiment.timing.cycle or 1)
        )
        if self._engine.traces is not None and total > MAX_TRACED_STEPS:
            raise InputError(f"a trace of {total:,} moves is over the limit of {MAX_TRACED_STEPS:,}")
        self.prepare(self.steps + steps)
        self._engine.advance(int(steps), progress)
        self.steps += int(steps)

    def tables(self) -> Floats:
        entries = self.experiment.entries
        return np.where(entries, self._engine.values().reshape(-1, *entries.shape), np.nan)

    def tally(self, name: str) -> NDArray[Any]:
        """[seed, ...]: one field of each seed's `Tally` or `EpisodeLog`."""
        return self._engine.tally(name)

    def result(self) -> Result:
        engine, shape = self._engine, self.experiment.entries.shape
        total_reward, total_return = (
            engine.tally(name) if self._returns else np.full(self.seeds, np.nan)
            for name in ("total_reward", "total_return")
        )
        return Result(
            self.experiment,
            self.engine,
            self.steps,
            self.tables(),
            engine.visits().reshape(self.seeds, *shape, -1).sum(axis=-1),
            engine.tally("episodes").astype(np.int64) if self._returns else np.zeros(self.seeds, np.int64),
            total_reward,
            total_return,
            None if engine.traces is None else tuple(map(tuple, engine.traces)),
        )


def engine_for(engine: Engine, steps: int) -> Engine:
    """Settle "auto" for that many steps in all. The engines give the same bits, so only time is at stake."""
    return "simpy" if engine == "auto" and steps < WORTH_COMPILING else engine


def run(
    experiment: Experiment,
    steps: int,
    *,
    seeds: int | range = 1,
    seed: int = 0,
    engine: Engine = "auto",
    workers: int | None = None,
    trace: bool = False,
) -> Result:
    """Take `steps` steps on each seed."""
    engine = engine_for(
        engine, require_count("steps", steps) * seed_count(seeds) * experiment.updates_per_step
    )
    runs = Runs(experiment, seeds=seeds, seed=seed, engine=engine, workers=workers, trace=trace)
    runs.advance(steps)
    return runs.result()
