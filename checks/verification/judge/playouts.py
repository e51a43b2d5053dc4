"""Replays whole episodes by a Monte Carlo rule, to predict how far each entry shifts when one ends."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from checks.verification.judge import returns, settings
from checks.verification.judge.explanation import example_title, narrated
from checks.verification.judge.history import History, Visit
from checks.verification.judge.recording import Ending, Scope
from checks.verification.judge.returns import MonteCarlo
from checks.verification.judge.rules import move
from checks.verification.judge.step_sizes import Clock, Observed, StepSize
from checks.verification.judge.terms import Term, as_term
from checks.verification.judge.values import Cell, Row
from checks.verification.results import Example

_LONGEST_SHOWN = 8


@dataclass(eq=False)
class Playout:
    """An episode, and each entry's value before and after the updates that followed it."""

    visits: list[Visit]
    cells: list[Cell]
    rewards: list[float]
    ratios: list[float]
    changes: dict[Cell, tuple[float, float]]
    scopes: dict[Cell, Scope]
    scope: Scope
    last_row: Row | None

    @property
    def is_complete(self) -> bool:
        return self.visits[-1].step.ending in (Ending.TERMINATED, Ending.LEFT)

    @property
    def has_ended(self) -> bool:
        return self.visits[-1].step.ending is not None


def playouts(history: History) -> list[Playout]:
    found = []
    values, policy, behavior = history.values, history.policy("policy"), history.policy("behavior")
    for episode in history.episodes:
        cells = [visit.cell for visit in episode if visit.cell]
        rewards = [visit.step.reward for visit in episode if visit.step.reward is not None]
        if not len(cells) == len(rewards) == len(episode):
            continue
        last, moves = episode[-1], history.moves_after(episode[-1])
        time = last.step.time
        before = {cell: values.value(cell, time) for cell in (*cells, *(move.cell for move in moves))}
        after = before | {move.cell: move.new for move in moves}
        ratios = [1.0] * len(episode)
        if policy and behavior:
            ratios = [
                policy[row][v.step.action] / behavior[row][v.step.action]
                for v, (row, _) in zip(episode, cells, strict=True)
            ]
        changes = {cell: (old, after[cell]) for cell, old in before.items()}
        scopes = {move.cell: move.write.scope for move in moves}
        scope = moves[-1].write.scope if moves else last.step.scope
        last_row = None if last.next_row is None else values.row(last.next_row, time)
        found.append(Playout(episode, cells, rewards, ratios, changes, scopes, scope, last_row))
    return found


class Use(NamedTuple):
    """One move of an entry towards a return."""

    step: int
    target: float
    weight: float
    clock: Clock


