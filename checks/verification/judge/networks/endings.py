"""How the targets treat a termination, a time limit and the end of a rollout, given the ordinary rule."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from checks.verification.catalog import CATALOG, Entry, Kind
from checks.verification.judge.endings import TIME_LIMIT_AS_END
from checks.verification.judge.explanation import REWARD_RESHAPED
from checks.verification.judge.networks import faults
from checks.verification.judge.networks.recording import Ending, Row, Step, Training
from checks.verification.judge.networks.targets import (
    Position,
    Rule,
    Situation,
    Stop,
    Tail,
    Term,
    bootstrap,
    example,
    go_on,
    nothing,
    tolerance,
    total,
)
from checks.verification.results import Finding, finding

_CHANCE = 1e-9  # that sampling alone would leave out every one of the last steps

# What a faulty target may add after the reward of a special step.


def _from_reset(at: Stop) -> list[Term]:
    return at.value(at.discount, at.step.reset_to, "v(next episode's start)")


def _from_own_state(at: Stop) -> list[Term]:
    return at.value(at.discount, at.step.observation, "v(s)")


def _discounted_n_times(at: Stop) -> list[Term]:
    return at.value(at.rule.gamma**at.rule.n, at.step.next_observation)


def _counted_twice(at: Stop) -> list[Term]:
    return bootstrap(at) + at.value(at.discount * at.rule.lam, at.step.next_observation)


def _added_twice(at: Stop) -> list[Term]:
    return bootstrap(at) + bootstrap(at)


def _value_kept(at: Stop) -> list[Term]:
    return at.value(1.0, at.step.observation, "v(s)")


def _reward_removed(at: Stop) -> list[Term]:
    return [Term(-(at.rule.gamma ** (at.length - 1)), at.rule.reward(at.step), "r")]


def _no_advantage(at: Stop) -> list[Term]:
    return _reward_removed(at) + _value_kept(at)


def _next_advantage(at: Stop, observation: int | None) -> list[Term]:
    return at.carry(observation) + at.value(-at.discount * at.rule.lam, observation, "v(next row's state)")


def _carried(at: Stop) -> list[Term]:
    return _next_advantage(at, at.step.reset_to)


def _carried_from_false_step(at: Stop) -> list[Term]:
    return _next_advantage(at, at.step.next_observation)


def _bootstrapped_and_carried(at: Stop) -> list[Term]:
    return bootstrap(at) + _carried(at)


def _into_next_episode(at: Stop) -> list[Term]:
    start = at.step.reset_to
    return at.value(at.discount * (1 - at.rule.lam), start, "v(next episode's start)") + at.carry(start)


def _into_next_return(at: Stop) -> list[Term]:
    return at.value(at.discount * (1 - at.rule.lam), at.step.next_observation) + at.carry(at.step.reset_to)


def _later_rewards(at: Stop) -> list[Term]:
    """The window runs on, but a flag anywhere in it masks the value."""
    terms, step = [], at.step.following
    for length in range(at.length, at.rule.n):
        terms.append(Term(at.rule.gamma**length, at.rule.reward(step) if step else math.nan, "r"))
        step = step and step.following
    return terms


def _value_at_window_end(at: Stop) -> list[Term]:
    """The rewards stop, but the value is still that of the state n steps on."""
    step: Step | None = at.step
    for _ in range(at.length, at.rule.n):
        step = step and step.following
    return at.value(at.rule.gamma**at.rule.n, step.next_observation if step else None)


class Mistake(NamedTuple):
    entry: Entry
    tail: Tail


def _mistakes(rule: Rule, situation: Situation | None) -> list[Mistake]:
    """In the order in which they are preferred, where two give the same numbers."""
    carries = [
        _carried,
        _carried_from_false_step,
        _bootstrapped_and_carried,
        _into_next_episode,
        _into_next_return,
        go_on,
    ]
    crossings = [go_on, _later_rewards, _value_at_window_end]
    runs_on = crossings if rule.n > 1 else carries if rule.lam else []
    tails: dict[Entry, Sequence[Tail]]
    if situation is Ending.TERMINATED:
        tails = {
            faults.BOOTSTRAPS_AFTER_TERMINATION: [
                bootstrap,
                _from_reset,
                _discounted_n_times,
                _from_own_state,
            ],
            faults.WINDOW_CROSSES_ENDING if rule.n > 1 else faults.CARRY_NOT_CUT: runs_on,
            faults.MASK_REMOVES_VALUE: [_value_kept],
            faults.MASK_REMOVES_REWARD: [_reward_removed, _no_advantage],
        }
    elif isinstance(situation, Ending):
        tails = {
            TIME_LIMIT_AS_END: [nothing, _value_kept, _reward_removed],
            faults.BOOTSTRAPS_FROM_RESET: [_from_reset],
            faults.WINDOW_CROSSES_TIME_LIMIT if rule.n > 1 else faults.CARRY_NOT_CUT_AT_TIME_LIMIT: runs_on,
            faults.BOOTSTRAP_DISCOUNTED_WRONGLY: [_discounted_n_times],
            faults.LAST_VALUE_OFF_BY_ONE: [_from_own_state],
            faults.TRUNCATED_STEP_DROPPED: [_no_advantage],
        }
    elif situation is Position.ROLLOUT_END:
        tails = {
            faults.LAST_VALUE_IGNORED: [nothing],
            faults.LAST_VALUE_OFF_BY_ONE: [_from_own_state],
            faults.LAST_VALUE_COUNTED_TWICE: [_counted_twice, _added_twice],
            faults.BOOTSTRAP_DISCOUNTED_WRONGLY: [_discounted_n_times],
            faults.TRUNCATED_STEP_DROPPED: [_no_advantage],
        }
    elif situation is None:
        tails = {}
    else:
        tails = {faults.FLAG_READ_EARLY if situation is Position.FIRST else faults.FLAG_READ_LATE: [nothing]}
    return [Mistake(entry, tail) for entry, each in tails.items() for tail in each]


@dataclass
class Endings:
    """Judges every row. With `knows_values` false, a target can only be told to bootstrap or not."""

    training: Training
    rule: Rule
    knows_values: bool = True
    findings: list[Finding] = field(default_factory=list)
    unmade: list[str] = field(default_factory=list)
    judged: dict[Situation | None, list[Row]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        self._right = self.rule
        self._stops = {row: self.rule.stop(row) for row in self.rule.inputs.loss.rows if row.has_weight}
        for row, stop in self._stops.items():
            if stop.step.ending or not math.isnan(total(self.rule.terms(row))) or self._is_last(stop):
                self.judged[stop.situation].append(row)
        for situation in [Position.BEFORE_ENDING, Position.FIRST, *Ending, Position.ROLLOUT_END, None]:
            if self.knows_values or situation is Ending.TIME_LIMIT:
                self._judge(situation, self.judged[situation])
        misread = (faults.FLAG_READ_EARLY.name, faults.FLAG_READ_LATE.name)
        # Whatever else is wrong at the endings follows from a flag that is misread.
        self.findings = [found for found in self.findings if found.name in misread] or self.findings
        self.findings += self._dropped_steps()
        self._require_endings()

    def _is_last(self, stop: Stop) -> bool:
        return stop.situation is Position.ROLLOUT_END

    def _judge(self, situation: Situation | None, rows: list[Row]) -> None:
        wrong = [row for row in rows if not self._right.fits(row)]
        if wrong and self._only_made_up_endings_differ(rows, wrong):
            return
        reshaped = [row for row in wrong if self._has_own_reward(self.rule, row)]
        if len(reshaped) > len(wrong) / 5:  # Fewer may be round by accident.
            self.findings.append(finding(REWARD_RESHAPED, "It has rewards of its own for some steps."))
            wrong = [row for row in wrong if row not in reshaped]
        if not isinstance(situation, Ending) and (short := [row for row in wrong if self._stops_early(row)]):
            self.findings.append(finding(faults.RETURN_CUT_SHORT))
            wrong = [row for row in wrong if row not in short]
        if situation is not None:
            wrong = self._name_mistakes(situation, wrong)
        if isinstance(situation, Ending):
            wrong = self._name_other_weight(situation, wrong)
        if wrong and self.knows_values:
            entry = faults.UNKNOWN_ENDING if isinstance(situation, Ending) else faults.UNKNOWN_TARGET
            shown = example(wrong[0], self._story(wrong[0]), self._right.terms(wrong[0]))
            self.findings.append(finding(entry, f"They are {len(wrong):,} of {len(rows):,}.", example=shown))

    def _name_mistakes(self, situation: Situation, wrong: list[Row]) -> list[Row]:
        """Reports those that explain the rows, and gives the rows that are left."""
        while wrong:
            trials = [
                (mistake, rule, [row for row in wrong if rule.fits(row) or self._has_own_reward(rule, row)])
                for mistake in _mistakes(self.rule, situation)
                for rule in self._rules_with(situation, mistake.tail)
            ]
            mistake, rule, rows = max(trials, key=lambda trial: len(trial[2]))
            is_alone = len(rows) == 1 and not (len(wrong) == 1 and rule.fits(rows[0]))
            if len(rows) < len(wrong) / 3 or is_alone:  # A few matches among many rows may be accidents.
                break
            self._report(mistake.entry, situation, rule, rows)
            wrong = [row for row in wrong if row not in rows]
        return wrong

    def _name_other_weight(self, ending: Ending, wrong: list[Row]) -> list[Row]:
        """The final value may have some other weight than 0 or γ, as with a mask of `1 + done` or `~done`."""
        lasts = [row for row in wrong if self._stops[row].length == 1]
        value = self.rule.inputs.value(lasts[0], lasts[0].step.next_observation) if len(lasts) >= 4 else 0.0
        if not value:
            return wrong
        weight = (lasts[0].target - self.rule.reward(lasts[0].step)) / value
        rule = replace(self.rule, tails={ending: lambda at: at.value(weight, at.step.next_observation)})
        if not all(map(rule.fits, lasts)):
            return wrong
        is_end = ending is Ending.TERMINATED
        entry = faults.BOOTSTRAPS_AFTER_TERMINATION if is_end else faults.BOOTSTRAP_DISCOUNTED_WRONGLY
        self._report(entry, ending, rule, lasts)
        return [row for row in wrong if row not in lasts]

    def _rules_with(self, situation: Situation, tail: Tail) -> Iterator[Rule]:
        """A window that crosses one ending may meet another, and stop there rightly, cross it, or mask it."""
        yield replace(self.rule, tails={situation: tail})
        if self.rule.n > 1 and tail is go_on:
            yield replace(self.rule, tails=dict.fromkeys(Ending, tail))
            yield replace(self.rule, tails={**dict.fromkeys(Ending, nothing), situation: tail})

    def _only_made_up_endings_differ(self, rows: list[Row], wrong: list[Row]) -> bool:
        """The code may know its world's endings by the step count or the state. Then ours prove nothing."""
        if not all(self._stops[row].step.is_forced for row in wrong):
            return False
        settings = set(map(self._setting, wrong))
        return any(not self._stops[row].step.is_forced and self._setting(row) in settings for row in rows)

    def _setting(self, row: Row) -> tuple[int, bool]:
        """A fault may show only at some distance from the ending, or only where the rollout goes on."""
        stop = self._stops[row]
        return stop.length, self.rule.inputs.ends_rollout(row, stop.step)

    def _has_own_reward(self, rule: Rule, row: Row) -> bool:
        """Whether the target is this rule's, but for a round reward or bonus at its last step."""
        stop, terms = self._stops[row], rule.terms(row)
        weight, step = rule.gamma ** (stop.length - 1), stop.step
        if not weight or math.isnan(total(terms)):
            return False
        extra = (row.target - total(terms)) / weight
        used, scale = rule.reward(step) + extra, rule.scale or 1.0
        terms[stop.length - 1] = Term(weight, used, "r")
        slack = tolerance(terms, row, rule.inputs.loss.precision) / weight + 1e-6 * abs(extra)
        if step.own_reward != step.reward and any(
            abs(used - own) <= slack for own in (step.own_reward, scale * step.own_reward + rule.shift)
        ):
            return True
        if not step.ending or not abs(used) > slack or abs(extra) <= slack:
            return False
        return any(_is_round(x / unit, slack / abs(unit)) for x in (used, extra) for unit in (1.0, scale))

    def _stops_early(self, row: Row) -> bool:
        rule = self._right
        if rule.lam:
            return replace(rule, lam=0.0).fits(row)
        return any(replace(rule, n=n).fits(row) for n in range(1, rule.n))

    def _story(self, row: Row) -> str:
        stop = self._stops[row]
        if stop.situation is None:
            return ""
        origin = " (tdcheck ended the episode there)" if stop.step.is_forced else ""
        return f"Step {stop.step.number} {stop.situation.value}{origin}."

    def _report(self, entry: Entry, situation: Situation, rule: Rule, rows: list[Row]) -> None:
        real = [row for row in rows if not self._stops[row].step.is_forced]
        row = min(real or rows, key=lambda row: (not rule.fits(row), self._stops[row].length))
        shown = example(
            row, self._story(row), self._right.terms(row), rule.terms(row) if rule.fits(row) else None
        )
        kind, evidence = entry.kind, ""
        if entry is TIME_LIMIT_AS_END and self._is_monte_carlo():
            entry = CATALOG["returns-assume-an-end"]
            kind = entry.kind
        elif kind is Kind.FAULT and situation is Ending.TERMINATED:
            kind, evidence = self._weigh_termination(is_real=bool(real))
        elif kind is Kind.FAULT and situation is Ending.TIME_LIMIT:
            kind, evidence = self._weigh_time_limit(entry, is_real=bool(real))
        elif kind is Kind.FAULT and situation is Ending.LEFT:
            age = self._stops[row].step.age
            if entry is TIME_LIMIT_AS_END and not {age - 1, age, age + 1} & self.training.numbers - {0, 1, 2}:
                return  # The code may have a termination of its own.
            evidence = f"The code itself cut the episode, after {age} steps."
        self.findings.append(finding(entry, evidence, example=shown, kind=kind))

    def _is_monte_carlo(self) -> bool:
        return self.rule.lam == 1 and not any(map(self._right.fits, self.judged[Position.ROLLOUT_END]))

    def _weigh_termination(self, *, is_real: bool) -> tuple[Kind, str]:
        world = self.training.world
        if is_real:
            return Kind.FAULT, ""
        if not world.may_terminate:
            return Kind.ASSUMPTION, f"That is harmless here, since {world.name} never terminates."
        return (
            Kind.DOUBT,
            f"Only terminations that tdcheck made up were learned from, and none of {world.name}'s.",
        )

    def _weigh_time_limit(self, entry: Entry, *, is_real: bool) -> tuple[Kind, str]:
        """It is a fault only if the program can meet a time limit."""
        world, limit = self.training.world, self.training.world.time_limit
        if not world.tells_time_limits and entry is TIME_LIMIT_AS_END:
            return (
                Kind.ASSUMPTION,
                "With four values from step, as in old Gym, the code cannot tell the two apart.",
            )
        if is_real:
            return Kind.FAULT, f"{world.name} has a time limit" + (f" of {limit} steps." if limit else ".")
        if any(step.is_long and step.ending is Ending.LEFT for step in self.training.steps):
            return (
                Kind.ASSUMPTION,
                "That is harmless here, since the code stops each episode before the limit.",
            )
        if limit is None and not world.may_truncate:
            return Kind.ASSUMPTION, f"That is harmless here, since {world.name} has no time limit."
        if limit is None or {limit - 1, limit} & self.training.numbers:
            return (
                Kind.DOUBT,
                "Only time limits that tdcheck made up were learned from. The code may count steps.",
            )
        return Kind.FAULT, f"{world.name} has a time limit of {limit} steps."

    def _dropped_steps(self) -> Iterator[Finding]:
        """Steps near a termination that never got a target, though the steps before them did."""
        learned = {row.step for row in self.rule.inputs.loss.rows}
        latest = max(step.number for step in learned)
        lasts = [s for s in self.training.steps if s.ending is Ending.TERMINATED and s.number < latest]
        earlier = [step for last in lasts if (step := _steps_back(last, self.rule.n))]
        if not earlier or learned.intersection(lasts):
            return
        share = sum(step in learned for step in earlier) / (len(earlier) + 1)
        if (1 - share) ** len(earlier) < _CHANCE:
            entry = faults.LAST_STEPS_DROPPED if self.rule.n > 1 else CATALOG["last-update-skipped"]
            kind = Kind.FAULT if self.training.world.may_terminate else Kind.ASSUMPTION
            yield finding(entry, f"None of {len(lasts):,} terminated steps got one.", kind=kind)

    def _require_endings(self) -> None:
        world = self.training.world
        if not self.judged[Ending.TERMINATED] and world.may_terminate:
            self.findings.append(finding(faults.NO_ENDING_SEEN, "It learned from no termination."))
        if not self.judged[Ending.TIME_LIMIT] and world.time_limit and not self.training.ignores_time_limits:
            self.unmade.append("No step at a time limit was learned from.")


def _steps_back(step: Step, count: int) -> Step | None:
    for _ in range(count):
        if step.previous is None or step.previous.ending:
            return None
        step = step.previous
    return step


def _is_round(number: float, slack: float) -> bool:
    """To two places or three figures. With much slack, any number would be."""
    if abs(number) < 0.005:
        return False
    places = min(2, 2 - math.floor(math.log10(abs(number))))
    return slack < 10.0**-places / 20 and abs(number - round(number, places)) <= slack
