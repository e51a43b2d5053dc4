"""Learning one policy while following another."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

import mdps
from checks.claims.claim import Case, answer, planted, say
from checks.claims.exact import equal, same, sameness
from checks.claims.problems import EPSILON, MU, PI, dense, grid, load
from checks.claims.results import Evidence
from checks.claims.statistical import limit, reaches
from checks.claims.targets import chosen, drawn_from_behavior
from checks.learning import BEST, learn
from checks.verdicts import Verdict
from harness.experiment import Experiment
from harness.learner import Learner
from harness.policies import PolicyLike
from harness.runs import run
from mdps.logs import Log

# Where nothing is random, a pass with α = 1 is a sweep of DP, so a wrong value refutes the learner.
CERTAIN, GAMMA = "gridworld:size=3", 0.5
LARGEST = 1 / (1 - GAMMA)  # of any value there, and so of the first error
ROWS, PASSES = 2000, 16  # Enough rows to try every pair, and passes to leave an error of 3×10⁻⁵.


def off_policy_sampled(seed: int) -> Case:
    rule = "off-policy-sampled"
    fixed = reaches("With a' drawn from a fixed π, it reaches q_π", dense(rule, policy=PI, behavior=MU), seed)
    improving = dense(rule, policy="episodic:glie", behavior=MU)
    improved = reaches("With π improved after each episode, it reaches q*", improving, seed, steps=300_000)
    sides = {"greedy π": grid(rule, policy="greedy"), "Q-learning": grid("q-learning")}
    alike = same("With π greedy and refreshed at every step, it is Q-learning", sides, seed)
    faulty = dense(planted(rule, drawn_from_behavior), policy=PI, behavior=MU)
    stale = sides | {"greedy π": grid(rule, policy="episodic:0")}
    return Case(
        [fixed, improved, alike],
        [
            reaches("a' is drawn from μ", faulty, seed),
            same("π is refreshed only once an episode", stale, seed),
        ],
        [
            answer(
                "Is it correct to act by μ, and draw the a' of the target from π?",
                "for a fixed π: " + say(fixed, yes="correct, it reaches q_π", no="not correct"),
                "with π improved after each episode: "
                + say(improved, yes="correct, it reaches q*", no="not correct"),
            ),
            answer(
                "What if μ is not given, but is ε-greedy in q while π is greedy?",
                f"against Q-learning: {sameness(alike)}",
            ),
        ],
    )


def off_policy_td0(seed: int) -> Case:
    experiment = dense("off-policy-td0", policy=PI, behavior=MU)
    weighted = reaches("With the ratio, it reaches q_π", experiment, seed, steps=200_000)
    unweighted = experiment.changed(rule=planted("off-policy-td0", chosen))
    q_mu = limit(dense("td0-q", policy=MU), "q_μ")
    plain = reaches("Without the ratio, it reaches q_μ", unweighted, seed, end=q_mu)
    return Case(
        [weighted, plain],
        [reaches("The ratio is left out", unweighted, seed)],
        [
            answer(
                "What is an off-policy TD(0) update for q_π?",
                "the update tried: Q(S, A) ← Q(S, A) + α [R + γ ρ' Q(S', A') - Q(S, A)], where "
                "ρ' = π(A'|S') / μ(A'|S'), with no ratio on A",
                say(weighted, yes="correct: it reaches q_π", no="not correct: it does not reach q_π"),
                "without ρ': " + say(plain, yes="it reaches the behavior's values, q_μ", no="not q_μ"),
            )
        ],
    )


def off_policy_uses(seed: int) -> Case:
    mdp = load(CERTAIN)
    watched = _recorded(Experiment(mdp, Learner("td0-q", policy="optimal:0.8"), GAMMA), seed)
    earlier = _recorded(
        Experiment(mdp, Learner("sarsa", alpha=0.5, epsilon="max(0.3, 1-t/3000)"), GAMMA), seed
    )
    rng = np.random.default_rng(seed)
    several: dict[str, PolicyLike] = {BEST: BEST, MU: MU, "random": rng.dirichlet(np.ones(4), mdp.n_states)}
    exploring = dense("expected-sarsa", policy="greedy", epsilon=EPSILON)
    uses = {
        "from a demonstrator": _learns(
            "From a clumsy demonstrator's log, it learns q*", watched, {BEST: BEST}
        ),
        "from earlier policies": _learns(
            "From the samples of SARSA's changing policy, it learns q*", earlier, {BEST: BEST}
        ),
        "while exploring": reaches("An exploring μ teaches a deterministic π, to q*", exploring, seed),
        "several at once": _learns("One stream teaches three policies their own values", watched, several),
    }
    return Case(
        list(uses.values()),
        [_learns("The uniform policy is learned in place of the best", watched, {BEST: MU})],
        [
            answer(
                "Does off-policy learning serve the four uses that motivate it?",
                *(f"{use}: {say(evidence, yes='yes', no='no')}" for use, evidence in uses.items()),
            )
        ],
    )


def _recorded(experiment: Experiment, seed: int) -> Log:
    """The moves of a run in the event loop, with no time limit."""
    mdp, (trace,) = experiment.mdp, run(experiment, ROWS, seed=seed, trace=True).traces or ()
    moves = [(e.state, e.action, e.reward, e.next_state) for e in trace if e.kind == "move"]
    state, action, reward, next_state = map(np.array, zip(*moves, strict=True))
    terminated = mdp.terminal[next_state]
    truncated = ~terminated & (np.arange(len(moves)) == len(moves) - 1)
    return Log(
        mdp.states, mdp.actions, state, action, reward, next_state, terminated, truncated, mdp.available
    )


def _learns(statement: str, log: Log, policies: Mapping[str, PolicyLike]) -> Evidence:
    """The values learned under each name are the true ones: q* for "best", and otherwise the policy's own."""
    mdp = load(CERTAIN)
    found = learn(log, GAMMA, policies=policies, mdp=mdp, alpha=1, passes=PASSES)
    best = mdps.solve(mdp, GAMMA).q
    tables = [
        (target.q[mdp.available], np.asarray(best if target.name == BEST else target.true_q)[mdp.available])
        for target in found.targets
    ]
    evidence = equal(
        statement,
        tables,
        GAMMA**PASSES * LARGEST,
        f"after {PASSES} passes over {len(log):,} steps on {mdp.name}",
    )
    if found.uncovered.any():
        return replace(evidence, verdict=Verdict.INCONCLUSIVE, summary=found.summary)
    return replace(evidence, seeds=1, steps=len(log), engine="simpy")
