"""TD(λ), SARSA(λ) and Q(λ), as in Sutton and Barto (2018), chapter 12, and their faults."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from checks.verification.catalog import Departure, Kind, fault, replacing, variant
from checks.verification.judge import backups, departures, settings
from checks.verification.judge.backup_fits import exact_fit, explained, unexplained
from checks.verification.judge.backups import Backup, LongRule, Number, Reading, Tape, cell_of, reward_of
from checks.verification.judge.brief import Brief
from checks.verification.judge.endings import LAST_UPDATE_SKIPPED, time_limit_finding
from checks.verification.judge.explanation import EPISODE_ENDS, UPDATES, Explanation
from checks.verification.judge.history import Visit
from checks.verification.judge.recording import Ending, leaf
from checks.verification.judge.values import Cell
from checks.verification.results import Finding, finding

Z: TypeAlias = dict[Cell, float]
"""The traces that are not zero."""

WATKINS = "watkins-q-lambda"
_CLEAR_FIX = "Set every trace to zero when an episode begins."
_DECAY_FIX = "After each update, multiply every trace by gamma * lambda."
_CUT_FIX = "After the update, zero the traces if the next action is not greedy in the next state."

NOT_CLEARED = fault(
    "traces-not-cleared", EPISODE_ENDS, "Traces carry over into the next episode.", _CLEAR_FIX
)
CROSS_TIME_LIMIT = fault(
    "traces-cross-time-limit", EPISODE_ENDS, "Traces are not cleared after a time limit.", _CLEAR_FIX
)
CLEARED_EARLY = fault(
    "traces-cleared-early", EPISODE_ENDS, "Traces are cleared before an episode's last update.", _CLEAR_FIX
)
WRONG_DECAY = fault("wrong-trace-decay", UPDATES, "Traces do not decay by gamma * lambda.", _DECAY_FIX)
CUT_MISSING = fault("cut-missing", UPDATES, "Traces are not cut after an exploring action.", _CUT_FIX)
NAIVE = variant("naive-q-lambda", UPDATES, "This is naive Q(λ), whose traces are never cut.")
PENG = variant("peng-q-lambda", UPDATES, "This is Peng's Q(λ), whose traces are never cut.")

_DROPPABLE = 0.011  # Code may drop a trace below some threshold, and 0.01 is the largest that is usual.
_NEGLIGIBLE = 1e-9
_MOSTLY = 0.6


def accumulating(z: Z, cell: Cell, alpha: float) -> Z:
    return {**z, cell: z.get(cell, 0.0) + 1}


def replaced(z: Z, cell: Cell, alpha: float) -> Z:
    return {**z, cell: 1.0}


def replaced_in_row(z: Z, cell: Cell, alpha: float) -> Z:
    """Singh and Sutton (1996) also clear the traces of the state's other actions."""
    return {other: trace for other, trace in z.items() if other[0] != cell[0]} | {cell: 1.0}


def dutch(z: Z, cell: Cell, alpha: float) -> Z:
    return {**z, cell: (1 - alpha) * z.get(cell, 0.0) + 1}


_KINDS: dict[object, str] = {
    accumulating: "accumulating",
    replaced: "replacing",
    replaced_in_row: "replacing",
    dutch: "dutch",
}


def decayed(z: Z, factor: float, tape: Tape, visit: Visit) -> Z:
    return {cell: factor * trace for cell, trace in z.items()}


def every_trace(z: Z, visit: Visit) -> Z:
    return z


def at_every_ending(last: Visit) -> bool:
    return True


def never(tape: Tape, visit: Visit) -> bool:
    return False


@dataclass(frozen=True)
class Explores:
    """Watkins's cut. Code may test the action before the update or after, and may break ties by argmax."""

    after_update: bool
    ties_are_greedy: bool
    tests_next: bool = True
    may_be_sooner: bool = False
    """Code may also cut after a random action that happens to be greedy. The next update shows that."""

    def __call__(self, tape: Tape, visit: Visit) -> bool:
        if visit.after is None:
            return False
        alone = [visit.after.cell]
        if self.may_be_sooner and list(tape.moves[visit.after]) == alone != list(tape.moves[visit]):
            return True
        tested = visit.after if self.tests_next else visit
        row = tape.row(tested.row, (visit.after if self.after_update else visit).step.time)
        best = [action for action, value in row.items() if value == max(row.values())]
        return tested.column not in (best if self.ties_are_greedy else best[:1])


_CUTS = [Explores(after, ties) for after in (False, True) for ties in (True, False)]


