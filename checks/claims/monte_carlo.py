"""Monte Carlo with a constant step size."""

import numpy as np

from checks.claims.claim import Case, answer, planted, say, undiscounted
from checks.claims.exact import ROUNDING, equal
from checks.claims.problems import DENSE, GAMMA, MU, load
from checks.claims.results import Evidence
from checks.claims.statistical import limit, reaches, sample, usually
from harness.experiment import Experiment
from harness.learner import Learner
from harness.policies import Fixed
from harness.rules import RULES
from harness.runs import run

# Short episodes and a π near μ keep the products of ratios from having heavy tails.
SHORT, PI = f"{DENSE},termination=0.5", "optimal:0.7"
SMALL, LARGE = 0.004, 0.2  # step sizes whose bands differ in width by about 7 times
BAND_STEPS = 20_000  # by when the smaller has forgotten its initial values
TRACED_STEPS = 300


def _follows_formula(statement: str, experiment: Experiment, seed: int) -> Evidence:
    """Work a run's episodes through V ← V + α (ρ G - V). No single step shows a whole return."""
    policy, behavior, mdp = experiment.policy, experiment.behavior, experiment.mdp
    assert isinstance(policy, Fixed) and isinstance(behavior, Fixed)
    result = run(experiment.changed(alpha=LARGE), TRACED_STEPS, seed=seed, trace=True)
    moves = [event for trace in result.traces or () for event in trace if event.kind == "move"]
    v = np.zeros(mdp.n_states)
    for number in range(1, result.episodes[0] + 1):
        episode = [move for move in moves if move.episode == number]
        rewards = np.array([move.reward for move in episode])
        ratios = [
            (policy.probabilities / behavior.probabilities)[move.state, move.action] for move in episode
        ]
        for t, move in reversed(list(enumerate(episode))):
            gain = rewards[t:] @ GAMMA ** np.arange(len(episode) - t)
            v[move.state] += LARGE * (np.prod(ratios[t:]) * gain - v[move.state])
    where = f"after {result.episodes[0]} episodes in the event loop"
    return equal(statement, [(result.tables[0], v)], ROUNDING, where)


def _narrows(experiment: Experiment, seed: int) -> Evidence:
    runs = [sample(experiment.changed(alpha=alpha), BAND_STEPS, seed) for alpha in (SMALL, LARGE)]
    narrow, wide = (abs(result.tables - limit(experiment).values).max(axis=1) for result in runs)
    detail = f"the median distance is {np.median(narrow):.3g} against {np.median(wide):.3g}"
    statement = f"The last table is nearer to v_π with α = {SMALL} than with α = {LARGE}"
    return usually(statement, narrow < wide, detail, runs, seed, share=0.5)


def _in_a_band(formula: Evidence, centres: Evidence, narrows: Evidence) -> list[str]:
    return [
        say(formula, yes="it follows the formula", no="it does not follow the formula"),
        say(centres, yes="it centres on v_π", no="it does not centre on v_π"),
        say(narrows, yes="it moves in a band that narrows with α", no="its band does not narrow with α"),
    ]


def mc_on_policy(seed: int) -> Case:
    experiment = Experiment(load(SHORT), Learner("mc", alpha=SMALL, policy=PI), GAMMA)
    formula = _follows_formula("Its updates are V ← V + α (G - V)", experiment, seed)
    every = reaches("Every-visit Monte Carlo centres on v_π", experiment, seed)
    first = reaches("First-visit Monte Carlo centres on v_π", experiment.changed(first_visit=True), seed)
    narrows = _narrows(experiment, seed)
    faulty = experiment.changed(rule=undiscounted("mc"))
    return Case(
        [formula, every, first, narrows],
        [_follows_formula("The return is not discounted", faulty, seed)],
        [answer("What does on-policy constant-α Monte Carlo learn?", *_in_a_band(formula, every, narrows))],
    )


def mc_off_policy(seed: int) -> Case:
    experiment = Experiment(load(SHORT), Learner("off-policy-mc", alpha=SMALL, policy=PI, behavior=MU), GAMMA)
    formula = _follows_formula("Its updates are V ← V + α (ρ G - V)", experiment, seed)
    weighted = reaches("With ρ, it centres on v_π", experiment, seed)
    narrows = _narrows(experiment, seed)
    unweighted = experiment.changed(rule=planted("off-policy-mc", RULES["mc"].target))
    v_mu = limit(experiment.changed(policy=MU), "v_μ")
    plain = reaches("Without ρ, it centres on v_μ", unweighted, seed, end=v_mu)
    return Case(
        [formula, weighted, narrows, plain],
        [reaches("ρ is left out", unweighted, seed)],
        [
            answer(
                "What does off-policy constant-α Monte Carlo learn, and is ρ needed?",
                *_in_a_band(formula, weighted, narrows),
                "without ρ: " + say(plain, yes="it centres on the behavior's values, v_μ", no="not v_μ"),
            )
        ],
    )
