"""Explains a history as Monte Carlo: each entry's change over an episode, from the returns of its visits."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from checks.verification.catalog import Entry, Kind, assumption, fault, variant
from checks.verification.judge import endings, returns, settings  # noqa: F401 (endings enters a shared name)
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import (
    EPISODE_ENDS,
    INDISTINGUISHABLE,
    REWARD_RESHAPED,
    UNKNOWN_UPDATE,
    UPDATES,
    WRONG_LIMIT,
    Explanation,
    table_findings,
)
from checks.verification.judge.history import History
from checks.verification.judge.loop import LEARNING_STOPS
from checks.verification.judge.playouts import Playout, Replay, Shift, playouts
from checks.verification.judge.returns import MonteCarlo
from checks.verification.judge.step_sizes import Average, Constant, Observed, StepSize, fit_step_size
from checks.verification.results import Finding, finding

WRONG_VISITS = fault(
    "wrong-visits",
    UPDATES,
    "The visits that are used are neither the first ones nor all of them.",
    "Skip a visit only if its entry occurs earlier in this episode: states[:t].",
)
RETURNS_ASSUME_AN_END = assumption(
    "returns-assume-an-end",
    EPISODE_ENDS,
    "A return that a time limit cuts is not bootstrapped. This assumes that no episode is cut.",
    "Start the return at v[next_state] when the episode is truncated.",
)
EVERY_VISIT = variant("every-visit", UPDATES, "Monte Carlo updates at every visit.")
FIRST_VISIT = variant("first-visit", UPDATES, "Monte Carlo updates at first visits.")
BACKWARD_UPDATES = variant("backward-updates", UPDATES, "An episode's updates are made from last to first.")
FORWARD_UPDATES = variant("forward-updates", UPDATES, "An episode's updates are made from first to last.")

_SAMPLE = 25  # episodes on which a rule is first tried
_FEWEST_TELLING = 5  # updates for a step that was not its episode's last


@dataclass(frozen=True)
class _Fit:
    replay: Replay
    alpha: StepSize
    judged: list[Shift]
    misfits: list[Shift]

    @property
    def explained(self) -> float:
        return 1 - len(self.misfits) / max(1, len(self.judged))


def explain_monte_carlo(history: History, brief: Brief) -> Explanation | None:
    """None unless the table moves only when an episode is over."""
    moving = [visit for visit in history.visits if history.moves_after(visit)]
    if len(history.tables) > 1 or not history.has_world or any(visit.after for visit in moving):
        return None
    everything = playouts(history)
    if not everything:
        return None
    explanation = _explain(history, brief, everything, only_real=False)
    if explanation.is_right or history.world.is_probe:
        return explanation
    # Code may rely on its world's rewards, as when only the last is ever paid. Ours then prove nothing.
    on_real = _explain(history, brief, everything, only_real=True)
    if on_real.is_right:
        on_real.findings.append(
            finding(REWARD_RESHAPED, "It is right for this world's rewards, but not for others.")
        )
        return on_real
    return explanation if explanation.is_exact or not on_real.is_exact else on_real


def _explain(history: History, brief: Brief, everything: list[Playout], *, only_real: bool) -> Explanation:
    is_off_policy = bool(history.policy("policy") and history.policy("behavior"))
    learner = "off-policy-mc" if is_off_policy else "mc" if history.learns_v else "mc-control"
    right = MonteCarlo(weights=returns.importance_sampled if is_off_policy else returns.on_policy)
    scope = next(playout.scope for playout in everything if playout.scope)
    gammas = settings.discounts(history, brief, [scope])
    start = Replay(history, right, gammas[0], only_real)
    fit = _best_fit(start, gammas, everything)
    place = history.writer.place if history.writer else None
    explanation = Explanation(
        learner, False, 0, {}, [], place=place, also=set() if history.learns_v else {"mc"}
    )
    if fit is None or fit.misfits:
        _explain_misfits(explanation, start, brief, everything, fit)
        return explanation
    replay, alpha = fit.replay, fit.alpha
    found = [finding(departure.entry) for departure in replay.rule.departures]
    found += settings.discount_findings(replay.gamma, alpha, history, brief, scope)
    found += settings.step_size_findings(alpha, history, brief, scope)
    explanation.findings = [_with_example(each, fit, start, brief, everything) for each in found]
    explanation.findings += [*_habits(fit), *_time_limits(fit, everything), *table_findings(history)]
    if not explanation.faults and sum(shift.looks_ahead for shift in fit.judged) < _FEWEST_TELLING:
        explanation.findings.append(finding(INDISTINGUISHABLE, "Almost no return had more than one reward."))
    if alpha.is_loose and replay.rule.visits is returns.every_visit:
        explanation.not_checked["repeated visits"] = "the step size is not known exactly between updates."
    explanation.is_exact, explanation.replayed = True, len(fit.judged)
    explanation.settings = {"α": str(alpha), "γ": f"{replay.gamma:.4g}"}
    return explanation


def _rules_in_stages(right: MonteCarlo) -> Iterator[list[MonteCarlo]]:
    valid = [right, replace(right, is_backward=False), replace(right, visits=returns.first_visits)]
    if right.weights is returns.importance_sampled:
        valid += [d.applied_to(rule) for d in returns.OF_WEIGHTS for rule in valid[:3]]
    yield valid
    wrong_visits = [d.applied_to(rule) for d in returns.OF_VISITS for rule in valid[:2]]
    yield wrong_visits + [d.applied_to(rule) for d in returns.OF_RETURNS for rule in valid[:3]]
    yield [d.applied_to(rule) for d in returns.OF_RETURNS for rule in wrong_visits[::2]]


def _best_fit(start: Replay, gammas: list[float], everything: list[Playout]) -> _Fit | None:
    nearest: _Fit | None = None
    loose: _Fit | None = None
    sample = everything[: _SAMPLE * (4 if start.only_real else 1)]
    for stage, candidates in enumerate(_rules_in_stages(start.rule)):
        for gamma in gammas[: 8 if stage == 0 else 3 - stage]:
            for rule in candidates:
                replay = replace(start, rule=rule, gamma=gamma)
                fit = _fitted(replay, sample)
                if fit and not fit.misfits:
                    fit = _fitted(replay, everything)
                if fit and not fit.misfits and not fit.alpha.is_loose:
                    return fit
                if fit and not fit.misfits:
                    # A bracketed α says nothing of an entry that moves twice, so a fuller account comes
                    # first.
                    loose = (
                        fit
                        if loose is None or (len(fit.judged) > len(loose.judged) and not rule.departures)
                        else loose
                    )
                    continue
                if fit and stage == 0 and (nearest is None or fit.explained > nearest.explained + 0.02):
                    nearest = fit
    return loose or (nearest and _fitted(nearest.replay, everything))


def _fitted(replay: Replay, episodes: Sequence[Playout], *, moved_only: bool = False) -> _Fit | None:
    """α is fitted where an entry is used once in an episode that terminated, and tested on the rest."""
    shifts = [shift for shift in replay.shifts(episodes) if shift.playout.is_complete]
    shifts = [shift for shift in shifts if shift.new != shift.old or not moved_only]
    single: list[Observed] = [shift.observed() for shift in shifts if len(shift.uses) == 1]
    found = fit_step_size(single) if single else None
    if found is None:
        return None
    alpha = found[0]
    judged = [shift for shift in shifts if len(shift.uses) == 1 or shift.predicted(alpha) is not None]
    judged = [shift for shift in judged if len(shift.uses) == 1 or not moved_only]
    return _Fit(replay, alpha, judged, [shift for shift in judged if not shift.fits(alpha)])


def _habits(fit: _Fit) -> Iterator[Finding]:
    rule = fit.replay.rule
    if rule.visits is returns.first_visits:
        yield finding(FIRST_VISIT)
    elif any(len(shift.uses) > 1 for shift in fit.judged):
        yield finding(EVERY_VISIT)
        if not isinstance(fit.alpha, Average):
            yield finding(BACKWARD_UPDATES if rule.is_backward else FORWARD_UPDATES)


def _time_limits(fit: _Fit, everything: list[Playout]) -> Iterator[Finding]:
    def misfits(replay: Replay) -> list[Shift]:
        cut = [
            shift
            for shift in replay.shifts(everything)
            if not shift.playout.is_complete and shift.playout.has_ended
        ]
        return [shift for shift in cut if shift.new != shift.old and not shift.fits(fit.alpha)]

    with_no_tail = misfits(fit.replay)
    if not with_no_tail:
        if any(playout.has_ended and not playout.is_complete for playout in everything):
            yield finding(RETURNS_ASSUME_AN_END)
    elif fit.replay.history.world.is_probe and not fit.replay.rule.departures:
        tails = [replace(fit.replay, tail=tail) for tail in Replay.TAILS]
        wrong = min(map(misfits, tails), key=len)
        if wrong:
            found = finding(settings.WRONG_UPDATE, "It is the return of an episode that a time limit cut.")
            yield replace(found, check=EPISODE_ENDS, example=wrong[0].example(fit.alpha))


def _with_example(
    found: Finding, fit: _Fit, start: Replay, brief: Brief, everything: list[Playout]
) -> Finding:
    if found.kind is not Kind.FAULT:
        return found
    history, rule, scope = start.history, fit.replay.rule, fit.judged[0].playout.scope
    visits = rule.visits if rule.visits is returns.every_visit else returns.first_visits
    gamma = settings.right_discount(fit.replay.gamma, history, brief, scope)
    right = replace(start, rule=replace(start.rule, visits=visits, is_backward=rule.is_backward), gamma=gamma)
    alpha = settings.right_step_size(fit.alpha, history, brief, scope)
    made = {(shift.playout, shift.cell): shift for shift in fit.judged}
    differing = [s for s in right.shifts(everything) if (s.playout, s.cell) in made and not s.fits(alpha)]
    if not differing:
        return found
    shift = min(differing[:60], key=lambda shift: len(shift.playout.visits))
    return replace(found, example=shift.example(alpha, made[shift.playout, shift.cell], fit.alpha))


def _explain_misfits(
    explanation: Explanation, start: Replay, brief: Brief, everything: list[Playout], nearest: _Fit | None
) -> None:
    history = start.history
    scope = next(playout.scope for playout in everything if playout.scope)
    explanation.explained = nearest.explained if nearest else 0.0
    explanation.not_checked[EPISODE_ENDS] = "the other updates must be explained first."
    where_moved = _fit_where_moved(
        replace(start, gamma=nearest.replay.gamma) if nearest else start, everything
    )
    named = [Constant(number) for number in settings.meant("alpha", history, brief, scope).values()]
    entry: Entry = UNKNOWN_UPDATE
    alpha: StepSize = nearest.alpha if nearest and nearest.explained > 0.5 else next(iter(named), Average())
    if where_moved:
        explanation.findings += [finding(departure.entry) for departure in where_moved.replay.rule.departures]
        entry, alpha, explanation.is_exact = WRONG_VISITS, where_moved.alpha, True
    if _stops_learning(start, everything):
        entry, alpha, explanation.is_exact = LEARNING_STOPS, Average(), True
    elif (
        entry is UNKNOWN_UPDATE and history.world.is_probe and (brief.learner or explanation.explained > 0.5)
    ):
        entry = settings.WRONG_UPDATE
    replay = nearest.replay if nearest and nearest.explained > 0.5 else start
    differing = [s for s in replay.shifts(everything) if s.playout.is_complete and not s.fits(alpha)]
    differing.sort(key=lambda shift: (len(shift.uses) != 1, len(shift.playout.visits)))
    example = differing[0].example(alpha) if differing else None
    if entry is UNKNOWN_UPDATE:
        explanation.learner = brief.learner or "unknown"
    explanation.findings.append(finding(entry, example=example))
    if entry is settings.WRONG_UPDATE:
        explanation.findings += _drift(replay, alpha, everything)


def _fit_where_moved(start: Replay, everything: list[Playout]) -> _Fit | None:
    """Returns that account for every entry that moved, whichever visits the code may have left out."""
    for rule in start.rule, *(departure.applied_to(start.rule) for departure in returns.OF_RETURNS):
        for episodes in everything[:_SAMPLE], everything:
            fit = _fitted(replace(start, rule=rule), episodes, moved_only=True)
            if fit is None or fit.misfits:
                break
        else:
            return fit if fit and sum(shift.looks_ahead for shift in fit.judged) >= _FEWEST_TELLING else None
    return None


def _stops_learning(start: Replay, everything: list[Playout]) -> bool:
    """Whether the entries moved early on, and then never again though their update kept running."""
    moves: dict[object, list[bool]] = defaultdict(list)
    for shift in start.shifts(everything):
        moves[shift.cell].append(shift.new != shift.old)
    visited_often = [moved for moved in moves.values() if len(moved) >= 10]
    return bool(visited_often) and all(any(moved[:3]) and not any(moved[3:]) for moved in visited_often)


def _drift(replay: Replay, alpha: StepSize, everything: list[Playout]) -> list[Finding]:
    """Run the rule itself over the same episodes, from the same start, and compare the two tables."""
    right: dict[object, float] = {}
    made = {}
    for shift in replay.shifts(everything):
        predicted = replace(shift, old=right.get(shift.cell, shift.old)).predicted(alpha)
        right[shift.cell], made[shift.cell] = shift.new if predicted is None else predicted, shift.new
    cell = max(made, key=lambda cell: abs(made[cell] - right[cell]))
    gap, scale = abs(made[cell] - right[cell]), max(map(abs, right.values()))
    if math.isnan(gap) or gap <= 0.25 * scale:
        return []
    name = replay.history.values.name(cell)
    return [
        finding(WRONG_LIMIT, f"In the end {name} is {made[cell]:.4g}, and should be about {right[cell]:.4g}.")
    ]