@dataclass(frozen=True)
class Traces(LongRule):
    """δ = R + γ Q(S', A') - Q(S, A);  z(S, A) ← z(S, A) + 1;  Q ← Q + α δ z;  z ← γ λ z"""

    lambda_: float = 0.0
    alpha: float = math.nan
    """For dutch traces, where the code has no name for it."""
    floor: float = _NEGLIGIBLE
    """A trace is dropped once it is below this."""
    mark: Callable[[Z, Cell, float], Z] = accumulating
    is_true_online: bool = False
    is_pengs: bool = False
    decay: Callable[[Z, float, Tape, Visit], Z] = decayed
    moved: Callable[[Z, Visit], Z] = every_trace
    clears: Callable[[Visit], bool] = at_every_ending
    cuts: Callable[[Tape, Visit], bool] = never

    def settings(self) -> dict[str, str]:
        return {
            "λ": f"{self.lambda_:.4g}",
            "traces": "true online" if self.is_true_online else _KINDS[self.mark],
        }

    def backups(self, tape: Tape, number: Number = float) -> Iterator[Backup]:
        z: Z = {}
        latest: dict[Cell, Visit] = {}
        counts: Counter[Cell] = Counter()
        for episode in tape.episodes:
            for visit in episode:
                cell, time, moves = cell_of(visit), visit.step.time, tape.moves[visit]
                counts[cell] += 1
                latest[cell] = visit
                earlier, z = z, self.mark(z, cell, self._alpha(tape, visit))
                shares = self.moved(z, visit)
                slopes = self._slopes(tape, visit, number)
                for entry in [*shares, *(entry for entry in moves if entry not in shares)] if slopes else ():
                    own = moves.get(entry, [])
                    if not own and shares[entry] < _DROPPABLE:
                        continue
                    trace = earlier.get(entry, 0.0) if self.is_pengs else shares.get(entry, 0.0)
                    readings = [
                        Reading(visit, action, value, slope(number(trace), entry == cell))
                        for action, value, slope in (slopes if entry in shares else ())
                    ]
                    old = own[0].old if own else tape.values.value(entry, time)
                    backup = tape.backup(visit, entry, old, own, readings, counts[entry])
                    backup.first = latest.get(entry)
                    yield backup
                z = {} if self.cuts(tape, visit) else self.decay(z, self.gamma * self.lambda_, tape, visit)
                z = {entry: trace for entry, trace in z.items() if trace >= self.floor}
            z = {} if self.clears(episode[-1]) else z

    def _alpha(self, tape: Tape, visit: Visit) -> float:
        if self.mark is not dutch or not math.isnan(self.alpha):
            return self.alpha
        scope = next((own[0].write.scope for own in tape.moves[visit].values()), visit.step.scope)
        return next(reversed(settings.named("alpha", scope).values()), math.nan)

    def _slopes(
        self, tape: Tape, visit: Visit, number: Number
    ) -> list[tuple[tuple[object, ...] | None, float | None, Callable[[float, bool], float]]]:
        """For each next value: an entry's change over α, given its trace and whether it is the step's own."""
        cell, time = cell_of(visit), visit.step.time
        q = number(tape.values.value(cell, time))

        def slope(next_value: float | None) -> Callable[[float, bool], float]:
            reward = number(reward_of(visit))
            target = reward if next_value is None else reward + number(self.gamma) * number(next_value)
            delta = target - q
            if self.is_true_online:  # van Seijen and Sutton (2014). The last target read this entry as q_old.
                shift = q - number(tape.values.value(cell, visit.before.step.time) if visit.before else 0.0)
                return lambda z, is_own: (delta + shift) * z - shift if is_own else (delta + shift) * z
            if self.is_pengs:  # Peng and Williams (1996)
                greedy = target - number(max(tape.row(cell[0], time).values(), default=math.nan))
                return lambda z, is_own: greedy * z + delta if is_own else greedy * z
            return lambda z, is_own: delta * z

        choices = self.next_values(visit, tape.row(visit.next_row, time))
        return [(action, value, slope(value)) for action, value in choices]


FAULTS: list[Departure] = [
    Departure(NOT_CLEARED, "clears", lambda last: False),
    Departure(CROSS_TIME_LIMIT, "clears", lambda last: last.step.ending is Ending.TERMINATED),
    Departure(CLEARED_EARLY, "moved", lambda z, visit: {cell_of(visit): 1.0} if visit.step.terminated else z),
    Departure(CLEARED_EARLY, "moved", lambda z, visit: {cell_of(visit): 1.0} if visit.after is None else z),
    Departure(LAST_UPDATE_SKIPPED, "moved", lambda z, visit: {} if visit.step.terminated else z),
]


