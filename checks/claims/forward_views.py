"""Episodes made by hand, and the forward views that learners with long returns must equal on them.

The returns come from `checks.returns`, and share no code with the learners.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from checks.claims.problems import generated
from checks.returns.reference import lambda_return, n_step_return
from harness.core.steps import NO_ACTION
from harness.experiment import Experiment
from harness.learner import Learner
from harness.protocol import Transition
from harness.stepping import Reference
from mdps.arrays import Floats
from mdps.model import MDP

GAMMA = 0.9
EPISODES = 4  # on each MDP, so that what one episode leaves behind shows in the next
LONGEST = 12  # steps: on five states some must recur, and a fair share of episodes are truncated

Episode: TypeAlias = list[Transition]
Targets: TypeAlias = Callable[[Episode, Floats], Floats]
"""The return of each step of an episode, from a table."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """A learner with a random table, on a generated MDP, and the episodes that it is to learn from."""

    experiment: Experiment
    episodes: list[Episode]

    def tables(self) -> Iterator[Floats]:
        """The learner's table after each step."""
        agent = Reference(self.experiment)
        for episode in self.episodes:
            for step in episode:
                agent.update(step)
                yield agent.table()

    def learned(self) -> Floats:
        *_, last = self.tables()
        return last


def lessons(learner: Learner, seed: int, *, order: str = "textbook", truncated: bool = True) -> list[Lesson]:
    """For one seed, every learner gets the same episodes. Without `truncated`, each of them terminates."""
    found = []
    for number, mdp in enumerate(generated(seed)):
        rng = np.random.default_rng([seed, number])
        episodes = [_episode(mdp, rng, truncated) for _ in range(EPISODES)]
        experiment = Experiment(mdp, learner, GAMMA, order=order, time_limit=LONGEST)
        found.append(Lesson(experiment.changed(init=rng.uniform(-1, 1, experiment.entries.shape)), episodes))
    return found


def _episode(mdp: MDP, rng: np.random.Generator, may_truncate: bool) -> Episode:
    state, action = int(rng.choice(mdp.n_states, p=mdp.start)), int(rng.integers(mdp.n_actions))
    episode: Episode = []
    while True:
        outcomes = mdp.outcomes(state, action)
        chosen = rng.choice(len(outcomes), p=[probability for probability, *_ in outcomes])
        _, next_state, reward, terminated = outcomes[chosen]
        last = terminated or len(episode) == LONGEST - 1
        terminated = terminated or (last and not may_truncate)
        next_action = NO_ACTION if terminated else int(rng.integers(mdp.n_actions))
        episode.append(
            Transition(state, action, reward, next_state, next_action, terminated, last and not terminated)
        )
        if last:
            return episode
        state, action = next_state, next_action


def entry(table: Floats, state: int, action: int) -> tuple[int, ...]:
    return (state, action)[: table.ndim]


def _columns(episode: Episode, next_values: list[float]) -> tuple[list[float], list[float], list[bool]]:
    return [step.reward for step in episode], next_values, [step.terminated for step in episode]


def _next_values(episode: Episode, table: Floats) -> list[float]:
    """v(s'), or q(s', a')."""
    return [table[entry(table, step.next_state, step.next_action)] for step in episode]


def lambda_returns(lambda_: float) -> Targets:
    def targets(episode: Episode, table: Floats) -> Floats:
        never = [False] * len(episode)
        return lambda_return(*_columns(episode, _next_values(episode, table)), never, GAMMA, lambda_)

    return targets


def cut_lambda_returns(lambda_: float) -> Targets:
    """Watkins's: each return stops, and takes the maximum, where the next action is not greedy."""

    def targets(episode: Episode, q: Floats) -> Floats:
        best = [q[step.next_state].max() for step in episode]
        explores = np.array(_next_values(episode, q)) < best
        return lambda_return(*_columns(episode, best), explores, GAMMA, lambda_)

    return targets


def offline(lesson: Lesson, targets: Targets) -> Floats:
    """The table if, after each episode, every entry moves by α (G - v), summed over its visits."""
    table, alpha = lesson.experiment.init, lesson.experiment.alpha.final
    for episode in lesson.episodes:
        change = np.zeros_like(table)
        for step, target in zip(episode, targets(episode, table), strict=True):
            visited = entry(table, step.state, step.action)
            change[visited] += alpha * (target - table[visited])
        table = table + change
    return table


def offline_replacing(lesson: Lesson, lambda_: float) -> Floats:
    """As `offline`, with replacing traces: each TD error goes only to the latest visit to an entry."""
    table, alpha = lesson.experiment.init, lesson.experiment.alpha.final
    for episode in lesson.episodes:
        change, latest = np.zeros_like(table), {}
        for t, (step, target) in enumerate(zip(episode, lambda_returns(0)(episode, table), strict=True)):
            visited = entry(table, step.state, step.action)
            latest[visited] = t
            for earlier, then in latest.items():
                change[earlier] += alpha * (GAMMA * lambda_) ** (t - then) * (target - table[visited])
        table = table + change
    return table


def n_step_method(lesson: Lesson, n: int) -> Floats:
    """Each step moves toward its n-step return, once that is known. Sutton and Barto (2018), eq. 7.2."""
    table, alpha = lesson.experiment.init.copy(), lesson.experiment.alpha.final
    for episode in lesson.episodes:
        for t, step in enumerate(episode):
            window = episode[t : t + n]
            never = [False] * len(window)
            gain = n_step_return(*_columns(window, _next_values(window, table)), never, GAMMA, n)[0]
            visited = entry(table, step.state, step.action)
            table[visited] += alpha * (gain - table[visited])
    return table


def online_lambda_return(lesson: Lesson, lambda_: float) -> Iterator[Floats]:
    """The table after each step. At each, the episode so far is learned again from its first table, with
    λ-returns that stop there. Sutton and Barto (2018), section 12.4."""
    table, alpha = lesson.experiment.init, lesson.experiment.alpha.final
    for episode in lesson.episodes:
        first, next_values = table, []
        for horizon, newest in enumerate(episode, start=1):
            next_values += _next_values([newest], table)  # Each keeps the value that it had at its own step.
            known, never = episode[:horizon], [False] * horizon
            gains = lambda_return(*_columns(known, next_values), never, GAMMA, lambda_)
            table = first.copy()
            for step, gain in zip(known, gains, strict=True):
                visited = entry(table, step.state, step.action)
                table[visited] += alpha * (gain - table[visited])
            yield table
