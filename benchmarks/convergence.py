"""How long `converge` takes to settle ordinary problems, with no option but γ = 0.99. Run it alone.

python -m benchmarks.convergence
"""

import time

from checks import converge
from examples.converge.my_learners import QLearner, best_next
from harness import Experiment, Learner, custom_rule

PROBLEMS = "gym:FrozenLake-v1", "gym:FrozenLake8x8-v1", "gym:Taxi-v4", "gym:CliffWalking-v1"
GAMMA = 0.99


def main() -> None:
    rule = Learner(custom_rule(best_next, like="q-learning"))
    cases = [
        (problem, label, learner, "values")
        for label, learner in (("built-in", Learner("q-learning")), ("a plain rule", rule))
        for problem in PROBLEMS
    ]
    cases.append((PROBLEMS[0], "an agent class", Learner("q-learning", agent=QLearner), "policy"))
    print("| problem | Q-learning as | criterion | verdict | steps a seed | seconds |\n" + "| --- " * 6 + "|")
    for problem, label, learner, criterion in cases:
        experiment = Experiment(problem, learner, GAMMA)
        if learner.agent is None:
            converge(experiment, criterion=criterion)  # compiles
        began = time.perf_counter()
        result = converge(experiment, criterion=criterion, seed=1)
        seconds = time.perf_counter() - began
        row = f"`{problem}`", label, criterion, result.verdict, f"{result.steps:,}", f"{seconds:.1f}"
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
