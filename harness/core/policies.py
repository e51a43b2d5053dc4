"""How each kind of policy picks an action from one draw, and what it expects a state to be worth."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from harness.core.arrays import Reals, Shape, Whole
from harness.core.draws import LOW_BITS, LOW_MASK, SPAN, Sampler
from harness.core.rates import Rate
from harness.core.tables import Table

_SPAN = float(SPAN)


@dataclass(slots=True)
class EpsilonGreedyPolicy:
    """Any available action with probability ε, otherwise a best one; ties share equally."""

    table: Table
    epsilon: Rate
    threshold: int  # for a constant ε: the draws below it explore
    stale: bool  # its table is a snapshot, whose best actions may no longer be best

    def pick(self, state: int, draw: int) -> int:
        table = self.table
        explore = draw < (self.threshold if self.epsilon.constant else int(self.epsilon.at(state) * _SPAN))
        menus, menu = table.menus, (2 * state + explore) * table.menu_size
        return menus[menu + 1 + ((draw & LOW_MASK) * menus[menu] >> LOW_BITS)]

    def expectation(self, q: Table, state: int) -> float:
        epsilon, total = self.epsilon.at(state), 0.0
        for entry in range(state * q.width, (state + 1) * q.width):
            value = q.values[entry]
            total += value if value == value else 0.0  # NaN marks an unavailable action
        greedy = q.best[state]
        if self.stale:
            greedy, menus, menu = 0.0, self.table.menus, 2 * state * q.menu_size
            for place in range(menu + 1, menu + 1 + menus[menu]):
                greedy += q.values[state * q.width + menus[place]] / menus[menu]
        return epsilon * total / q.choices(state) + (1 - epsilon) * greedy


@dataclass(slots=True)
class SoftmaxPolicy:
    """Each action in proportion to exp(q / temperature)."""

    table: Table
    temperature: Rate
    weights: Reals

    def weigh(self, state: int) -> float:
        table, temperature, total = self.table, self.temperature.at(state), 0.0
        for index in range(table.choices(state)):
            gap = table.values[state * table.width + table.choice(state, index)] - table.best[state]
            self.weights[index] = math.exp(gap / temperature)
            total += self.weights[index]
        return total

    def pick(self, state: int, draw: int) -> int:
        left, index = self.weigh(state) * draw / _SPAN, 0
        while index < self.table.choices(state) - 1 and left >= self.weights[index]:
            left -= self.weights[index]
            index += 1
        return self.table.choice(state, index)

    def expectation(self, q: Table, state: int) -> float:
        total, value = self.weigh(state), 0.0
        for index in range(q.choices(state)):
            value += self.weights[index] * q.values[state * q.width + q.choice(state, index)]
        return value / total


@dataclass(slots=True)
class FixedPolicy:
    """Given probabilities, whatever the values are."""

    probabilities: Reals
    sampler: Sampler
    actions: Whole  # of the sampler's items
    width: Shape

    def pick(self, state: int, draw: int) -> int:
        return self.actions[self.sampler.sample(state, draw)]

    def probability(self, state: int, action: int) -> float:
        return self.probabilities[state * self.width + action]

    def expectation(self, q: Table, state: int) -> float:
        value = 0.0
        for entry in range(state * self.width, (state + 1) * self.width):
            probability = self.probabilities[entry]
            value += probability * q.values[entry] if probability > 0 else 0.0
        return value


RunningPolicy: TypeAlias = EpsilonGreedyPolicy | SoftmaxPolicy | FixedPolicy
