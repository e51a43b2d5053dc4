"""Maximization bias, and its cure. Sutton and Barto (2018), example 6.7."""

from dataclasses import dataclass

from checks.claims.claim import Case, answer, planted, say
from checks.claims.problems import load
from checks.claims.results import Evidence
from checks.claims.statistical import SEEDS, agrees, replayed, sample, usually
from checks.claims.targets import own_maximum
from harness.episodes import run_episodes
from harness.experiment import Experiment
from harness.learner import Learner
from harness.rules import Rule
from harness.runs import Result
from mdps.arrays import Floats

PROBLEM, ALPHA, EPSILON, EPISODES = "maximization-bias", 0.1, 0.1, 300  # as in the book
A, LEFT = 0, 0  # the start, and the bad action
TRUE_VALUE = -0.1  # of that action: the mean of every bet that follows it
EXPLORED_STEPS = 6000  # at random, by when each bet has been tried often enough to forget its first value
TOLERANCE = 0.15  # under half the bias of a maximum over the ten bets, which is about 0.35


@dataclass(frozen=True)
class _Gambler:
    """What a learner makes of the bad action."""

    learning: Result
    taken: Floats
    """[seed]: the share of episodes that begin with it."""
    explored: Result
    value: Floats
    """[seed]: its value, after a long time of acting at random."""


def _gambler(rule: str | Rule, seed: int) -> _Gambler:
    experiment = Experiment(load(PROBLEM), Learner(rule, alpha=ALPHA, epsilon=EPSILON), 1.0)
    episodes = run_episodes(experiment, EPISODES, seeds=SEEDS, seed=seed, engine="simpy")
    explored = sample(experiment.changed(epsilon=1), EXPLORED_STEPS, seed)
    taken = (episodes.first_actions == LEFT).mean(axis=1)
    return _Gambler(episodes.result, taken, explored, explored.tables[:, A, LEFT])


def _unbiased(statement: str, double: _Gambler, seed: int) -> Evidence:
    evidence = agrees(statement, double.value, TRUE_VALUE, TOLERANCE, double.explored)
    return replayed(evidence, seed, double.explored.experiment)


def _tempted_less(statement: str, double: _Gambler, single: _Gambler, seed: int) -> Evidence:
    detail = f"it begins {double.taken.mean():.0%} of episodes against Q-learning's {single.taken.mean():.0%}"
    runs = [double.learning, single.learning]
    return usually(statement, double.taken < single.taken, detail, runs, seed, share=0.5)


def maximization_bias(seed: int) -> Case:
    single, double = _gambler("q-learning", seed), _gambler("double-q", seed)
    over = usually(
        f"Q-learning overestimates the bad action by more than {TOLERANCE}",
        single.value > TRUE_VALUE + TOLERANCE,
        f"it values it at {single.value.mean():.2f}, where the truth is {TRUE_VALUE}",
        [single.explored],
        seed,
        share=0.5,
    )
    unbiased = _unbiased("Double Q-learning does not overestimate it", double, seed)
    less = _tempted_less("Double Q-learning takes the bad action less often", double, single, seed)
    one_table = _gambler(planted("double-q", own_maximum), seed)
    return Case(
        [over, unbiased, less],
        [
            _unbiased("One table both picks and values the action", one_table, seed),
            _tempted_less("The same, judged by its choices", one_table, single, seed),
        ],
        [
            answer(
                "Does a maximum over noisy values mislead Q-learning, and do two tables help?",
                "Q-learning " + say(over, yes="overestimates the bad action", no="does not overestimate"),
                "Double Q-learning: "
                + say(unbiased, less, yes="it values that action truly, and takes it less", no="no help"),
            )
        ],
    )