@replacing("decay", FAULTS, "traces-set-not-decayed", _DECAY_FIX)
def set_to_factor(z: Z, factor: float, tape: Tape, visit: Visit) -> Z:
    """Traces are set to gamma * lambda, and not multiplied by it."""
    return dict.fromkeys(z, factor)


@replacing("decay", FAULTS, set_to_factor.entry.name, _DECAY_FIX)
def all_set_to_factor(z: Z, factor: float, tape: Tape, visit: Visit) -> Z:
    return {(row, column): factor for row in tape.history.live_rows if row for column in tape.values.columns}


@replacing("decay", FAULTS, WRONG_DECAY.name, _DECAY_FIX)
def only_current_decays(z: Z, factor: float, tape: Tape, visit: Visit) -> Z:
    return {**z, cell_of(visit): factor * z[cell_of(visit)]}


@replacing("moved", FAULTS, "only-current-entry-moves", "Update every entry: q += alpha * delta * traces.")
def only_current(z: Z, visit: Visit) -> Z:
    """Only the step's own entry is updated, so the traces pass nothing back."""
    return {cell_of(visit): z[cell_of(visit)]}


CUT_ON_WRONG_ACTION = fault(
    "cut-on-wrong-action", UPDATES, "The cut tests the action just taken, and not the next one.", _CUT_FIX
)
_WRONG_CUTS = [Departure(CUT_ON_WRONG_ACTION, "cuts", replace(cut, tests_next=False)) for cut in _CUTS]


def explain_traces(tape: Tape, brief: Brief) -> Explanation | None:
    """None unless the entry of the step before usually moves too, or the code has a λ."""
    called = settings.meant("lambda", tape.history, brief, tape.scope).values()
    named = [number for number in ([brief.lambda_] if brief.lambda_ else called) if number]
    ratios = _ratios(tape)
    spreading = [visit for visit in tape.history.visits if len(tape.moves[visit]) > 1 and visit.after]
    has_pattern = len(spreading) > 5 and ratios.total() > len(spreading) / 8
    is_meant = "lambda" in (brief.learner or "")
    if is_meant and not any(tape.moves[visit] for visit in tape.history.visits if visit.after):
        return unexplained(tape, brief, ())  # It may hold its changes until the episode ends, which is sound.
    if not (has_pattern or named):
        return None
    gammas = settings.discounts(tape.history, brief, [tape.scope])[:5]
    decays = [ratio for ratio, count in ratios.most_common(1) if count >= 3 and ratio > 0]
    right = [
        replace(rule, floor=floor)
        for gamma in gammas
        for floor in _floors(tape)
        for lambda_ in _lambdas(named, decays, gamma, tape)
        for rule in _right_rules(tape, brief, gamma, lambda_)
    ]
    fit = exact_fit(tape, _candidates([rule for rule in right if rule.gamma in gammas[:2]], right))
    if fit is None:
        plain = sorted((r for r in right if r.gamma == gammas[0]), key=lambda r: r.mark is not accumulating)
        if not (has_pattern and (decays or is_meant)):
            return None
        # A cut that depends on a draw of the code's own may spoil a few updates, and yet be right.
        lenient = unexplained(tape, brief, plain[:6], may_fail=False)
        may_be_right = brief.learner == WATKINS and lenient.explained > _MOSTLY
        return lenient if may_be_right else unexplained(tape, brief, plain[:6])
    rule, right_rule = fit.rule, fit.right
    assert isinstance(rule, Traces) and isinstance(right_rule, Traces)
    own = list(_decay_findings(tape, brief, rule, named))
    right_rule = replace(right_rule, lambda_=named[0]) if own and named else right_rule
    if rule.learner == "q-lambda" and brief.learner == WATKINS:
        own.append(finding(CUT_MISSING))
        rule, right_rule = replace(rule, learner=WATKINS), replace(right_rule, cuts=_CUTS[0], is_pengs=False)
    elif rule.learner == "q-lambda":
        own.append(finding(PENG if rule.is_pengs else NAIVE))
    if CROSS_TIME_LIMIT in [departure.entry for departure in rule.departures]:
        cut = [e[-1] for e in tape.episodes if e[-1].step.ending not in (None, Ending.TERMINATED)]
        limit = time_limit_finding(tape.history, cut)
        own.append(finding(CROSS_TIME_LIMIT, limit.message.partition(". ")[2], kind=limit.kind))
    return explained(replace(fit, rule=rule, right=right_rule), brief, own)


