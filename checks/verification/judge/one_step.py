"""Explains a history as a one-step learner: TD(0), SARSA, Expected SARSA, Q-learning or Double Q."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from checks.verification.catalog import Kind, doubt, fault, variant
from checks.verification.judge import departures, examples, rules, settings
from checks.verification.judge.brief import Brief
from checks.verification.judge.endings import Endings
from checks.verification.judge.explanation import (
    EPISODE_ENDS,
    INDISTINGUISHABLE,
    REWARD_RESHAPED,
    UNKNOWN_UPDATE,
    UPDATES,
    Explanation,
    table_findings,
)
from checks.verification.judge.fitting import Fit, Hypothesis, best_fit, right_rules
from checks.verification.judge.history import History, Visit
from checks.verification.judge.misfits import explain_misfits
from checks.verification.judge.recording import Ending, Line, leaf
from checks.verification.judge.rewards import PAID, TOTAL_AS_REWARD
from checks.verification.judge.rules import Rule, Update
from checks.verification.judge.step_sizes import Clock
from checks.verification.judge.values import Move, Values
from checks.verification.results import Finding, finding

WRONG_MASK_IN_TARGET = fault(
    "wrong-mask-in-target",
    UPDATES,
    "The code heeds the action mask, but its target is not the best allowed value.",
    "Take the max of q[next_state] over the actions that the next state's mask allows.",
)
TRACES_WITHOUT_EFFECT = doubt(
    "traces-without-effect",
    UPDATES,
    "The code decays traces by gamma and lambda, but its updates are those of a one-step learner.",
    "Move every entry by alpha * error * its trace, and not only the current one.",
)
BLENDED_UPDATE = variant("blended-update", UPDATES, "The update is written (1 - alpha) q + alpha target.")

_MOST_RESETS = 5
_FEWEST_TELLING = 5  # updates in which the next value clearly mattered
Pairing = Callable[[History, list[Visit], Values], list[list[Move]]]
"""For each step of an episode, the moves of a table that were made for it."""


def at_once(history: History, episode: list[Visit], values: Values) -> list[list[Move]]:
    """A statement that sets a whole row is no part of the update, if another writes the entry alone."""
    paired = []
    for visit in episode:
        own = [move for move in history.moves_after(visit, values) if move.cell == visit.cell]
        paired.append([move for move in own if len(values.moves[move.write.time]) == 1] or own)
    return paired


def in_order(history: History, episode: list[Visit], values: Values, direction: int = 1) -> list[list[Move]]:
    """For updates that are made late, or when the episode is over."""
    waiting = [move for visit in episode for move in history.moves_after(visit, values)]
    paired = []
    for visit in episode[::direction]:
        is_next = waiting and waiting[0].cell == visit.cell and waiting[0].write.time > visit.step.time
        paired.append([waiting.pop(0)] if is_next else [])
    return paired[::direction]


def backwards(history: History, episode: list[Visit], values: Values) -> list[list[Move]]:
    return in_order(history, episode, values, -1)


def explain_one_step(history: History, brief: Brief, pairing: Pairing | None = None) -> Explanation | None:
    """None if the writes do not have the pattern of one update for each step.

    A learner that also makes other updates gives the `pairing` that picks out each step's own.
    """
    is_all_there_is = pairing is None
    pairing = pairing or _pairing(history)
    if pairing is None:
        return None
    heeds_mask = history.world.mask_was_read and _takes_only_allowed(history)
    parts = []
    for values in history.tables:
        values.heeds_mask = heeds_mask
        parts.append(_explain_table(history, brief, list(updates_of(history, values, pairing))))
    explanation = _merged(parts)
    if is_all_there_is and explanation.is_right and (stray := _stray_move(history, pairing)):
        name, line = history.values.name(stray.cell), stray.write.line
        evidence = (
            f"Besides its updates, it changes other entries: {name} went from {stray.old:.6g} to "
            f"{stray.new:.6g}."
        )
        explanation.findings.append(finding(UNKNOWN_UPDATE, evidence, place=line.place if line else None))
    if is_all_there_is and explanation.is_right and (decay := _trace_decay(history)):
        explanation.findings.append(finding(TRACES_WITHOUT_EFFECT, place=decay.place))
    return explanation


def _trace_decay(history: History) -> Line | None:
    """A line that reads γ with a λ above zero. By itself, a λ may be any rate."""
    scope = history.visits[len(history.visits) // 2].step.scope
    gammas = {leaf(name) for name in settings.named("gamma", scope)}
    lambdas = [name for name, number in settings.named("lambda", scope).items() if number > 0]
    lines = (line for name in lambdas for line in history.stretch.lines_reading(name))
    return next((line for line in lines if line.names & gammas), None)


def _stray_move(history: History, pairing: Pairing) -> Move | None:
    """A change that is no step's update.

    Code may set the last state's row, and reset its table a few times.
    """
    strays = {}
    for values, episode in product(history.tables, history.episodes):
        own = {(move.write.time, move.cell) for moves in pairing(history, episode, values) for move in moves}
        for visit in episode:
            for move in history.moves_after(visit, values):
                is_live = move.cell[0] in history.live_rows and visit.cell is not None
                is_last_row = visit.after is None and visit.next_row in (move.cell[0], None)
                if (
                    is_live
                    and not is_last_row
                    and (move.write.time, move.cell) not in own
                    and not math.isnan(move.old)
                ):
                    strays[move.write.time] = move
    return next(iter(strays.values())) if len(strays) > _MOST_RESETS else None


def _pairing(history: History) -> Pairing | None:
    """The one that accounts for nearly every move. A terminal row may be written too."""
    moves = sum(
        move.cell[0] in history.live_rows
        for values in history.tables
        for visit in history.visits
        for move in history.moves_after(visit, values)
    )
    for pairing in at_once, in_order, backwards:
        paired = sum(
            len(own)
            for values in history.tables
            for e in history.episodes
            for own in pairing(history, e, values)
        )
        if paired >= max(1, 0.85 * moves):
            return pairing
    return None


def _takes_only_allowed(history: History) -> bool:
    steps = [visit.step for visit in history.visits if visit.step.mask]
    return bool(steps) and all(step.mask[step.action[0]] for step in steps if step.mask)


def updates_of(history: History, values: Values, pairing: Pairing) -> Iterator[Update]:
    """One for each step whose entry is known, also where it did not move.

    Double Q's go to the table that moved.
    """
    other = next((table for table in history.tables if table is not values), None)
    policy, behavior = history.policy("policy"), history.policy("behavior")
    visits: Counter[object] = Counter()
    for episode in history.episodes:
        for visit, moves in zip(episode, pairing(history, episode, values), strict=True):
            step, cell = visit.step, visit.cell
            was_cut = visit.after is None and (step.ending is None or visit is history.visits[-1])
            if cell is None or (
                not moves and (was_cut or (other and not _is_unlearned(history, visit, values)))
            ):
                continue
            write = moves[0].write if moves else next((w for w in step.writes if w.scope), None)
            time, scope = (write.time, write.scope) if write else (step.time + 1, _later_scope(visit))
            old = values.value(cell, time)
            visits[cell] += 1
            if math.isnan(old):
                continue
            yield Update(
                visit,
                values,
                cell,
                old,
                moves[-1].new if moves else old,
                Clock(time, visits[cell], cell, scope),
                moves[-1].write.line if moves else history.writer,
                values.row(cell[0], time),
                None if visit.next_row is None else values.row(visit.next_row, time),
                None if other is None or visit.next_row is None else other.row(visit.next_row, time),
                None if other is None else other.row(cell[0], time),
                policy,
                behavior,
            )


def _later_scope(visit: Visit) -> dict[str, float]:
    """With no write, the nearest view of the settings and the reward is that of the steps on either side."""
    nearby = [visit.before.step.writes[-1].scope] if visit.before and visit.before.step.writes else []
    scopes = [*nearby, visit.step.scope, *([visit.after.step.scope] if visit.after else [])]
    return {name: number for scope in scopes for name, number in scope.items()}


def _is_unlearned(history: History, visit: Visit, values: Values) -> bool:
    """Whether no update at all ran for this step. That is charged to the first table."""
    return values is history.values and not any(
        write.table is None or any(write.time in table.moves for table in history.tables)
        for write in visit.step.writes
    )


def _is_ordinary(update: Update) -> bool:
    step, rows = update.visit.step, [update.next_row or {}, update.other_next_row or {}, update.row]
    is_known = update.next_row is not None and not any(
        math.isnan(value) for row in rows for value in row.values()
    )
    return is_known and step.ending is None and not (step.terminated or step.truncated)


def _explain_table(history: History, brief: Brief, updates: list[Update]) -> Explanation:
    explanation = _explain_updates(history, brief, updates)
    has_right_rule = explanation.is_exact and not any(found.check == UPDATES for found in explanation.faults)
    if has_right_rule or history.world.is_probe or all(u.visit.step.has_real_reward for u in updates):
        return explanation
    # Code may rely on its world's rewards, as when only the last is ever paid. Ours then prove nothing.
    on_real = _explain_updates(history, brief, [u for u in updates if u.visit.step.has_real_reward])
    if on_real.is_exact and not any(
        f.check == UPDATES and f.kind in (Kind.FAULT, Kind.DOUBT) for f in on_real.findings
    ):
        on_real.findings.append(
            finding(REWARD_RESHAPED, "It is right for this world's rewards, but not for others.")
        )
        return on_real
    return explanation


def _explain_updates(history: History, brief: Brief, updates: list[Update]) -> Explanation:
    ordinary = [update for update in updates if _is_ordinary(update)]
    if not history.has_world and len(ordinary) < len(updates) / 4:  # Each update may start from a new state.
        ordinary = [update for update in updates if update.next_row is not None]
    is_last = set(updates) - set(ordinary)
    lasts = [update for update in updates if update in is_last and update.visit.step.ending]
    if (
        history.values.table.holds_integers
        and (cut_off := explain_misfits(history, brief, updates, ordinary, None)).is_exact
    ):
        return cut_off
    skipped = [
        update for update in ordinary if update.was_skipped and update.visit.row == update.visit.next_row
    ]
    made = [update for update in ordinary if not update.was_skipped]
    if history.has_world and made and len(skipped) == len(ordinary) - len(made) > len(made):
        fit = best_fit(
            history, brief, made, updates
        )  # Steps that go nowhere, and are skipped, would swamp a fit.
        return explain_misfits(
            history, brief, updates, ordinary, fit, is_read_rightly=bool(fit and not fit.misfits)
        )
    fit = best_fit(history, brief, ordinary, updates) if ordinary else None
    if fit is None or fit.misfits:
        return explain_misfits(history, brief, updates, ordinary, fit)
    hypothesis = fit.hypothesis
    findings = [*_rule_findings(history, brief, fit), *table_findings(history)]
    endings = Endings(history, fit, lasts)
    is_faulty = any(found.kind is Kind.FAULT for found in findings)
    if endings.unexplained and not is_faulty:
        return explain_misfits(history, brief, updates, ordinary, replace(fit, misfits=endings.unexplained))
    if not is_faulty and _telling(fit) < _FEWEST_TELLING and hypothesis.gamma > 0:
        findings.append(finding(INDISTINGUISHABLE, "Almost no update had a next value that mattered."))
    explanation = Explanation(
        hypothesis.rule.learner,
        True,
        len(ordinary) + len(lasts),
        {"α": str(fit.alpha), "γ": f"{hypothesis.gamma:.4g}"},
        [*endings.findings, *findings],
        also=_equivalents(history, brief, fit),
        place=history.writer.place if history.writer else None,
        target_draws=list(_target_draws(fit)),
    )
    if not endings.terminations or endings.unexplained:
        explanation.not_checked[EPISODE_ENDS] = _why_no_endings(history, lasts)
    return explanation


def _why_no_endings(history: History, lasts: Sequence[Update]) -> str:
    if not history.world.has_flags:
        return "no step says where an episode ends, so only the updates before the end could be judged."
    if any(update.visit.step.ending is Ending.TERMINATED for update in lasts):
        return "mend the updates first."
    return "no episode terminated while it was watched."


def _rule_findings(history: History, brief: Brief, fit: Fit) -> Iterator[Finding]:
    hypothesis, scope = fit.hypothesis, fit.updates[0].scope
    rule, reward = hypothesis.rule, hypothesis.reward
    found = [finding(departure.entry) for departure in rule.departures]
    if reward.entry:
        found.append(finding(reward.entry, reward.words))
    if departures.no_bootstrap not in rule.departures:
        found += settings.discount_findings(hypothesis.gamma, fit.alpha, history, brief, scope)
    found += settings.step_size_findings(fit.alpha, history, brief, scope)
    right = _mended(history, brief, hypothesis)
    if history.values.heeds_mask and rule.next_value is rules.greatest and history.world.is_probe:
        right = replace(right, rule=departures.allowed_actions_only.applied_to(right.rule))
        found.append(finding(WRONG_MASK_IN_TARGET))
    right_alpha = settings.right_step_size(fit.alpha, history, brief, scope)
    expected = examples.bootstrapping(right, right_alpha)
    for each in found:
        shown = None
        if each.kind is Kind.FAULT:
            shown = examples.example(
                history, fit.updates, expected, examples.bootstrapping(hypothesis, fit.alpha)
            )
        line = shown[0].line if shown else fit.updates[0].line
        yield replace(each, example=shown[1] if shown else None).at(line.place if line else None)
    if history.writer and "(1-" in history.writer.place.text.replace(" ", "").partition("=")[2][:3]:
        yield finding(BLENDED_UPDATE)


def _mended(history: History, brief: Brief, hypothesis: Hypothesis) -> Hypothesis:
    """The same, without its faults."""
    rule = hypothesis.rule
    candidates = [*right_rules(history, brief), rules.OFF_POLICY_SAMPLED]
    right: Rule = next(candidate for candidate in candidates if candidate.learner == rule.learner)
    for departure in rule.departures:
        if departure.entry.kind is Kind.VARIANT:
            right = departure.applied_to(right)
    scope = history.stretch.writes[history.values.table.number][-1].scope
    gamma = settings.right_discount(hypothesis.gamma, history, brief, scope)
    reward = PAID if hypothesis.reward.entry is TOTAL_AS_REWARD else hypothesis.reward
    return replace(hypothesis, rule=right, gamma=gamma, reward=reward)


def _telling(fit: Fit) -> int:
    """How many updates would have come out otherwise with no next value: the negative control."""
    blind = replace(fit.hypothesis, rule=departures.no_bootstrap.applied_to(fit.hypothesis.rule))
    count = 0
    for update in fit.updates:
        observed = blind.observed(update)
        count += not fit.alpha.fitting(observed._replace(tolerance=20 * observed.tolerance))
        if count >= _FEWEST_TELLING:
            break
    return count


def _equivalents(history: History, brief: Brief, fit: Fit) -> set[str]:
    """The other names that these updates deserve."""
    learner = fit.hypothesis.rule.learner
    with_no_depth = {
        "td0-v": {"n-step-td", "td-lambda"},
        "sarsa": {"td0-q", "n-step-sarsa", "sarsa-lambda"},
        "td0-q": {"sarsa"},
        "q-learning": {"dyna-q", "watkins-q-lambda"},
    }
    also = with_no_depth.get(learner, set()) if not history.world.is_probe else set()
    if any(settings.named("lambda", fit.updates[0].scope).values()):
        also = {name for name in also if not name.endswith("lambda")}
    if learner == "td0-q":
        also |= {"sarsa"}
    if departures.redrawn_action in fit.hypothesis.rule.departures and not history.world.is_probe:
        also |= {"off-policy-sampled"}
    return also


def _target_draws(fit: Fit) -> Iterator[tuple[Visit, dict[tuple[object, ...], float], tuple[object, ...]]]:
    hypothesis = fit.hypothesis
    if hypothesis.rule.next_value in (rules.drawn, departures.redrawn_action.replacement):
        for update in fit.updates:
            choices, fitting = hypothesis.choices(update), fit.alpha.fitting(hypothesis.observed(update))
            row = update.next_row or {}
            action = choices[fitting[0]][0]
            if len(set(row.values())) == len(row) and len(fitting) == 1 and action is not None:
                yield update.visit, row, action


def _merged(parts: list[Explanation]) -> Explanation:
    """Double Q's two tables may be updated by different lines, and so by different rules."""
    worst = min(parts, key=lambda part: (part.is_exact, part.is_right))
    findings = {found.name: found for part in reversed(parts) for found in reversed(part.findings)}
    unchecked = {
        check: why for check, why in worst.not_checked.items() if all(check in p.not_checked for p in parts)
    }
    replayed = sum(part.replayed for part in parts)
    return replace(
        worst, findings=list(reversed(findings.values())), replayed=replayed, not_checked=unchecked
    )
