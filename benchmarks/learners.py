"""Steps a second of every learner on both engines, beside a tutorial's loop and a JAX baseline.

`--jax SCRIPT` names a program that prints one JSON line for each problem, with `env` and `best_per_wall_s`.
It is run on one core and on all, and its best is taken.
"""

import argparse
import json
import os
import subprocess
import sys
import time

import gymnasium
import numpy as np

import mdps
from examples.converge.my_learners import QLearner, best_next
from harness import RULES, Experiment, Learner, Runs, Timing, custom_rule
from harness.tags import Tag

PROBLEMS = {
    "lake8": ("FrozenLake-v1", {"map_name": "8x8"}),
    "cliff": ("CliffWalking-v1", {}),
    "taxi": ("Taxi-v4", {}),
}
LARGE = "garnet:states=100000,actions=4"
ALPHA, EPSILON, GAMMA = 0.1, 0.1, 0.99
COMMAND_STEPS, COMMAND_SEEDS = 50_000_000, 48


def source(name, options):
    return ":".join(["gym", name, *(f"{key}={value}" for key, value in options.items())])


def rate(work, steps, repeats=10):
    """The best of several, in steps per wall second."""
    best = 0
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        best = max(best, steps / (time.perf_counter() - began))
    return best


def tutorial(name, options, steps=10_000):
    env, rng = gymnasium.make(name, **options), np.random.default_rng(0)
    q = np.zeros((env.observation_space.n, env.action_space.n))

    def train():
        state, _ = env.reset()
        for _ in range(steps):
            action = env.action_space.sample() if rng.random() < EPSILON else int(np.argmax(q[state]))
            next_state, reward, terminated, truncated, _ = env.step(action)
            target = reward if terminated else reward + GAMMA * np.max(q[next_state])
            q[state, action] += ALPHA * (target - q[state, action])
            state = env.reset()[0] if terminated or truncated else next_state

    return rate(train, steps)


def engine(name, mdp, learner, timing=None):
    """Moves a second, once warm: the compiled engine on all cores, SimPy on one."""
    seeds, steps, warm = (8, 2_500_000, 37_500_000) if name == "compiled" else (1, 40_000, 1)
    experiment = Experiment(mdp, learner, GAMMA, timing=timing)
    runs = Runs(experiment, seeds=seeds, engine=name, returns=False)
    runs.prepare(warm)
    if experiment.rule.tags & {Tag.TRACES, Tag.PLANNING}:  # each step writes many entries
        steps, warm = steps // 10, warm // 10
    runs.advance(warm)
    return rate(lambda: runs.advance(steps), seeds * steps * (timing.cycle if timing else 1))


def agents(mdp, learner, workers):
    """Steps a second, once the worker processes have started."""
    runs = Runs(Experiment(mdp, learner, GAMMA), seeds=8, workers=workers, returns=False)
    runs.advance(100_000)
    return rate(lambda: runs.advance(25_000), 8 * 25_000, repeats=5)


def command(mdp):
    """Steps a second of the whole process, with its start-up, solving and statistics."""
    options = {
        "gamma": GAMMA,
        "alpha": ALPHA,
        "epsilon": EPSILON,
        "steps": COMMAND_STEPS,
        "seeds": COMMAND_SEEDS,
    }
    words = [
        sys.executable,
        "-m",
        "tdcheck",
        "converge",
        mdp,
        "--json",
        *(f"--{k}={v}" for k, v in options.items()),
    ]

    def converge():
        assert json.loads(subprocess.run(words, capture_output=True).stdout)["steps"] == COMMAND_STEPS

    return rate(converge, COMMAND_STEPS * COMMAND_SEEDS, repeats=2)


def jax(script, python):
    best = dict.fromkeys(PROBLEMS, 0)
    for pin in (None, lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})):
        out = subprocess.check_output([python, "-B", script, "splitmix:random"], text=True, preexec_fn=pin)
        for line in map(json.loads, out.splitlines()):
            best[line["env"]] = max(best[line["env"]], line["best_per_wall_s"])
    return list(best.values())


def row(label, rates, baseline=()):
    cells = [f"{value / 1e6:.0f}M" if value >= 1e6 else f"{value / 1e3:.0f}k" for value in rates]
    for place, base in enumerate(baseline):
        cells[place] += f" ({rates[place] / base:.1f}×)"
    print("|", " | ".join([label, *cells, *[""] * (4 - len(cells))]), "|", flush=True)
    return rates


def heading(title):
    print(f"\n| {title} | FrozenLake 8x8 | CliffWalking | Taxi | 100,000 states |\n| --- |" + " ---: |" * 4)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jax", metavar="SCRIPT")
    parser.add_argument("--jax-python", default=sys.executable)
    options = parser.parse_args(arguments)
    names = [source(*problem) for problem in PROBLEMS.values()]
    worlds = [mdps.load(name) for name in [*names, LARGE]]
    learners = {name: Learner(name, alpha=ALPHA) for name in ["q-learning", *RULES]}
    for alpha in ("n^-0.8", "100/(100+n)"):
        learners[f"q-learning, α = {alpha}"] = Learner("q-learning", alpha=alpha)

    heading("compiled, all cores")
    baseline = row("JAX, at its best", jax(options.jax, options.jax_python)) if options.jax else ()
    row("`tdcheck converge`, Q-learning, whole process", [command(name) for name in names], baseline)
    for label, learner in learners.items():
        chosen = worlds if label in ("q-learning", "sarsa") else worlds[:3]
        row(label, [engine("compiled", mdp, learner) for mdp in chosen], baseline)

    rule = Learner(custom_rule(best_next, like="q-learning"), alpha=ALPHA)
    row("q-learning, as a user's plain rule", [engine("compiled", mdp, rule) for mdp in worlds[:3]], baseline)

    heading("a user's agent class")
    agent = Learner("q-learning", alpha=ALPHA, agent=QLearner)
    row("one core", [agents(mdp, agent, 1) for mdp in worlds[:3]])
    row("all cores", [agents(mdp, agent, None) for mdp in worlds[:3]])

    heading("SimPy, one core")
    baseline = row("tutorial loop", [tutorial(*problem) for problem in PROBLEMS.values()])
    for label, learner in learners.items():
        chosen = worlds if label in ("q-learning", "sarsa") else worlds[:3]
        row(label, [engine("simpy", mdp, learner) for mdp in chosen], baseline)
    for cycle in (4, 1):
        timing = Timing(cycle=cycle, update=1)
        ticks = [engine("simpy", mdp, learners["q-learning"], timing) for mdp in worlds[:3]]
        row(f"q-learning, world ticks at cycle {cycle}", ticks, baseline)


if __name__ == "__main__":
    main(sys.argv[1:])
