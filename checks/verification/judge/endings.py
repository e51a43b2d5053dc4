"""How a one-step learner treats the last step of an episode: a termination, a time limit, or its own cap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from checks.verification.catalog import Kind, assumption, doubt, fault, variant
from checks.verification.judge import examples, rules, settings
from checks.verification.judge.examples import Arithmetic
from checks.verification.judge.explanation import EPISODE_ENDS, REWARD_RESHAPED
from checks.verification.judge.fitting import Fit
from checks.verification.judge.history import History, Visit
from checks.verification.judge.recording import Ending, own_cap
from checks.verification.judge.rewards import Source, sources
from checks.verification.judge.rules import Update
from checks.verification.judge.step_sizes import Observed
from checks.verification.judge.values import Row
from checks.verification.results import Finding, finding

END_FIX = "Use target = reward when terminated, and make the usual update."

LAST_UPDATE_SKIPPED = fault(
    "last-update-skipped",
    EPISODE_ENDS,
    "The last step of an episode is never learned from.",
    "Update before you leave the loop, with target = reward when terminated.",
)
LAST_UPDATE_OVERWRITES = fault(
    "last-update-overwrites", EPISODE_ENDS, "The last step overwrites the value, with no step size.", END_FIX
)
TIME_LIMIT_AS_END = fault(
    "time-limit-as-end",
    EPISODE_ENDS,
    "A time limit is treated as the end, so the next value is dropped.",
    "Leave the loop on terminated or truncated, but drop the next value only on terminated.",
)
TERMINAL_ROW_NOT_ZERO = fault(
    "terminal-row-not-zero",
    EPISODE_ENDS,
    "The last step bootstraps from a terminal row that is not zero.",
    END_FIX,
)
LEAK_BETWEEN_EPISODES = fault(
    "leak-between-episodes", EPISODE_ENDS, "Value leaks from the next episode's first state.", END_FIX
)
NO_TERMINAL_MASK = assumption(
    "no-terminal-mask", EPISODE_ENDS, "The next value is used even when the episode has terminated.", END_FIX
)
NO_REAL_ENDING = doubt(
    "no-real-ending",
    EPISODE_ENDS,
    "The code mishandled the endings that tdcheck made up, and none of its world's own was seen.",
    END_FIX,
)
ENDING_MAY_SHARE_A_BIN = doubt(
    "ending-may-share-a-bin",
    EPISODE_ENDS,
    "The next value is used at a termination, which is wrong if that observation shares a live one's bin.",
    END_FIX,
)
CUT_STEP_DROPPED = variant("cut-step-dropped", EPISODE_ENDS, "The step at a time limit is not learned from.")
EXPECTATION_AT_TIME_LIMIT = variant(
    "expectation-at-time-limit", EPISODE_ENDS, "At a time limit the target is the mean over the policy."
)

_MOST_ROWS = 400  # to search for the one that an unknown last observation has


def no_mask_finding(history: History, *, is_real: bool, is_live: bool) -> Finding:
    """For a last step that bootstrapped from a value other than zero."""
    if not is_real:
        harmless = (
            "That is harmless as long as no episode ends on a live state's observation, as Blackjack's do."
        )
        return finding(NO_TERMINAL_MASK, harmless)
    if not is_live:
        return finding(TERMINAL_ROW_NOT_ZERO)
    evidence = f"In {history.world.name}, an episode can end on an observation whose row is in use."
    return finding(NO_TERMINAL_MASK, evidence, kind=Kind.FAULT)


def time_limit_finding(history: History, visits: Sequence[Visit]) -> Finding:
    """For a time limit that was treated as the end. It is a fault only if the program can meet one."""
    world, steps = history.world, [visit.step for visit in visits]
    cap = own_cap(steps[0].scope)
    is_real = any(not step.is_forced and step.ending is Ending.TRUNCATED for step in steps)
    if not world.tells_time_limits and not any(step.ending is Ending.OWN_CAP for step in steps):
        excuse = "With four values from step, as in old Gym, the code cannot tell the two apart."
    elif world.is_probe or is_real or any(step.ending is Ending.OWN_CAP for step in steps):
        excuse = ""
    elif world.time_limit is None:
        excuse = f"That is harmless here, since {world.name} has no time limit."
    elif cap is not None and cap < world.time_limit:
        excuse = f"That is harmless here, since the code stops before the limit of {world.time_limit} steps."
    else:
        return finding(TIME_LIMIT_AS_END, f"{world.name} has a time limit of {world.time_limit} steps.")
    return finding(TIME_LIMIT_AS_END, excuse, kind=Kind.ASSUMPTION if excuse else Kind.FAULT)


@dataclass
class Endings:
    """Judges the last updates of episodes, given the rule that the ordinary ones follow."""

    history: History
    fit: Fit
    lasts: Sequence[Update]
    findings: list[Finding] = field(default_factory=list)
    unexplained: list[Update] = field(default_factory=list)
    terminations: int = 0

    def __post_init__(self) -> None:
        self._hypothesis, self._alpha = self.fit.hypothesis, self.fit.alpha
        self._masked = examples.ending(self._hypothesis, self._alpha)
        self._bootstrapped = examples.bootstrapping(self._hypothesis, self._alpha)
        self._first_rows = {
            episode[-1]: following[0].row
            for episode, following in zip(self.history.episodes, self.history.episodes[1:], strict=False)
        }
        of = {ending: [u for u in self.lasts if u.visit.step.ending is ending] for ending in Ending}
        real = [update for update in of[Ending.TERMINATED] if not update.visit.step.is_forced]
        forced = [update for update in of[Ending.TERMINATED] if update.visit.step.is_forced]
        self._judge_terminations(real)
        self._judge_made_up(forced, has_real=bool(real))
        self._judge_time_limits(of[Ending.TRUNCATED] + of[Ending.OWN_CAP])
        self._judge_unflagged(of[Ending.LEFT])

    # What a last update may have been.

    def _is_masked(self, update: Update, reward: float | None = None) -> bool:
        hypothesis, rule = self._hypothesis, self._hypothesis.rule
        reward = hypothesis.reward.read(update) if reward is None else reward
        # A faulty rule may drop the next value before its own arithmetic, or instead of it.
        targets = {reward, rule.backup(reward, hypothesis.gamma, 0.0, update.old)}
        weights = {1.0}
        if rule.weights is not rules.unweighted and update.next_row:
            weighed = [rule.weights(update, action) for action in update.next_row]
            targets |= {on_target * reward for _, on_target, _ in weighed}
            weights |= {on_error for _, _, on_error in weighed}
        bases = [
            (rule.move(update.old, 0.0, target), target, weight) for target in targets for weight in weights
        ]
        readings = [(base, rule.move(update.old, weight, target) - base) for base, target, weight in bases]
        tolerance = hypothesis.precision * max(abs(update.old), abs(update.new), abs(reward))
        return bool(self._alpha.fitting(Observed(update.clock, readings, update.new, tolerance)))

    def _bootstraps(self, update: Update, row: Row | None = None) -> bool:
        row = row or update.next_row
        return bool(row and self._alpha.fitting(self._hypothesis.observed(update, row)))

    def _row_used(self, update: Update) -> Row | None:
        """The next row, if the update bootstraps from it.

        An observation that is seen only once may have any.
        """
        if update.next_row is not None and not any(map(math.isnan, update.next_row.values())):
            return update.next_row if self._bootstraps(update) else None
        if update.other_row is not None:
            return None
        rows = (
            update.values.row(row, update.clock.time)
            for row in update.values.rows_near(update.cell[0], _MOST_ROWS)
        )
        return next((row for row in rows if self._bootstraps(update, row)), None)

    def _ignores_next_row(self, update: Update) -> bool:
        """A faulty rule that fits whatever the next row holds cannot tell which row an ending used."""
        other = {action: value + 1 + abs(update.new) for action, value in (update.next_row or {}).items()}
        return self._bootstraps(update) and self._bootstraps(update, other)

    def _next_episodes_row(self, update: Update) -> Row | None:
        restart = update.visit.step.restart if self.history.is_direct else None
        row = restart or self._first_rows.get(update.visit)
        return None if row is None else update.values.row(row, update.clock.time)

    def _leaks(self, update: Update) -> bool:
        row = self._next_episodes_row(update)
        return row is None or self._bootstraps(update, row)

    def _is_overwritten(self, update: Update) -> bool:
        return math.isclose(update.new, self._hypothesis.reward.read(update), rel_tol=1e-6)

    def _is_reshaped(self, update: Update) -> bool:
        """Whether it is a right ending, but for a reward of the code's own."""
        own = [source.read(update) for source in self._sources if source.entry is REWARD_RESHAPED]
        if not self.history.world.is_probe:
            named = [number for number in update.scope.values() if number.is_integer() and abs(number) >= 1]
            own += [
                sign * number
                for number in {*self.history.stretch.constants, *named} - {0}
                for sign in (1, -1)
            ]
        return any(self._is_masked(update, reward) for reward in own)

    @cached_property
    def _sources(self) -> list[Source]:
        return sources(self.history, [*self.fit.updates, *self.lasts])

    # The three kinds of ending.

    def _judge_terminations(self, updates: list[Update]) -> None:
        self.terminations += len(updates)
        wrong = [update for update in updates if not self._is_masked(update)]
        if not wrong:
            return
        if _all(wrong, _is_skipped):
            self._report(finding(LAST_UPDATE_SKIPPED), wrong, self._masked, None)
        elif _all(wrong, self._is_overwritten) or _is_set_to_constant(wrong):
            is_harmless = not self.history.moves_by_chance
            excuse = "That is right only while nothing is random." if is_harmless else ""
            kind = Kind.ASSUMPTION if is_harmless else Kind.FAULT
            self._report(finding(LAST_UPDATE_OVERWRITES, excuse, kind=kind), wrong, self._masked, None)
        elif _all(wrong, self._ignores_next_row):
            self.unexplained += wrong
        elif _all(wrong, self._leaks) and _all(updates, self._leaks):
            leaked = examples.bootstrapping(self._hypothesis, self._alpha, self._next_episodes_row)
            self._report(finding(LEAK_BETWEEN_EPISODES), wrong, self._masked, leaked)
        elif _all(wrong, self._is_reshaped):
            self.findings.append(finding(REWARD_RESHAPED, "It has rewards of its own for endings."))
        elif unmasked := [update for update in wrong if self._row_used(update)]:
            self._report_no_mask(unmasked, is_real=True)
            self.unexplained += [u for u in wrong if u not in unmasked and _has_known_row(u)]
        else:
            self.unexplained += wrong

    def _judge_made_up(self, updates: list[Update], *, has_real: bool) -> None:
        """The code may know its world's endings by their state or reward, so these prove no fault."""
        wrong = [update for update in updates if not self._is_masked(update)]
        if unmasked := [update for update in wrong if self._row_used(update)]:
            self._report_no_mask(unmasked, is_real=False)
            # A few endings that left their bins do not show that all of them do.
            is_binned = any(isinstance(part, float) for part in unmasked[0].visit.step.next_state or ())
            if is_binned and not any(found.kind is Kind.FAULT for found in self.findings):
                self.findings.append(finding(ENDING_MAY_SHARE_A_BIN))
        rest = [update for update in wrong if update not in unmasked and not self._is_reshaped(update)]
        if not has_real and rest and len(rest) > len(updates) / 2:
            self._report(finding(NO_REAL_ENDING), rest, self._masked, None)
        elif not has_real:
            self.terminations += len(updates)

    def _report_no_mask(self, updates: list[Update], *, is_real: bool) -> None:
        if not any(found.name == NO_TERMINAL_MASK.name for found in self.findings):
            is_live = any(
                u.visit.next_row is None or u.visit.next_row in self.history.live_rows for u in updates
            )
            found = no_mask_finding(self.history, is_real=is_real, is_live=is_live)
            self._report(
                found,
                updates,
                self._masked,
                examples.bootstrapping(self._hypothesis, self._alpha, self._row_used),
            )

    def _judge_time_limits(self, updates: list[Update]) -> None:
        wrong = [update for update in updates if _has_known_row(update) and not self._bootstraps(update)]
        if not wrong:
            return
        as_end = [u for u in wrong if self._is_masked(u) or self._is_overwritten(u) or self._is_reshaped(u)]
        if _all(wrong, _is_skipped):
            self.findings.append(finding(CUT_STEP_DROPPED))
        elif _all(wrong, self._bootstraps_from_mean):
            self.findings.append(finding(EXPECTATION_AT_TIME_LIMIT))
        elif as_end or _is_set_to_constant(wrong):
            world = self.history.world
            found = time_limit_finding(self.history, [update.visit for update in as_end or wrong])
            if found.kind is Kind.FAULT or world.tells_time_limits or world.time_limit:
                self._report(found, as_end or wrong, self._bootstrapped, self._masked)
        elif self.history.world.is_probe and not _all(wrong, self._leaks):
            self.unexplained += wrong

    def _bootstraps_from_mean(self, update: Update) -> bool:
        mean = rules.policy_mean if update.policy else rules.epsilon_mean
        rule = replace(self._hypothesis.rule, next_value=mean, weights=rules.unweighted)
        return not self.history.learns_v and any(
            self._alpha.fitting(replace(self._hypothesis, rule=rule, epsilon=name).observed(update))
            for name in settings.named("epsilon", update.scope) or [""]
        )

    def _judge_unflagged(self, updates: list[Update]) -> None:
        """The code may leave an episode at its goal, or for any other reason. Only a goal can be told."""
        if self.history.world.has_flags:
            return
        goals = [
            u
            for u in updates
            if u.visit.next_row is not None and u.visit.next_row not in self.history.live_rows
        ]
        goals = [u for u in goals if sum(u.visit.next_row == other.visit.next_row for other in goals) >= 3]
        self._judge_terminations(goals)
        others = [u for u in updates if u not in goals and _has_known_row(u) and not _is_skipped(u)]
        self.unexplained += [
            u
            for u in others
            if not (
                self._bootstraps(u) or self._is_masked(u) or self._is_reshaped(u) or self._is_overwritten(u)
            )
        ]

    def _report(
        self, found: Finding, updates: Sequence[Update], expected: Arithmetic, observed: Arithmetic | None
    ) -> None:
        shown = examples.example(self.history, updates, expected, observed)
        if shown is None:
            self.findings.append(found)
            return
        update, example = shown
        self.findings.append(replace(found, example=example).at(update.line.place if update.line else None))


def _all(updates: Sequence[Update], holds: Callable[[Update], bool]) -> bool:
    return all(map(holds, updates))


def _is_skipped(update: Update) -> bool:
    return update.was_skipped


def _has_known_row(update: Update) -> bool:
    return update.next_row is not None and not any(map(math.isnan, update.next_row.values()))


def _is_set_to_constant(updates: Sequence[Update]) -> bool:
    return len({update.new for update in updates}) == 1 and len({update.old for update in updates}) > 1
