"""Look for the smallest MDP on which two settings differ."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from checks.repeat import relative
from checks.timing.results import Search
from checks.timing.sameness import Pair, describe
from checks.timing.settings import labels, repeat, split, with_episodes
from checks.verdicts import Progress
from harness.experiment import Experiment
from mdps.errors import InputError, require_count, within
from mdps.model import MDP
from mdps.wording import counted

SIZES = (1, 1), (1, 2), (2, 1), (3, 1), (2, 2), (3, 2), (4, 2), (4, 3)  # states and actions, by pairs
TRIES, SEEDS, STEPS = 8, 3, 64  # a search that finds nothing then takes a few seconds
REWARDS = 1, -1, 0, 2  # few and whole, so that the MDP found can be followed by hand
FILE = "found.csv"


class Outcome(NamedTuple):
    state: int
    action: int
    next_state: int  # one past the last state ends the episode
    probability: float
    reward: int


def find_difference(
    left: Experiment,
    right: Experiment,
    *,
    tries: int = TRIES,
    seeds: int = SEEDS,
    steps: int = STEPS,
    seed: int = 0,
    self_loops: bool = True,
    file: str = FILE,
    progress: Progress | None = None,
) -> Search:
    """Run both settings, in place of their own MDP, on generated ones of growing size.

    Each size has `tries` deterministic MDPs and then as many stochastic ones. Among the first group to show
    a difference, the earliest parting wins. `file` is what the repeat command calls the MDP.
    """
    for name, value in (("tries", tries), ("seeds", seeds), ("steps", steps)):
        require_count(name, value, 1, 100_000)
    rng = np.random.default_rng(require_count("seed", seed, 0, 2**63))
    names, (shared, _) = labels([left, right]), split([left, right])
    shared.pop("mdp", None)
    search = Search(False, "", (names[0], names[1]), shared, 0, seeds, steps)
    groups = list(product(SIZES, (1, 2)))
    for place, ((states, actions), outcomes) in enumerate(groups):
        size = f"{counted(states, 'state')} and {counted(actions, 'action')}"
        if progress:
            progress(size, place / len(groups))
        tables = dict.fromkeys(tuple(_rows(rng, states, actions, outcomes, self_loops)) for _ in range(tries))
        search, hits = replace(search, mdps=search.mdps + len(tables)), []
        for rows in tables:
            mdp = _mdp(rows, file)
            with within("a search makes its own MDPs, which these settings do not fit"):
                given = [_moved(experiment, mdp) for experiment in (left, right)]
            timed = with_episodes(given)
            for tried in range(seed, seed + seeds):
                if divergence := Pair(timed, names, tried).follow(0, steps)[0]:
                    hits.append((divergence, tried, rows, given))
        if hits:
            divergence, tried, rows, given = min(hits, key=lambda hit: hit[0].step)
            return replace(
                search,
                found=True,
                summary=f"The smallest MDP found on which they differ has {size}; the seed is {tried}. "
                + describe(divergence),
                seed=tried,
                table=_table(rows),
                divergence=divergence,
                replay=repeat(given, mdp=relative(file), seed=tried, check=False),
                mdp=given[0].mdp,
            )
    kind = "generated MDPs" if self_loops else "generated MDPs without self-loops"
    extent = f"of up to {size}, in {counted(seeds, 'run')} of {counted(steps, 'step')} on each"
    return replace(
        search, summary=f"No difference showed on {search.mdps:,} {kind} {extent}. That is not a proof."
    )


def _moved(experiment: Experiment, mdp: MDP) -> Experiment:
    if experiment.timing.idle != 0:
        raise InputError("leave out the idle action")
    return experiment.changed(mdp=mdp)


def _rows(
    rng: np.random.Generator, states: int, actions: int, outcomes: int, self_loops: bool
) -> Iterator[Outcome]:
    """The first outcome of each state's first action leads on to the next state, so that all are reached."""
    for state, action in product(range(states), range(actions)):
        successors = [s for s in range(states + 1) if self_loops or s != state]
        for outcome, reward in enumerate(rng.choice(REWARDS, outcomes, replace=False).tolist()):
            onward = action == outcome == 0 and state + 1 < states
            yield Outcome(
                state, action, state + 1 if onward else int(rng.choice(successors)), 1 / outcomes, reward
            )


def _labels(rows: tuple[Outcome, ...]) -> tuple[list[str], list[str]]:
    ends = any(row.next_state > rows[-1].state for row in rows)
    states = [f"s{state}" for state in range(rows[-1].state + 1)]
    return [*states, "end"] if ends else states, [f"a{action}" for action in range(rows[-1].action + 1)]


def _mdp(rows: tuple[Outcome, ...], name: str) -> MDP:
    states, actions = _labels(rows)
    return MDP.from_outcomes(*zip(*rows, strict=True), states=states, actions=actions, name=name)


def _table(rows: tuple[Outcome, ...]) -> str:
    states, actions = _labels(rows)
    lines = (f"{states[s]},{actions[a]},{states[s2]},{p:g},{r}\n" for s, a, s2, p, r in rows)
    return ",".join(Outcome._fields) + "\n" + "".join(lines)
