"""n-step TD and n-step SARSA, as in Sutton and Barto (2018), chapter 7, and their faults."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from checks.verification.catalog import Departure, Kind, assumption, fault, replacing
from checks.verification.judge import backups, departures, settings
from checks.verification.judge.backup_fits import exact_fit, explained, unexplained
from checks.verification.judge.backups import Backup, Choices, LongRule, Number, Reading, Tape, reward_of
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import EPISODE_ENDS, UPDATES, Explanation
from checks.verification.judge.history import Visit
from checks.verification.judge.recording import Label
from checks.verification.judge.values import Cell, Row
from checks.verification.results import Finding, finding

_FLUSH_FIX = "When an episode ends, update every step that is still in the window, and then empty it."
_SUM_FIX = "Use G = sum(gamma**i * r for i, r in enumerate(the n rewards that follow the updated state))."
_TAIL_FIX = "Multiply the value that ends the return by gamma**n."
_ACTION_FIX = "Store each action beside the state in which it is taken."

LAST_STEPS_DROPPED = fault(
    "last-steps-dropped", EPISODE_ENDS, "The last steps of an episode are never learned from.", _FLUSH_FIX
)
SHORT_EPISODES_SKIPPED = fault(
    "short-episodes-skipped", EPISODE_ENDS, "An episode of fewer than n steps updates nothing.", _FLUSH_FIX
)
WINDOW_CROSSES_ENDING = fault(
    "window-crosses-ending", EPISODE_ENDS, "A return holds rewards of the next episode.", _FLUSH_FIX
)
OFF_BY_ONE = assumption(
    "window-off-by-one",
    UPDATES,
    "The returns do not hold as many rewards as the code's n.",
    "Check the window's length.",
)

_LONGEST = 64  # the greatest n that is looked for
_AT_THE_END = 10**9  # a lag longer than any episode
_FEWEST_SHORT = 3


def episodes(tape: Tape) -> list[list[Visit]]:
    """The runs of steps within which a window moves."""
    return tape.episodes


def updated_steps(length: int, n: int) -> range:
    return range(length)


def rewards(window: list[Visit]) -> list[float]:
    return [reward_of(visit) for visit in window]


def discounted_sum(rewards: list[float], gamma: float) -> float:
    """R₁ + γ R₂ + ... + γⁿ⁻¹ Rₙ"""
    return sum(_power(gamma, i) * reward if i else reward for i, reward in enumerate(rewards))


def tail_discount(gamma: float, steps: int) -> float:
    """γⁿ"""
    return _power(gamma, steps)


def _power(gamma: float, exponent: int) -> float:
    return type(gamma)(float(gamma) ** exponent)


def first_action(window: list[Visit]) -> Label | None:
    return window[0].column


@dataclass(frozen=True)
class NStep(LongRule):
    """Q(Sτ, Aτ) ← Q(Sτ, Aτ) + α [R₁ + γ R₂ + ... + γⁿ⁻¹ Rₙ + γⁿ Q(Sτ₊ₙ, Aτ₊ₙ) - Q(Sτ, Aτ)]"""

    n: int = 1
    lag: int = 0
    """How many steps later than it could be, each update is made."""
    is_backward: bool = False
    """Whether an episode's last updates are made from last to first, from one reading of the next value."""
    runs: Callable[[Tape], list[list[Visit]]] = episodes
    updated_steps: Callable[[int, int], range] = updated_steps
    rewards: Callable[[list[Visit]], list[float]] = rewards
    discounted_sum: Callable[[list[float], float], float] = discounted_sum
    tail_discount: Callable[[float, int], float] = tail_discount
    action: Callable[[list[Visit]], Label | None] = first_action

    def settings(self) -> dict[str, str]:
        return {"n": str(self.n)}

    def backups(self, tape: Tape, number: Number = float) -> Iterator[Backup]:
        counts: Counter[Cell] = Counter()
        for run in self.runs(tape):
            due = defaultdict(list)
            for tau in self.updated_steps(len(run), self.n):
                due[min(tau + self.n - 1 + self.lag, len(run) - 1)].append(run[tau : tau + self.n])
            for t, visit in enumerate(run):
                windows = due[t][::-1] if self.is_backward else due[t]
                yield from self._after(visit, windows, tape, counts, number)

    def _after(
        self, visit: Visit, windows: list[list[Visit]], tape: Tape, counts: Counter[Cell], number: Number
    ) -> Iterator[Backup]:
        """Several updates follow an episode's last step, and each reads what the earlier ones wrote."""
        time, gamma = visit.step.time, number(self.gamma)
        cells = [(window[0].row or (), self.action(window) or ()) for window in windows]
        waiting = {cell: list(moves) for cell, moves in tape.moves[visit].items()}
        written = {cell: math.nan for cell in cells if 0 < len(waiting.get(cell, ())) < cells.count(cell)}
        for cell, window in zip(cells, windows, strict=True):
            counts[cell] += 1
            old, last = written.get(cell, tape.values.value(cell, time)), window[-1]
            if math.isnan(old):  # as when its updates were not seen one by one
                waiting.pop(cell, None)
                continue
            found = tape.row(last.next_row, time)
            latest = {} if self.is_backward else written
            next_row = {a: latest.get((last.next_row or (), a), value) for a, value in found.items()}
            gain = self.discounted_sum([number(reward) for reward in self.rewards(window)], gamma)
            readings = []
            for action, value in self.next_values(last, next_row):
                target = (
                    gain if value is None else gain + self.tail_discount(gamma, len(window)) * number(value)
                )
                readings.append(Reading(last, action, value, target - number(old)))
            moves = [waiting[cell].pop(0)] if waiting.get(cell) else []
            backup = tape.backup(visit, cell, old, moves, readings, counts[cell])
            backup.first, written[cell] = window[0], backup.new
            if readings and not any(map(math.isnan, next_row.values())):
                yield backup
        for cell, moves in waiting.items():
            if moves:
                yield tape.backup(visit, cell, moves[0].old, moves, [], counts[cell])


