"""The learners. Each is one target function and one record in `RULES`; everything else derives from those.

A target is called for steps that did not terminate; after termination the target is the reward. The Monte
Carlo targets are called for every step, last to first, with that step's own state and action. The record's
`agent` says what is done with the target: one update, an n-step return, traces, or planning.
"""

from dataclasses import dataclass, replace
from enum import Enum

from harness.core.agents import OneStep, Target, TwoTables
from harness.core.eligibility import KINDS, CutTraces, Traces
from harness.core.long_returns import MonteCarlo, NStep
from harness.core.planning import Dyna
from harness.parameters import Parameter as Parameter
from harness.tags import Tag


def td0(agent: OneStep, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ v(s')"""
    return reward + discount * agent.v(next_state)


def sarsa(agent: OneStep, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ q(s', a')"""
    return reward + discount * agent.q(next_state, next_action)


def expected_sarsa(
    agent: OneStep, reward: float, discount: float, next_state: int, next_action: int
) -> float:
    """r + γ Σ π(a'|s') q(s', a')"""
    return reward + discount * agent.expected_q(next_state)


def q_learning(agent: OneStep, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ max q(s', ·)"""
    return reward + discount * agent.max_q(next_state)


def double_q(agent: TwoTables, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ q₂(s', argmax q₁(s', ·))"""
    best = agent.best_action(agent.updated, next_state)
    return reward + discount * agent.half_q(1 - agent.updated, next_state, best)


def sampled(agent: OneStep, reward: float, discount: float, next_state: int, next_action: int) -> float:
    """r + γ q(s', a'), a' drawn from π and not taken"""
    drawn = agent.policy.pick(next_state, agent.target_draws.draw())
    return reward + discount * agent.q(next_state, drawn)


def ratio(agent: OneStep, state: int, action: int) -> float:
    """ρ = π(a|s) / μ(a|s)"""
    rho: float = agent.policy.probability(state, action) / agent.behavior.probability(state, action)
    return rho


def weighted_sarsa(
    agent: OneStep, reward: float, discount: float, next_state: int, next_action: int
) -> float:
    """r + γ ρ' q(s', a'), a' from μ"""
    return reward + discount * ratio(agent, next_state, next_action) * agent.q(next_state, next_action)


def monte_carlo(agent: MonteCarlo, reward: float, discount: float, state: int, action: int) -> float:
    """G"""
    agent.gain = reward + discount * agent.gain
    return agent.gain


def weighted_monte_carlo(agent: MonteCarlo, reward: float, discount: float, state: int, action: int) -> float:
    """ρ G, ρ the product of the ratios to the episode's end"""
    agent.weight *= ratio(agent, state, action)
    return agent.weight * monte_carlo(agent, reward, discount, state, action)


# Unless a policy needs the maximum, these run without it, as keeping it would take a third of their time.
_WITHOUT_MAXIMUM = td0, sarsa, expected_sarsa, sampled, weighted_sarsa, monte_carlo, weighted_monte_carlo


class Aim(Enum):
    """Whose values a rule learns, which settles the policies that it takes and its fixed point."""

    FIXED = "a fixed π that it follows"
    OWN = "whichever policy it follows"
    TARGET = "a π that may differ from the behavior"
    REWEIGHTED = "a fixed π, from a fixed μ"
    OPTIMAL = "the optimal policy"


@dataclass(frozen=True)
class Rule:
    """A learner: its update rule, and all that is needed to set it up, run it and judge it."""

    name: str
    target: Target
    aim: Aim
    agent: type[OneStep] = OneStep
    needs_next_action: bool = False
    compilable: bool = True
    behavior: str | None = None  # the default policies; None follows the other one
    policy: str | None = None
    learns_v: bool = False
    parameters: tuple[Parameter, ...] = ()
    source: str = ""

    @property
    def tags(self) -> frozenset[Tag]:
        own = {Tag.STATE_VALUES: self.learns_v, Tag.NEXT_ACTION: self.needs_next_action}
        return self.agent.tags | {tag for tag, applies in own.items() if applies}

    @property
    def episodic(self) -> bool:
        """Whether it learns only from whole episodes."""
        return Tag.MONTE_CARLO in self.agent.tags

    @property
    def may_read_maximum(self) -> bool:
        return self.target not in _WITHOUT_MAXIMUM or self.agent not in (OneStep, MonteCarlo, NStep, Traces)

    @property
    def limit(self) -> str:
        """Its fixed point, in words."""
        letter = "v" if self.learns_v else "q"
        if self.aim is Aim.OPTIMAL:
            return f"{letter}*"
        if self.aim in (Aim.FIXED, Aim.REWEIGHTED):
            return f"{letter}_π"
        return f"{letter}_ε for a fixed ε, {letter}* if ε fades, {letter}_π for a fixed π"


FIRST_VISIT = Parameter("first_visit", False, "Use only the first visit to an entry in each episode.")
EXPLORING_STARTS = Parameter("exploring_starts", False, "Begin each episode with a random state and action.")
N = Parameter("n", 4, "How many rewards a return holds before it bootstraps.", least=1)
LAMBDA = Parameter("lambda", 0.8, "How slowly the eligibility traces decay.", most=1)
ELIGIBILITY = Parameter("eligibility", "accumulating", "The kind of eligibility trace.", choices=KINDS)
PLANNING = Parameter("planning", 5, "Updates on imagined steps after each real one.")

_EXPLORING = "epsilon-greedy:0.1"
_BOOK = "Sutton and Barto (2018), section"

RULES = {
    rule.name: rule
    for rule in (
        Rule("td0-v", td0, Aim.FIXED, learns_v=True, policy="uniform", source="Sutton (1988)"),
        Rule("td0-q", sarsa, Aim.FIXED, needs_next_action=True, policy="uniform", source=f"{_BOOK} 6.4"),
        Rule("sarsa", sarsa, Aim.OWN, needs_next_action=True, behavior=_EXPLORING,
             source="Rummery and Niranjan (1994)"),
        Rule("expected-sarsa", expected_sarsa, Aim.TARGET, behavior=_EXPLORING,
             source="van Seijen and others (2009)"),
        Rule("q-learning", q_learning, Aim.OPTIMAL, behavior=_EXPLORING, source="Watkins (1989)"),
        Rule("double-q", double_q, Aim.OPTIMAL, TwoTables, behavior=_EXPLORING, source="van Hasselt (2010)"),
        Rule("off-policy-sampled", sampled, Aim.TARGET, behavior="uniform", policy="episodic:glie",
             source=f"a sample of the target in {_BOOK} 6.6"),
        Rule("off-policy-td0", weighted_sarsa, Aim.REWEIGHTED, needs_next_action=True,
             behavior="uniform", policy="optimal:0.7", source="Precup, Sutton and Singh (2000)"),
        Rule("mc", monte_carlo, Aim.FIXED, MonteCarlo, learns_v=True, policy="uniform",
             parameters=(FIRST_VISIT,), source=f"{_BOOK} 5.1"),
        Rule("off-policy-mc", weighted_monte_carlo, Aim.REWEIGHTED, MonteCarlo, learns_v=True,
             behavior="uniform", policy="optimal:0.7", parameters=(FIRST_VISIT,), source=f"{_BOOK} 5.5"),
        Rule("mc-control", monte_carlo, Aim.OWN, MonteCarlo, behavior=_EXPLORING,
             parameters=(FIRST_VISIT, EXPLORING_STARTS), source=f"{_BOOK}s 5.3 and 5.4"),
        Rule("n-step-td", td0, Aim.FIXED, NStep, learns_v=True, policy="uniform",
             parameters=(N,), source=f"{_BOOK} 7.1"),
        Rule("n-step-sarsa", sarsa, Aim.OWN, NStep, needs_next_action=True, behavior=_EXPLORING,
             parameters=(N,), source=f"{_BOOK} 7.2"),
        Rule("td-lambda", td0, Aim.FIXED, Traces, learns_v=True, policy="uniform",
             parameters=(LAMBDA, ELIGIBILITY), source="Sutton (1988)"),
        Rule("sarsa-lambda", sarsa, Aim.OWN, Traces, needs_next_action=True, behavior=_EXPLORING,
             parameters=(LAMBDA, ELIGIBILITY), source="Rummery and Niranjan (1994)"),
        Rule("watkins-q-lambda", q_learning, Aim.OPTIMAL, CutTraces, behavior=_EXPLORING,
             parameters=(LAMBDA, replace(ELIGIBILITY, choices=KINDS[:2])), source="Watkins (1989)"),
        Rule("dyna-q", q_learning, Aim.OPTIMAL, Dyna, behavior=_EXPLORING,
             parameters=(PLANNING,), source="Sutton (1990)"),
    )
}  # fmt: skip


def parameters() -> dict[str, Parameter]:
    """Every parameter that some learner takes, as the first such learner has it."""
    found: dict[str, Parameter] = {}
    for rule in RULES.values():
        for parameter in rule.parameters:
            found.setdefault(parameter.name, parameter)
    return found


def learners_with(parameter: str) -> list[str]:
    return [name for name, rule in RULES.items() if any(own.name == parameter for own in rule.parameters)]
