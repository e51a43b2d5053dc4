"""A check, by sampling, that an environment does what its table says.

Whatever the table rules out is refused on sight. Frequencies are judged by a likelihood ratio against the
uniform mixture of all other distributions. If the table is right, that ratio is a martingale of mean 1, so by
Ville's inequality it passes 1/δ with probability at most δ, however the actions were chosen.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from mdps.arrays import Floats
from mdps.errors import InputError
from mdps.model import MDP
from mdps.policies import epsilon_greedy, uniform_policy

STEPS = 2000  # Enough to show a wrapper's changes, in a few hundredths of a second.
EPISODE_STEPS = 100  # A new episode then, so that no trap holds the sample.
RESETS = 100  # Enough to meet every likely start.
FALSE_ALARM = 1e-9  # So small that a faithful table is in practice never refused.
_ADVICE = "To use the table regardless, call mdps.from_p on it"

Outcome: TypeAlias = tuple[str, float, bool]  # Next state, reward, terminated.


def only_start(env: Any) -> Any:
    """The state in which every episode starts."""
    with _running():
        starts = {env.reset(seed=seed)[0] for seed in range(RESETS)}
    if len(starts) > 1:
        raise InputError(
            "episodes start at random, but the environment does not say how; "
            "set its initial_state_distrib to the probabilities [state], or pass start= to mdps.from_gym"
        )
    return starts.pop()


def require_agreement(env: Any, mdp: MDP, *, judge_starts: bool = True) -> None:
    """Raise unless `step`, and `reset` if it is judged, behave like draws from `mdp`. This uses `env` up."""
    with _running():
        starts, seen = _sample(env, mdp, judge_starts)
    threshold = math.log((len(seen) + 1) / FALSE_ALARM)
    start = {mdp.states[state]: mdp.start[state] for state in np.flatnonzero(mdp.start)}
    tallies: list[tuple[str, Counter[Any], Mapping[Any, float]]] = []
    if judge_starts:
        tallies.append(("reset", starts, start))
    tallies += [(_place(mdp, *pair), counts, _chances(mdp, *pair)) for pair, counts in seen.items()]
    for place, counts, chances in tallies:
        if _log_evidence(counts, chances) > threshold:
            worst = max(chances, key=lambda outcome: abs(counts[outcome] / counts.total() - chances[outcome]))
            raise InputError(
                f"{place} gave {_words(worst)} in {counts[worst]} of {counts.total()} tries, "
                f"but the table gives that probability {chances[worst]:.4g}. {_ADVICE}"
            )


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"cannot run the environment through Gymnasium's reset and step to check its table "
            f"({type(error).__name__}: {error}). {_ADVICE}"
        ) from error


def _sample(
    env: Any, mdp: MDP, judge_starts: bool
) -> tuple[Counter[str], dict[tuple[int, int], Counter[Outcome]]]:
    rng = np.random.default_rng(0)
    index = {label: state for state, label in enumerate(mdp.states)}
    chances = cache(lambda state, action: _chances(mdp, state, action))
    starts: Counter[str] = Counter()
    seen: dict[tuple[int, int], Counter[Outcome]] = defaultdict(Counter)

    def reset(seed: int | None = None) -> int:
        label = str(env.reset(seed=seed)[0])
        if label not in index:
            raise InputError(
                f"reset gave {label}, which is not a state of the table; does a wrapper change it?"
            )
        if judge_starts and not mdp.start[index[label]]:
            raise InputError(f"reset gave state {label}, which is not one of the table's start states")
        starts[label] += 1
        return index[label]

    reset(seed=0)
    for _ in range(RESETS):
        reset()
    # Random play seldom gets far, so half of the steps head for the rewards.
    for policy in (uniform_policy(mdp), _purposeful(mdp)):
        cumulative, state, age = policy.cumsum(axis=1), reset(), 0
        for draw in rng.random(STEPS // 2):
            action = int(cumulative[state].searchsorted(draw * cumulative[state, -1], side="right"))
            observation, reward, terminated, truncated, _ = env.step(int(mdp.actions[action]))
            found = str(observation), float(reward), bool(terminated)
            listed = next((known for known in chances(state, action) if _same(known, found)), None)
            if listed is None:
                raise InputError(
                    f"{_place(mdp, state, action)} gave {_words(found)}, which the table P does not list; "
                    f"does a wrapper or hidden state change it? {_ADVICE}"
                )
            seen[state, action][listed] += 1
            over = terminated or truncated or age == EPISODE_STEPS
            state, age = (reset(), 0) if over else (index[listed[0]], age + 1)
    return starts, seen


def _purposeful(mdp: MDP) -> Floats:
    """Mostly greedy, in values that look a few dozen steps ahead."""
    v = np.zeros(mdp.n_states)
    for _ in range(40):
        target = mdp.reward + 0.95 * v[mdp.next_state] * ~mdp.terminated
        q = np.bincount(mdp.pair, mdp.probability * target, mdp.available.size).reshape(mdp.available.shape)
        v = np.where(mdp.terminal, 0, q.max(axis=1, where=mdp.available, initial=-np.inf))
    return epsilon_greedy(mdp, np.asarray(q, dtype=float), 0.2)


def _chances(mdp: MDP, state: int, action: int) -> dict[Outcome, float]:
    chances: dict[Outcome, float] = {}
    for probability, next_state, reward, terminated in mdp.outcomes(state, action):
        outcome = mdp.states[next_state], reward, terminated
        outcome = next((known for known in chances if _same(known, outcome)), outcome)
        chances[outcome] = chances.get(outcome, 0) + probability
    return chances


def _same(one: Outcome, other: Outcome) -> bool:
    """Equal, but for a reward that has been through single precision."""
    return one[::2] == other[::2] and math.isclose(one[1], other[1], rel_tol=1e-6)


def _log_evidence(counts: Counter[Any], chances: Mapping[Any, float]) -> float:
    mixture = math.lgamma(len(chances)) - math.lgamma(len(chances) + counts.total())
    return mixture + sum(math.lgamma(n + 1) - n * math.log(chances[outcome]) for outcome, n in counts.items())


def _place(mdp: MDP, state: int, action: int) -> str:
    return f"in state {mdp.states[state]}, step({mdp.actions[action]})"


def _words(outcome: Outcome | str) -> str:
    if isinstance(outcome, str):
        return f"state {outcome}"
    return f"state {outcome[0]}, reward {outcome[1]:g} and terminated={outcome[2]}"