FAULTS: list[Departure] = [
    Departure(LAST_STEPS_DROPPED, "updated_steps", lambda length, n: range(length - n + 1)),
    Departure(LAST_STEPS_DROPPED, "updated_steps", lambda length, n: range(length - n)),
    Departure(LAST_STEPS_DROPPED, "updated_steps", lambda length, n: range(length - 1)),
    Departure(WINDOW_CROSSES_ENDING, "runs", lambda tape: [[v for e in tape.episodes for v in e]]),
]
OF_ACTIONS: list[Departure] = []


@replacing("tail_discount", FAULTS, "gamma-for-gamma-n", _TAIL_FIX)
def discounted_once(gamma: float, steps: int) -> float:
    """The value that ends the return is discounted by gamma, and not by gamma**n."""
    return gamma


@replacing("tail_discount", FAULTS, "bootstrap-discounted-wrongly", _TAIL_FIX)
def not_discounted(gamma: float, steps: int) -> float:
    """The value that ends the return has the wrong power of gamma."""
    return 1.0


@replacing("rewards", FAULTS, "rewards-from-wrong-index", _SUM_FIX)
def one_step_early(window: list[Visit]) -> list[float]:
    """The return sums the rewards from the wrong index."""
    return [reward_of(visit.before) if visit.before else 0.0 for visit in window]


@replacing("discounted_sum", FAULTS, "rewards-misdiscounted", _SUM_FIX)
def undiscounted(rewards: list[float], gamma: float) -> float:
    """The rewards in the return have the wrong powers of gamma."""
    return sum(rewards)


@replacing("next_value", OF_ACTIONS, "wrong-action-stored", _ACTION_FIX)
def stale_action(visit: Visit, next_row: Row) -> Choices:
    """An update pairs a state with the action of another step."""
    return {visit.column: next_row.get(visit.column or (), math.nan)}


FAULTS += [
    replace(not_discounted, replacement=lambda gamma, steps: _power(gamma, steps - 1)),
    replace(not_discounted, replacement=lambda gamma, steps: _power(gamma, steps + 1)),
    replace(one_step_early, replacement=lambda window: rewards(window[:-1])),
    replace(one_step_early, replacement=lambda window: rewards(window[1:])),
    replace(undiscounted, replacement=lambda rewards, gamma: gamma * discounted_sum(rewards, gamma)),
    replace(undiscounted, replacement=lambda rewards, gamma: discounted_sum(rewards[::-1], gamma)),
]
_PREVIOUS_ACTION = Departure(
    stale_action.entry, "action", lambda window: (window[0].before or window[0]).column
)
OF_ACTIONS += [
    replace(_PREVIOUS_ACTION, replacement=lambda window: window[-1].column),
    replace(_PREVIOUS_ACTION, replacement=lambda window: (window[0].after or window[0]).column),
]


