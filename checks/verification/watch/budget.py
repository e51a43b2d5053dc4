"""When a program has shown enough. It is then cut short, and goes on to whatever it does next.

What comes next gets a short trial. If it runs lines that have not run before and writes to a table, it is
another learner, and gets a whole budget of its own.
"""

from __future__ import annotations

import time

# Enough for tests on the actions, and for about a hundred endings.
_LEARNER_STEPS, _LEARNER_ENDINGS = 1200, 10
_LEARNER_SECONDS, _FEWEST_STEPS = 2.0, 250  # Slow code gets the fewest steps that a verdict needs.
_LONGEST_SECONDS = 3.0  # for a world whose episodes rarely end
_TRIAL_STEPS, _IDLE_STEPS = 40, 400
_MOST_LEARNERS = 12


class Budget:
    def __init__(self) -> None:
        self.is_endless = False
        """Our own calls end by themselves, and get the steps that they were promised."""
        self.is_loading = False
        """Only definitions are wanted, so the first step of any world is cut."""
        self._learners = 0
        self.restart()

    def restart(self) -> None:
        self.has_learner = self._is_new_code = False
        self._steps = self._endings = 0
        self._began = time.process_time()

    def note_new_line(self) -> None:
        self._is_new_code |= self._steps > 0

    def note_write(self, *, by_new_line: bool, to_new_table: bool) -> bool:
        """Whether this begins a learner."""
        is_new = by_new_line or (to_new_table and self._is_new_code)
        is_another = by_new_line and to_new_table and self._steps > _TRIAL_STEPS
        if self._learners >= _MOST_LEARNERS or not (is_another if self.has_learner else is_new):
            return False
        self._learners += 1
        self.restart()
        self.has_learner = True
        return True

    def note_step(self, *, ends: bool) -> None:
        self._steps += 1
        self._endings += ends

    def is_spent(self, *, between_episodes: bool) -> bool:
        steps = self._steps if between_episodes else self._steps - _TRIAL_STEPS  # Rather wait for an ending.
        seconds = time.process_time() - self._began
        if self.is_endless:
            return steps > 4 * _LEARNER_STEPS or (steps > _FEWEST_STEPS and seconds > _LONGEST_SECONDS)
        if not self.has_learner:
            return steps >= (_IDLE_STEPS if self._is_new_code else _TRIAL_STEPS)
        if self._endings < _LEARNER_ENDINGS:
            return steps >= 3 * _LEARNER_STEPS or (steps >= _FEWEST_STEPS and seconds > _LONGEST_SECONDS)
        return steps >= _LEARNER_STEPS or (steps >= _FEWEST_STEPS and seconds > _LEARNER_SECONDS)