def _ratios(tape: Tape) -> Counter[float]:
    """The change of the previous step's entry over that of the step's own. That is γλ, where both are new."""
    ratios: Counter[float] = Counter()
    for visit in tape.history.visits:
        moves, before = tape.moves[visit], visit.before
        if before and before.cell != visit.cell and before.cell in moves and visit.cell in moves:
            earlier, own = (
                moves[cell][-1].new - moves[cell][0].old for cell in map(cell_of, (before, visit))
            )
            if own:
                ratios[round(earlier / own, 5)] += 1
    return ratios


def _floors(tape: Tape) -> list[float]:
    """The small numbers that the updating function compares something with, and then no floor at all."""
    writer = tape.history.writer
    lines = [line for line in tape.history.stretch.lines if writer and line.function == writer.function]
    tests = [line for line in lines if line.compares]
    read = [number for name, number in tape.scope.items() if any(leaf(name) in line.names for line in tests)]
    numbers = [*(constant for line in tests for constant in line.constants), *read]
    return [*sorted({number for number in numbers if _NEGLIGIBLE < number < _DROPPABLE})[:2], _NEGLIGIBLE]


def _lambdas(named: list[float], decays: list[float], gamma: float, tape: Tape) -> list[float]:
    """The measured λ, and what the code calls λ. The first is rounded, so a number near it is preferred."""
    if not gamma:
        return named[:1]
    known = [*named, *tape.scope.values(), *tape.history.stretch.constants]
    exact = [*known, *(number / gamma for number in known)]
    measured = [next((x for x in exact if abs(x * gamma - decay) < 2e-5), decay / gamma) for decay in decays]
    return list(dict.fromkeys([*measured, *named[:2]]))


def _right_rules(tape: Tape, brief: Brief, gamma: float, lambda_: float) -> Iterator[Traces]:
    learns_v = tape.history.learns_v
    marks = [accumulating, replaced] if learns_v else [accumulating, replaced, replaced_in_row]
    name, target = ("td-lambda", backups.state_value) if learns_v else ("sarsa-lambda", backups.taken)
    on_policy = Traces(name, gamma, target, lambda_=lambda_)
    naive = Traces("q-lambda", gamma, backups.greatest, lambda_=lambda_)
    watkins = [replace(naive, learner=WATKINS, cuts=cut) for cut in _CUTS]
    rules = [on_policy] if learns_v else [on_policy, *watkins, naive, replace(naive, is_pengs=True)]
    rules.sort(key=lambda rule: rule.learner != brief.learner)
    yield from (replace(rule, mark=mark) for rule in rules for mark in marks)
    alphas = settings.meant("alpha", tape.history, brief, tape.scope).values()
    others = [number for number in [*tape.scope.values(), *tape.history.stretch.constants] if 0 < number < 1]
    for alpha in [*alphas, math.nan] if alphas else list(dict.fromkeys(others))[:6]:
        yield from (
            replace(on_policy, mark=dutch, alpha=alpha, is_true_online=true) for true in (True, False)
        )


def _candidates(likely: list[Traces], right: list[Traces]) -> Iterator[tuple[Traces, Traces]]:
    """Right rules, then one fault. A hidden draw would excuse much, so it comes last."""
    yield from ((rule, rule) for rule in right)
    for rule in likely:
        faults = FAULTS + _WRONG_CUTS if rule.cuts is _CUTS[0] else FAULTS
        if rule.mark is accumulating:
            yield rule, rule.departed(only_current_decays).departed(only_current)
        else:  # It would be the one-step rule, which may be what is meant.
            faults = [wrong for wrong in faults if wrong is not only_current]
        yield from ((rule, rule.departed(wrong)) for wrong in faults)
    for rule in likely:
        if isinstance(rule.cuts, Explores):
            sooner = replace(rule, cuts=replace(rule.cuts, may_be_sooner=True))
            yield sooner, sooner
    redrawn = Departure(departures.redrawn_action.entry, "next_value", backups.drawn)
    yield from ((rule.departed(redrawn),) * 2 for rule in likely if rule.next_value is backups.taken)


def _decay_findings(tape: Tape, brief: Brief, rule: Traces, named: list[float]) -> Iterator[Finding]:
    """Any λ up to 1 makes a sound learner, and the name may belong to another part of the program."""
    decay = f"They decay by {rule.gamma * rule.lambda_:.4g}"
    if named and not any(settings.is_close(rule.lambda_, number) for number in named):
        is_sure = tape.history.world.is_probe or bool(brief.lambda_) or rule.lambda_ > 1.0001
        evidence = f"{decay}, but gamma * lambda is {rule.gamma * named[0]:.4g}."
        yield finding(WRONG_DECAY, evidence, kind=Kind.FAULT if is_sure else Kind.ASSUMPTION)
    elif rule.lambda_ > 1.0001:
        yield finding(WRONG_DECAY, f"{decay}, which is more than gamma.")