@dataclass(frozen=True)
class Shift:
    """All that happened to one entry at the end of one episode, and all that the rule says should have."""

    replay: "Replay"
    playout: Playout
    cell: Cell
    old: float
    new: float
    uses: list[Use]

    @property
    def tolerance(self) -> float:
        sizes = (abs(self.old), abs(self.new), *(abs(use.target) * max(1.0, use.weight) for use in self.uses))
        return self.replay.history.precision * max(sizes) * max(1, len(self.uses))

    @property
    def looks_ahead(self) -> bool:
        """Whether a later reward than the step's own went into it."""
        return any(any(self.playout.rewards[use.step + 1 :]) for use in self.uses)

    def observed(self) -> Observed:
        (use,) = self.uses
        return Observed(
            use.clock, [(self.old, use.weight * (use.target - self.old))], self.new, self.tolerance
        )

    def predicted(self, alpha: StepSize) -> float | None:
        """None where α is only bracketed."""
        value = self.old
        for use in self.uses:
            step_size = alpha.exact(use.clock)
            if step_size is None:
                return None
            value = move(value, step_size if use.weight == 1 else step_size * use.weight, use.target)
        return value

    def fits(self, alpha: StepSize) -> bool:
        if len(self.uses) == 1:
            return bool(alpha.fitting(self.observed()))
        predicted = self.predicted(alpha)
        return predicted is None or abs(predicted - self.new) <= self.tolerance

    def _arithmetic(self, alpha: StepSize) -> float:
        """As `predicted`, with numbers that remember how they were made."""
        gains = self.replay.targets(self.playout, Term)
        value: float = Term(self.old)
        waiting = {step: list(targets) for step, targets in enumerate(gains)}
        for use in self.uses:
            step_size = alpha.shown(self.observed()) if len(self.uses) == 1 else alpha.exact(use.clock) or 0.0
            target = waiting[use.step].pop(0)
            is_long = len(self.playout.visits) - use.step > _LONGEST_SHOWN
            value = move(
                Term(float(value)), Term(step_size * use.weight), Term(float(target)) if is_long else target
            )
        return value

    def example(
        self, alpha: StepSize, made: "Shift | None" = None, made_with: StepSize | None = None
    ) -> Example:
        history, visits = self.replay.history, self.playout.visits
        right = as_term(self._arithmetic(alpha))
        observed = (
            as_term(made._arithmetic(made_with)) if made and made_with and len(made.uses) == 1 else None
        )
        lines = [narrated(visit) for visit in visits]
        if len(lines) > _LONGEST_SHOWN:
            lines[_LONGEST_SHOWN - 2 : -1] = [f"... {len(lines) - _LONGEST_SHOWN + 1} more steps"]
        name = history.values.name(self.cell)
        return Example(
            example_title(history, visits).replace(
                "One update that it made", "One episode that it learned from"
            ),
            (*lines, f"before it, {name} = {self.old + 0.0:.6g}"),
            name,
            float(right),
            self.new,
            right.text if len(self.uses) == 1 else "",
            observed.text if observed is not None and abs(observed - self.new) <= 10 * self.tolerance else "",
        )


def _no_tail(playout: Playout) -> float:
    return 0.0


def _greatest(playout: Playout) -> float:
    return max((playout.last_row or {(): 0.0}).values())


def _epsilon_mean(playout: Playout) -> float:
    values = (playout.last_row or {(): 0.0}).values()
    epsilon = next(iter(settings.named("epsilon", playout.scope).values()), 0.0)
    return (1 - epsilon) * max(values) + epsilon * sum(values) / len(values)


@dataclass(frozen=True)
class Replay:
    """With `only_real`, episodes that had rewards of ours count as visits but are not judged."""

    history: History
    rule: MonteCarlo
    gamma: float
    only_real: bool
    tail: Callable[[Playout], float] = _no_tail
    """The value beyond the last step of an episode that a time limit cut."""

    TAILS: ClassVar = (_greatest, _epsilon_mean)

    def targets(self, playout: Playout, number: Callable[[float], float] = float) -> returns.Returns:
        rewards, gamma = [number(reward) for reward in playout.rewards], number(self.gamma)
        tail = 0.0 if playout.is_complete else number(self.tail(playout))
        if returns.per_decision_ratio in self.rule.departures:
            return returns.per_decision_sums(rewards, gamma, tail, playout.ratios)
        weights = self.rule.weights(playout.ratios)
        gains = self.rule.returns(rewards, gamma, tail)
        return [
            own if weight == 1 else [weight * gain for gain in own]
            for own, (weight, _) in zip(gains, weights, strict=True)
        ]

    def shifts(self, episodes: Sequence[Playout]) -> Iterator[Shift]:
        counts: dict[Cell, float] = defaultdict(float)
        counts_weights = returns.weighted_importance_sampling in self.rule.departures
        for playout in episodes:
            targets, weights = self.targets(playout), self.rule.weights(playout.ratios)
            uses: dict[Cell, list[Use]] = defaultdict(list)
            for step in self.rule.visits(playout.cells)[:: -1 if self.rule.is_backward else 1]:
                cell, weight = playout.cells[step], weights[step][1]
                for target in targets[step]:
                    counts[cell] += weight if counts_weights else 1
                    time, scope = playout.visits[-1].step.time, playout.scopes.get(cell, playout.scope)
                    uses[cell].append(Use(step, target, weight, Clock(time, counts[cell], cell, scope)))
            if self.only_real and not all(visit.step.has_real_reward for visit in playout.visits):
                continue
            for cell, (old, new) in playout.changes.items():
                if not math.isnan(old):
                    yield Shift(self, playout, cell, old, new, uses[cell])
