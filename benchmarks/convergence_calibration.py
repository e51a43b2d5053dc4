"""How often the convergence check gives a verdict that it should not."""

import random
from collections import Counter
from functools import partial
from itertools import count

import numpy as np

from checks import converge
from examples.converge.my_learners import QLearner
from harness import RULES, Experiment, Learner, custom_rule, run
from mdps import MDP
from tests.convergence import planted

# State 0 leads to state 1, where the actions pay 0 and 1 and the episode ends.
FORK = MDP.from_outcomes([0, 0, 1, 1], [0, 1, 0, 1], 1, 1.0, [0, 0, 0, 1], [0, 0, 1, 1], states=2, actions=2)


def redrawn(q, reward, discount, next_state, next_action):
    row = q[next_state]
    return reward + discount * (random.choice(row) if random.random() < 0.3 else max(row))


def greedy(q, reward, discount, next_state, next_action):
    return reward + discount * max(q[next_state])


def undiscounted(q, reward, discount, next_state, next_action):
    return reward + max(q[next_state])


def garnet(seed):
    return f"garnet:states={2 + seed % 5},actions={2 + seed % 2},seed={seed}"


def starved(seed):
    """Any correct learner, with far too little time."""
    experiment = Experiment(garnet(seed), list(RULES)[seed % len(RULES)], 0.9)
    return converge(experiment, steps=10 ** (1 + seed % 3), seed=seed, engine="compiled")


def unhurried(seed):
    experiment = Experiment(garnet(seed), list(RULES)[seed % len(RULES)], 0.7)
    return converge(experiment, seed=seed, budget=10**8)


def own_rule(target, like, seed):
    learner = Learner(custom_rule(target, like=like), epsilon=0.3)
    return converge(Experiment(garnet(seed), learner, 0.9), steps=10, seed=seed)


def own_agent(like, seed):
    learner = Learner(like, agent=QLearner, alpha=0.1, epsilon=0.8)
    return converge(Experiment(FORK, learner, 0.9), steps=400, seed=seed, tolerance=0.14)


def at_any_scale(mistakes, as_agent, seed):
    """On a problem with rewards from 1e-9 to 1e12 on which the mistake, if any, moves the fixed point."""
    mistake = mistakes[seed % len(mistakes)]
    problems = map(planted.generated, count(1000 * (seed + 1)))
    mdp, gamma = next(one for one in problems if mistake == "right" or planted.differs(*one, mistake))
    learner = (
        Learner("q-learning", agent=planted.agent(mistake)) if as_agent else Learner(planted.rule(mistake))
    )
    return converge(Experiment(mdp, learner, gamma), seed=seed, budget=200_000)


def borderline():
    """A tolerance that 90% of seeds meet, by 100,000 others: the case in which a false pass is likeliest."""
    experiment = Experiment("garnet", Learner("q-learning", alpha="5/(4+n)", epsilon=0.5), 0.8)
    goal = converge(experiment, steps=1).goal
    tolerance = np.quantile(goal.errors(run(experiment, 2000, seeds=100_000, seed=2**40).tables), 0.9)
    return lambda seed: converge(experiment, steps=2000, seed=seed, tolerance=tolerance, engine="compiled")


def main():
    cases = [
        ("built-in learners, 10 to 1,000 steps", "fail", starved, 1000),
        ("built-in learners, length left open", "fail", unhurried, 100),
        ("a correct rule with draws of its own", "fail", partial(own_rule, redrawn, "sarsa"), 200),
        ("a correct agent", "fail", partial(own_agent, "q-learning"), 100),
        ("a correct rule, at any scale of reward", "fail", partial(at_any_scale, ["right"], False), 100),
        ("a correct agent, at any scale", "fail", partial(at_any_scale, ["right"], True), 40),
        ("a wrong rule, at any scale", "pass", partial(at_any_scale, planted.MISTAKES[:3], False), 150),
        ("a wrong agent, at any scale", "pass", partial(at_any_scale, planted.MISTAKES, True), 60),
        ("a learner that only just misses: 90% of seeds get there", "pass", borderline(), 5000),
        ("Q-learning's target, declared as SARSA", "pass", partial(own_rule, greedy, "sarsa"), 100),
        ("a target with no discount", "pass", partial(own_rule, undiscounted, "q-learning"), 100),
        ("a Q-learning agent, declared as Expected SARSA", "pass", partial(own_agent, "expected-sarsa"), 100),
    ]
    print("| `converge` on | runs | pass | inconclusive | fail | wrong verdicts |\n| --- |" + " ---: |" * 5)
    for label, wrong, check, runs in cases:
        found = Counter(check(seed).verdict.value for seed in range(runs))
        verdicts = " | ".join(str(found[name]) for name in ("pass", "inconclusive", "fail"))
        print(f"| {label} | {runs:,} | {verdicts} | {found[wrong] / runs:.2%} |", flush=True)


if __name__ == "__main__":
    main()
