"""Our own small models, in the layout of Gymnasium's `P`.

Rewards are in the hundreds, so that a threshold fixed in the code is small beside them. An ending that
does not absorb leads to a live state, as CliffWalking's goal does.
"""

from __future__ import annotations

from random import Random
from typing import Any, NamedTuple, Sequence


class Problem(NamedTuple):
    """`rows[state][action]` lists outcomes. Later states are terminal, in the way that FrozenLake's are."""

    story: str
    rows: Sequence[Sequence[Any]]
    gamma: float
    absorbs: bool = True
    always_ends: bool = True


class Problems:
    def __init__(self, shape: tuple[int, int], seed: int) -> None:
        self._terminal, self._actions, self._random = shape[0] - 1, range(shape[1]), Random(seed)

    def at(self, gamma: float) -> list[Problem]:
        """The simplest come first, since the first that goes wrong is shown."""
        worths = (0.95, 1.05) if gamma > 0 else ()
        return [
            self.chain(gamma, [100.0]),
            self.chain(gamma, [100.0, 200.0, 400.0]),
            *(self.dilemma(gamma, worth) for worth in worths),
            *(self.random(gamma, *rewards) for rewards in [(-200, 300), (-200, 300), (0, 300), (-300, 0)]),
            self.corridor(gamma, forward=0),
            self.tied(gamma),
            self.chain(gamma, [100.0], absorbs=False),
            *(self.dilemma(gamma, worth, absorbs=False) for worth in worths),
            self.random(gamma, absorbs=False),
        ]

    def chain(self, gamma: float, rewards: Sequence[float], *, absorbs: bool = True) -> Problem:
        steps = [(1.0, state + 1, reward, False) for state, reward in enumerate(rewards[:-1])]
        steps.append((1.0, self._terminal if absorbs else 0, rewards[-1], True))
        story = f"a chain that pays {', '.join(f'{reward:g}' for reward in rewards)} and ends"
        return Problem(story, [[[step] for _ in self._actions] for step in steps], gamma, absorbs)

    def corridor(self, gamma: float, forward: int) -> Problem:
        """Each step costs 100. One action moves on, and the others stay."""
        last = min(self._terminal, 6) - 1
        rows = [[[(1.0, state, -100.0, False)] for _ in self._actions] for state in range(last + 1)]
        for state, row in enumerate(rows):
            row[forward] = [(1.0, self._terminal if state == last else state + 1, -100.0, state == last)]
        return Problem("a corridor in which some policies never end", rows, gamma, always_ends=False)

    def dilemma(self, gamma: float, worth: float, *, absorbs: bool = True) -> Problem:
        """Take 100 now, or pay 50 for a prize. It is so close that only the right backup chooses well."""
        prize = [(1.0, self._terminal, round((100 * worth + 50) / gamma, 3), True)]
        now, later = [(1.0, self._terminal if absorbs else 1, 100.0, True)], [(1.0, 1, -50.0, False)]
        rows = [[later if action == 1 else now for action in self._actions], [prize for _ in self._actions]]
        return Problem("a choice between 100 now and more later", rows, gamma, absorbs)

    def random(self, gamma: float, low: int = -200, high: int = 300, *, absorbs: bool = True) -> Problem:
        """Three outcomes for each pair, one of which ends. Two may share a next state, as on FrozenLake."""
        random, live = self._random, range(self._terminal if absorbs else self._terminal + 1)

        def outcomes() -> list[Any]:
            tenths = random.randrange(1, 8)
            chances = tenths / 10, (8 - tenths) / 10, 0.2
            targets = (
                random.choice(live),
                random.choice(live),
                self._terminal if absorbs else random.choice(live),
            )
            rewards = [float(random.randrange(low, high)) for _ in targets]
            return random.sample(list(zip(chances, targets, rewards, (False, False, True))), 3)

        return Problem(
            "a random problem", [[outcomes() for _ in self._actions] for _ in live], gamma, absorbs
        )

    def tied(self, gamma: float) -> Problem:
        rows = [[row[0] for _ in row] for row in self.random(gamma).rows]
        return Problem("a problem whose actions all tie", rows, gamma)

    def untied(self, gamma: float) -> Problem:
        """No actions tie, not even in the last state, and every policy ends, so any planner should stop."""
        problem = self.random(gamma)
        last = [[(1.0, self._terminal, -float(action), True)] for action in self._actions]
        return problem._replace(rows=[*problem.rows, last], absorbs=False)