def explain_n_step(tape: Tape, brief: Brief) -> Explanation | None:
    """None unless the entry that moves after a step is that of a fixed number of steps before."""
    targets = {"n-step-sarsa": backups.taken, "n-step-q-learning": backups.greatest}
    right = [
        NStep(learner, gamma, target, n=n, lag=lag)
        for gamma in settings.discounts(tape.history, brief, [tape.scope])[:5]
        for n, lag in _windows(tape)
        for learner, target in (
            {"n-step-td": backups.state_value} if tape.history.learns_v else targets
        ).items()
    ]
    fit = exact_fit(tape, _candidates(right))
    if fit is None:
        return unexplained(tape, brief, right[:4]) if right and right[0].lag != _AT_THE_END else None
    assert isinstance(fit.rule, NStep)
    own = [*_off_by_one(tape, brief, fit.rule.n)]
    if LAST_STEPS_DROPPED not in [departure.entry for departure in fit.rule.departures]:
        own += _short_episodes(tape, fit.rule.n)
    return explained(fit, brief, own)


def _candidates(right: list[NStep]) -> Iterator[tuple[NStep, NStep]]:
    """Right rules, then one fault, then two. A hidden draw would excuse much, so it comes late."""
    right = [replace(rule, is_backward=is_backward) for rule in right for is_backward in (False, True)]
    yield from ((rule, rule) for rule in right)
    sarsas = [rule for rule in right[:12] if rule.next_value is backups.taken]
    yield from ((rule, rule.departed(wrong)) for rule in right[:16] for wrong in FAULTS)
    for rule in sarsas:
        yield from ((rule, rule.departed(wrong)) for wrong in OF_ACTIONS)
        yield rule, rule.departed(stale_action).departed(_PREVIOUS_ACTION)
    redrawn = Departure(departures.redrawn_action.entry, "next_value", backups.drawn)
    yield from ((rule.departed(redrawn),) * 2 for rule in sarsas)
    for rule in right[:1]:
        yield from ((rule, rule.departed(a).departed(b)) for a in FAULTS for b in FAULTS if a.part < b.part)


def _windows(tape: Tape) -> list[tuple[int, int]]:
    """The likely values of n, each with its lag."""
    delays: Counter[int] = Counter()
    moving = 0
    for episode in tape.episodes:
        for t, visit in enumerate(episode[:-1]):
            rows = [row for row, _ in tape.moves[visit]]
            moving += bool(rows)
            if len(rows) == 1:
                delays.update(d for d in range(min(t + 1, _LONGEST)) if episode[t - d].row == rows[0])
    if not moving:
        return [(n, _AT_THE_END) for n in _named_n(tape)]
    # A window that crosses endings also moves entries of the episode before.
    likely = [
        delay for delay, count in delays.most_common(2) if count > max(moving / 4, 0.9 * max(delays.values()))
    ]
    return [(delay + 1 - lag, lag) for lag in (0, 1) for delay in likely if delay - lag > 0]


def _named_n(tape: Tape) -> list[int]:
    """A variable or an object's field, but not Gym's `action_space.n`."""
    pattern = re.compile(r"(?i).*:(\w+(?<!space)\.)?_?n(_?steps?)?")
    named = [n for name, n in tape.scope.items() if pattern.fullmatch(name)]
    return [int(n) for n in dict.fromkeys(named) if 1 < n <= _LONGEST]


def _off_by_one(tape: Tape, brief: Brief, n: int) -> Iterator[Finding]:
    """`n` may name something else, so only one that is off by one is taken to be meant."""
    named = _named_n(tape)
    if brief.n not in (None, n):
        yield finding(settings.WRONG_UPDATE, f"The returns hold {n} rewards, but n is {brief.n}.")
    elif n not in named and (near := {n - 1, n + 1} & {*named}):
        kind = Kind.FAULT if tape.history.world.is_probe else Kind.ASSUMPTION
        yield finding(OFF_BY_ONE, f"They hold {n}, but n is {min(near)}.", kind=kind)


def _short_episodes(tape: Tape, n: int) -> Iterator[Finding]:
    """An episode in which no update runs is not in the history, so those are looked for in the stretch."""
    visits = tape.history.visits
    learned = {visit.step.time for visit in visits}
    short = [
        episode.steps
        for episode in tape.history.stretch.episodes
        if len(episode.steps) < n and episode.steps[-1].terminated and not episode.steps[-1].is_forced
        if episode.steps[0].line == visits[0].step.line
        if visits[0].step.time < episode.steps[0].time < visits[-1].step.time
        if any(step.reward for step in episode.steps)
    ]
    if len(short) >= _FEWEST_SHORT and not any(steps[0].time in learned for steps in short):
        evidence = f"None of {len(short)} such episodes changed the table."
        if tape.history.world.is_probe or not all(steps[-1].is_borrowed for steps in short):
            yield finding(SHORT_EPISODES_SKIPPED, evidence)
        else:
            excuse = f"That is harmless if every episode has at least {n} steps."
            yield finding(SHORT_EPISODES_SKIPPED, excuse, kind=Kind.ASSUMPTION)
