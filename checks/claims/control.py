"""Where Q-learning and SARSA end up."""

import numpy as np

from checks.claims.claim import Case, answer, planted, say
from checks.claims.exact import same, sameness
from checks.claims.problems import EPSILON, MU, PI, dense, grid, load
from checks.claims.results import Evidence
from checks.claims.statistical import limit, misses, reaches, sample, usually
from checks.claims.targets import behavior_mean
from harness.experiment import Experiment
from harness.learner import Learner
from harness.rules import RULES
from harness.runs import Result
from mdps.arrays import Floats, Ints
from mdps.model import MDP

GLIE_STEPS, GLIE_TOLERANCE = 300_000, 0.15  # exploration fades, so the error does only like n^-1/4
CLIFF_STEPS = 60_000  # by when both learners' paths have settled
EDGE_PATH, BESIDE_THE_CLIFF = 13, 10  # steps of the shortest path, and those of them next to the cliff


def q_learning_converges(seed: int) -> Case:
    own = reaches("Acting ε-greedily, it reaches q*", dense("q-learning", epsilon=EPSILON), seed)
    fixed = reaches("Under a fixed behavior policy, it reaches q*", dense("q-learning", behavior=MU), seed)
    double = reaches(
        "Double Q-learning reaches q* too", dense("double-q", epsilon=EPSILON), seed, steps=200_000
    )
    faulty = dense(planted("q-learning", behavior_mean), behavior=MU)
    return Case(
        [own, fixed, double],
        [reaches("The target averages over the behavior's actions", faulty, seed)],
        [
            answer(
                "Which policy does Q-learning's target stand for, and does it match the behavior?",
                say(
                    own,
                    fixed,
                    yes="the greedy policy, which does not match: it reaches q* under either behavior, "
                    "so it is off-policy",
                    no="not the greedy policy: this Q-learning does not reach q*",
                ),
            )
        ],
    )


def sarsa_fixed_epsilon(seed: int) -> Case:
    ends = reaches(f"With ε = {EPSILON}, SARSA reaches q_ε", dense("sarsa", epsilon=EPSILON), seed)
    apart = misses("That is measurably not q*", ends, limit(dense("q-learning")))
    expected = reaches("Expected SARSA reaches q_ε too", dense("expected-sarsa", epsilon=EPSILON), seed)
    faulty = dense(planted("sarsa", RULES["q-learning"].target), epsilon=EPSILON)
    return Case(
        [ends, apart, expected],
        [reaches("The target takes the maximum", faulty, seed)],
        [
            answer(
                "Which policy does SARSA's target stand for, and does it match the behavior?",
                say(
                    ends,
                    yes="the ε-greedy policy that it follows, so it is on-policy: it reaches q_ε",
                    no="not the one that it follows: this SARSA does not reach q_ε",
                ),
            ),
            answer("With a fixed ε, does SARSA reach q*?", say(apart, yes="no", no="yes")),
        ],
    )


def sarsa_glie(seed: int) -> Case:
    experiment = dense("sarsa", epsilon="glie")
    ends = reaches(
        "With ε(s) = min(1, 5/√n(s)), SARSA reaches q*",
        experiment,
        seed,
        steps=GLIE_STEPS,
        tolerance=GLIE_TOLERANCE,
    )
    stuck = dense("sarsa", epsilon=EPSILON)
    return Case(
        [ends],
        [reaches("ε never fades", stuck, seed, end=limit(experiment), tolerance=GLIE_TOLERANCE)],
        [
            answer(
                "Does SARSA reach q* if exploration fades slowly enough (GLIE)?",
                say(ends, yes="yes", no="no"),
            )
        ],
    )


def sarsa_to_td0(seed: int) -> Case:
    td0 = grid("td0-q", behavior=PI)
    alike = same(
        "With its policy held fixed, SARSA is TD(0)",
        {"SARSA": grid("sarsa", behavior=PI), "TD(0)": td0},
        seed,
    )
    ends = reaches("It then reaches q_π", dense("sarsa", policy=PI), seed)
    return Case(
        [alike, ends],
        [same("The policy is still derived from Q", {"SARSA": grid("sarsa"), "TD(0)": td0}, seed)],
        [
            answer(
                "What would you modify in SARSA to get TD(0) for q_π?",
                "the edit tried: choose A and A' from the given π, in place of a policy derived from Q",
                f"against TD(0): {sameness(alike)}",
                say(ends, yes="correct: it reaches q_π", no="not correct: it does not reach q_π"),
            )
        ],
    )


def cliff_walking(seed: int) -> Case:
    mdp = load("cliff-walking")
    q_learning, sarsa = (
        sample(
            Experiment(mdp, Learner(rule, alpha="100/(200+n)", epsilon=0.1), 1.0),
            CLIFF_STEPS,
            seed,
            returns=True,
        )
        for rule in ("q-learning", "sarsa")
    )

    def safer(statement: str, result: Result) -> Evidence:
        steps, edges = _greedy_paths(mdp, result.tables)
        detail = (
            f"the median path takes {np.median(steps):g} steps, {np.median(edges):g} of them beside the cliff"
        )
        hits = (steps < mdp.n_states) & (edges < BESIDE_THE_CLIFF)
        return usually(statement, hits, detail, [result], seed, share=0.5)

    steps, _ = _greedy_paths(mdp, q_learning.tables)
    detail = f"the median path takes {np.median(steps):g} steps"
    edge = usually(
        "Q-learning's greedy path is the 13-step edge", steps == EDGE_PATH, detail, [q_learning], seed
    )
    safe = safer("SARSA's greedy path keeps further from the cliff", sarsa)
    earned = sarsa.mean_reward, q_learning.mean_reward
    detail = f"an episode earns SARSA {earned[0].mean():.1f} and Q-learning {earned[1].mean():.1f}"
    earns = usually(
        "SARSA earns more while learning", earned[0] > earned[1], detail, [sarsa, q_learning], seed, share=0.5
    )
    return Case(
        [edge, safe, earns],
        [safer("Q-learning stands in for SARSA", q_learning)],
        [
            answer(
                "What difference does on-policy against off-policy make on the cliff, with ε = 0.1?",
                "Q-learning's path: " + say(edge, yes="the shortest, along the edge", no="not the shortest"),
                "SARSA's: " + say(safe, yes="a safer one", no="not a safer one"),
                "earns more while learning: " + say(earns, yes="SARSA", no="Q-learning"),
            )
        ],
    )


def _greedy_paths(mdp: MDP, tables: Floats) -> tuple[Ints, Ints]:
    """[seed]: the greedy path's steps (the number of states if it circles), and those beside the cliff."""
    assert mdp.grid
    beside = np.isin(np.arange(mdp.n_states), mdp.grid.cells[-2, 1:-1])
    seeds = np.arange(len(tables))
    state = np.full(len(seeds), mdp.start.argmax())
    steps, edges = np.zeros_like(seeds), np.zeros_like(seeds)
    for _ in range(mdp.n_states):
        going = ~mdp.terminal[state]
        steps, edges = steps + going, edges + beside[state]
        pair = state * mdp.n_actions + tables[seeds, state].argmax(axis=1)
        state[going] = mdp.next_state[mdp.first[pair[going]]]
    return steps, edges
