"""Run for a number of episodes, and keep a row for each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from harness.assembly import Logging
from harness.experiment import Experiment
from harness.runs import MAX_ENTRIES, Engine, Result, Runs, engine_for, seed_count
from mdps.arrays import Floats, Ints
from mdps.errors import InputError, require_count
from mdps.wording import counted

MAX_ROWS = MAX_ENTRIES // 5  # seeds × episodes; a row is the size of about five entries
MAX_EPISODE_STEPS = 10_000_000  # with no time limit, a longer episode is taken never to end
LONGEST_STAGE = 1_000_000  # steps between looks at how far each seed has got


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Learning curves. Every array is [seed, episode]."""

    returns: Floats
    """Discounted."""
    rewards: Floats
    """The plain sum."""
    lengths: Ints
    """In steps of the agent."""
    first_actions: Ints
    rms_errors: Floats
    """Of the table as the episode left it. NaN if no exact table was given, as is `largest_errors`."""
    largest_errors: Floats
    result: Result
    """Where each seed stands after its last episode. Its `steps` are those of the seed that took most."""

    def __repr__(self) -> str:
        seeds, episodes = self.returns.shape
        return f"<Episodes: {counted(seeds, 'seed')} of {counted(episodes, 'episode')}, {self.result.engine}>"


def run_episodes(
    experiment: Experiment,
    episodes: int,
    *,
    seeds: int | range = 1,
    seed: int = 0,
    engine: Engine = "auto",
    workers: int | None = None,
    exact: ArrayLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Episodes:
    """Run each seed until it has finished `episodes` episodes, on the same draws as `run`.

    Errors are measured against `exact`, a table shaped like the learner's with NaN where it is not judged.
    """
    episodes, count = require_count("episodes", episodes), seed_count(seeds)
    if count * episodes > MAX_ROWS:
        raise InputError(f"seeds × episodes is {count * episodes:,}, over the limit of {MAX_ROWS:,}")
    if experiment.time_limit is None and not experiment.mdp.terminated.any():
        raise InputError(f"no episode of {experiment.mdp.name} ever ends; give a time limit")
    logging = Logging(episodes, _judged(experiment, exact))
    engine = engine_for(engine, count * episodes * likely_length(experiment))
    runs = Runs(experiment, seeds=seeds, seed=seed, engine=engine, workers=workers, logging=logging)
    _finish(runs, episodes, progress)

    def errors(name: str) -> Floats:
        return np.full((count, episodes), np.nan) if exact is None else runs.tally(name)

    lengths = runs.tally("lengths")
    runs.steps = int(lengths.sum(axis=1).max())
    return Episodes(
        runs.tally("returns"),
        runs.tally("rewards"),
        lengths,
        runs.tally("first_actions").astype(np.int64),
        errors("rms_errors"),
        errors("largest_errors"),
        runs.result(),
    )


def likely_length(experiment: Experiment) -> int:
    """A guess at the steps of an episode, good enough to choose an engine: a few for each state."""
    guess = 4 * experiment.mdp.n_states
    return min(guess, experiment.time_limit or guess)


def _judged(experiment: Experiment, exact: ArrayLike | None) -> Floats:
    entries = experiment.entries
    if exact is None:
        return np.full(entries.shape, np.nan)
    values = np.asarray(exact, dtype=float)
    if values.shape != entries.shape:
        raise InputError(
            f"exact must have the shape of the learner's table, {entries.shape}, not {values.shape}"
        )
    judged = entries & np.isfinite(values)
    if not judged.any():
        raise InputError("exact has no finite value for any entry of the learner's table")
    return np.where(judged, values, np.nan)


def _finish(runs: Runs, episodes: int, progress: Callable[[float], None] | None) -> None:
    """Advance in stages. A seed that has finished stands still."""
    while (done := runs.tally("episodes")).min() < episodes:
        if progress:
            progress(float(done.mean()) / episodes)
        if runs.experiment.time_limit is None and runs.tally("length").max() > MAX_EPISODE_STEPS:
            raise InputError(f"an episode has not ended after {MAX_EPISODE_STEPS:,} steps; give a time limit")
        fewest = episodes - int(done.min())
        runs.advance(min(max(fewest, runs.steps // 4), LONGEST_STAGE))
