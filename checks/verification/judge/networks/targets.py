"""The reference targets, as sums that can be shown. `checks.returns` has the same equations over arrays.

    n steps:   G_t = r_t + γ r_{t+1} + ... + γ^n v(s_{t+n})
    λ-return:  G_t = r_t + γ (1 - λ) v(s_{t+1}) + γ λ G_{t+1}

G_{t+1} is the program's own target for the next step. So each row is judged by itself, and all are right
only if the whole return is.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from checks.verification.judge.networks.next_values import NextValue
from checks.verification.judge.networks.recording import Ending, Loss, Row, Step
from checks.verification.results import Example


class Term(NamedTuple):
    weight: float
    value: float
    name: str


class Position(Enum):
    """Where a step that ends no episode may still be treated specially."""

    ROLLOUT_END = "is the last before the update"
    BEFORE_ENDING = "is the last but one of its episode"
    FIRST = "is the first of its episode"


Situation = Ending | Position
Reward = Callable[[Step], float]


def paid(step: Step) -> float:
    return step.reward


@dataclass(eq=False)
class Inputs:
    """Where the numbers in a loss's targets come from."""

    loss: Loss
    next_value: NextValue
    reward: Reward
    is_per_rollout: bool
    """Whether the targets are worked out once, before the first update, or afresh for each."""
    _values: dict[tuple[Row, int], float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._rows = {row.observation: row for row in [*self.loss.false_steps, *self.loss.rows]}

    def time(self, row: Row) -> int:
        return min(row.rollout_time, row.time) if self.is_per_rollout else row.time

    def value(self, row: Row, observation: int | None) -> float:
        if observation is None:
            return math.nan
        if (row, observation) not in self._values:
            self._values[row, observation] = self.next_value.read(observation, self.time(row), row)
        return self._values[row, observation]

    def target(self, observation: int | None) -> float:
        return self._rows[observation].target if observation in self._rows else math.nan

    def ends_rollout(self, row: Row, step: Step) -> bool:
        return step.following is None or step.following.time > self.time(row)


@dataclass(frozen=True)
class Rule:
    """`lam` is 0 for n steps, and `n` is 1 for a λ-return. Rewards are `scale` * reward + `shift`."""

    inputs: Inputs
    gamma: float
    lam: float = 0.0
    n: int = 1
    scale: float = 1.0
    shift: float = 0.0
    tails: Mapping[Situation, "Tail"] = field(default_factory=dict)
    """What a faulty program adds after the reward of such a step, in place of the right thing."""

    def reward(self, step: Step) -> float:
        return self.scale * self.inputs.reward(step) + self.shift

    def situation(self, row: Row, step: Step) -> Situation | None:
        if step.ending:
            return step.ending
        if self.inputs.ends_rollout(row, step):
            return Position.ROLLOUT_END
        if self.n == 1 and step.following and step.following.ending:
            return Position.BEFORE_ENDING
        return Position.FIRST if self.n == 1 and step.age == 1 else None

    def stop(self, row: Row) -> "Stop":
        """The first step of the row's window that is in a special situation, or else its last."""
        step, length = row.step, 1
        while length < self.n and step.following and not self.situation(row, step):
            step, length = step.following, length + 1
        return Stop(self, row, step, length)

    def terms(self, row: Row) -> list[Term]:
        return Stop(self, row, row.step, 1).terms()

    def fits(self, row: Row) -> bool:
        return matches(self.terms(row), row, self.inputs.loss.precision)


class Stop(NamedTuple):
    """The `length`-th step of a row's return."""

    rule: Rule
    row: Row
    step: Step
    length: int

    @property
    def situation(self) -> Situation | None:
        return self.rule.situation(self.row, self.step)

    @property
    def discount(self) -> float:
        return self.rule.gamma**self.length

    def terms(self) -> list[Term]:
        """This step's reward, and all that follows it."""
        rule, situation = self.rule, self.situation
        reward = Term(rule.gamma ** (self.length - 1), rule.reward(self.step), "r")
        tail = (situation and (rule.tails.get(situation) or _RIGHT_TAILS.get(situation))) or go_on
        return [reward, *tail(self)]

    def value(self, weight: float, observation: int | None, name: str = "v(s')") -> list[Term]:
        return [Term(weight, self.rule.inputs.value(self.row, observation), name)] if weight else []

    def carry(self, observation: int | None) -> list[Term]:
        weight = self.rule.gamma * self.rule.lam
        return [Term(weight, self.rule.inputs.target(observation), "next target")] if weight else []


Tail = Callable[[Stop], list[Term]]


def nothing(at: Stop) -> list[Term]:
    return []


def bootstrap(at: Stop) -> list[Term]:
    return at.value(at.discount, at.step.next_observation)


def go_on(at: Stop) -> list[Term]:
    if at.length < at.rule.n:
        if at.step.following is None:
            return [Term(at.discount, math.nan, "r")]
        return at._replace(step=at.step.following, length=at.length + 1).terms()
    reached = at.step.next_observation
    return at.value(at.discount * (1 - at.rule.lam), reached) + at.carry(reached)


_RIGHT_TAILS: dict[Situation, Tail] = {
    Ending.TERMINATED: nothing,
    Ending.TIME_LIMIT: bootstrap,
    Ending.LEFT: bootstrap,
    Position.ROLLOUT_END: bootstrap,
}


def total(terms: Sequence[Term]) -> float:
    return sum(term.weight * term.value for term in terms)


def tolerance(terms: Sequence[Term], row: Row, precision: float) -> float:
    """A return that is built as an advantage plus a value has the rounding of that value too."""
    return precision * (sum(abs(term.weight * term.value) for term in terms) + abs(row.prediction))


def matches(terms: Sequence[Term], row: Row, precision: float) -> bool:
    return abs(total(terms) - row.target) <= tolerance(terms, row, precision)


_MOST_TERMS = 7


def arithmetic(terms: Sequence[Term]) -> str:
    def written(term: Term) -> str:
        value = term.name if math.isnan(term.value) else f"{term.value:.6g}"
        return value if math.isclose(term.weight, 1, rel_tol=1e-5) else f"{term.weight:.5g} × {value}"

    parts = list(map(written, terms))
    if len(parts) > _MOST_TERMS:
        parts[3:-2] = ["..."]
    return " + ".join(parts)


def example(
    row: Row, story: str, expected: Sequence[Term] | None, observed: Sequence[Term] | None = None
) -> Example:
    """One target that the code really used. `story` says what is special about its step."""
    lines = [
        f"Step {row.step.number} paid {row.step.reward:.6g}. The network predicted {row.prediction:.6g}."
    ]
    lines += [story] if story else []
    read = {
        term.name: term.value for term in [*(expected or ()), *(observed or ())] if term.name not in ("r", "")
    }
    known = [f"{name} = {value:.6g}" for name, value in read.items() if not math.isnan(value)]
    lines += [f"The code had computed {', '.join(known)}."] if known else []
    right = total(expected) if expected else math.nan
    if expected and math.isnan(right):
        missing = ", ".join(dict.fromkeys(term.name for term in expected if math.isnan(term.value)))
        lines.append(f"The target should be {arithmetic(expected)}, but the code never computed {missing}.")
    return Example(
        "One target",
        tuple(lines),
        "target",
        None if math.isnan(right) else right,
        row.target,
        arithmetic(expected or ()),
        arithmetic(observed or ()),
    )
