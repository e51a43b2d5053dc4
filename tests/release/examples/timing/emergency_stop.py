"""As updates get slower, an agent that acts first keeps its reaction time, and stops in time more often.

This is the qualitative result of Travnik, Mathewson, Sutton and Pilarski (2018), "Reactive Reinforcement
Learning in Asynchronous Environments". They used a robot arm; this problem and its numbers are our own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import mdps
from checks.laboratory import grid
from checks.statistics import Interval, mean_interval
from harness import Experiment, Learner, Timing, run

ARM = mdps.load("emergency-stop")
CRASHED, STOPPED = map(ARM.states.index, ["crashed", "stopped"])
# The same arm, paying 1 for a stop: undiscounted, a policy's value is its chance of stopping in time.
STOPS = replace(ARM, reward=(ARM.next_state == STOPPED).astype(float))
RISK = 0.001


class Finding(NamedTuple):
    order: str
    update: int
    reaction: float
    in_time: Interval
    exact: float


def study(experiment: Experiment, steps: int, seeds: int) -> Finding:
    """Learn in the event loop, and read the reactions and the later episodes' ends from the traces."""
    result = run(experiment, steps, seeds=seeds, trace=True)
    reactions, in_time = [], []
    for trace, episodes in zip(result.traces, result.episodes, strict=True):
        reactions += [event.duration for event in trace if event.kind == "deliver"]
        ends = [event.next_state for event in trace if event.next_state in (CRASHED, STOPPED)]
        in_time.append(np.mean(np.equal(ends[episodes // 4 : episodes], STOPPED)))

    # SARSA's limit is the best policy that explores as it does.
    limit = mdps.solve(experiment.seen, experiment.discount, epsilon=experiment.learner.epsilon)
    stops = mdps.delayed(STOPS, 1, cycle=experiment.timing.cycle, reaction=experiment.reaction)
    exact = mdps.evaluate(stops.mdp, limit.probabilities, 1).start_value
    order, update = str(experiment.order), experiment.timing.update
    return Finding(order, update, np.mean(reactions), mean_interval(in_time, RISK), exact)


def findings(updates=(0, 1, 2, 3), steps: int = 1500, seeds: int = 10) -> list[Finding]:
    sarsa = Experiment(ARM, Learner("sarsa", epsilon=0.05), 0.95, timing=Timing(cycle=4, choose=1))
    settings = grid(sarsa, order=["choose-first", "act-first"], update=updates)
    return [study(experiment, steps, seeds) for experiment in settings]


if __name__ == "__main__":
    print(f"{'order':14}{'update':>6}{'reaction':>10}   {'stopped in time':26}exact")
    for order, update, reaction, in_time, exact in findings():
        print(f"{order:14}{update:6}{reaction:10.0f}   {in_time!s:26}{exact:.4f}")
