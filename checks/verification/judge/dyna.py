"""Dyna-Q, as in Sutton and Barto (2018), section 8.2, and Q-learning that replays stored steps."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from checks.verification.catalog import Departure, Kind, assumption, doubt, replacing
from checks.verification.judge import backups, settings
from checks.verification.judge.backup_fits import exact_fit, explained, unexplained
from checks.verification.judge.backups import Backup, LongRule, Number, Reading, Tape, cell_of, reward_of
from checks.verification.judge.brief import Brief
from checks.verification.judge.endings import NO_TERMINAL_MASK, TERMINAL_ROW_NOT_ZERO
from checks.verification.judge.explanation import EPISODE_ENDS, UPDATES, Explanation
from checks.verification.judge.history import History, Visit
from checks.verification.judge.one_step import explain_one_step
from checks.verification.judge.recording import Write
from checks.verification.judge.terms import Term
from checks.verification.judge.values import Cell, Move, Values
from checks.verification.results import Finding, finding

NO_END_FLAG = assumption(
    "model-without-end-flag",
    EPISODE_ENDS,
    "Planning uses the next value even where the remembered step ended its episode.",
    "Store terminated in the model, and use target = reward for such a step.",
)
UPDATES_NOT_SEEN = doubt(
    "updates-not-seen",
    UPDATES,
    "The table is seen only after a whole batch of updates, so planning cannot be replayed.",
    "Verify the file that makes the updates.",
)

_MOST_REPLAYED = 1000  # planning updates, spread over the run: each is compared with many remembered steps
_FEWEST_REPLAYED = 3  # entries
_USUALLY = 0.9


def td_error(target: float, old: float) -> float:
    return target - old


FAULTS: list[Departure] = []


@replacing("error", FAULTS, "error-without-sign", "Use q += alpha * (target - q), with no abs.")
def size_of_error(target: float, old: float) -> float:
    """Planning uses the size of the error and not its sign, so a value can only rise."""
    error = target - old
    return Term(abs(error), f"abs({error.text})") if isinstance(error, Term) else abs(error)


@dataclass(frozen=True)
class Planning(LongRule):
    """R, S' ← Model(S, A);  Q(S, A) ← Q(S, A) + α [R + γ max Q(S', ·) - Q(S, A)]"""

    planned: tuple[tuple[Visit, Move], ...] = ()
    """The moves to explain, each with the real step after which it was made."""
    kept: slice | None = None
    """Which of an entry's steps the model holds; None for all."""
    error: Callable[[float, float], float] = td_error

    def backups(self, tape: Tape, number: Number = float) -> Iterator[Backup]:
        model: dict[Cell, list[Visit]] = defaultdict(list)
        unseen = [visit for visit in reversed(tape.history.visits) if visit.cell]
        for visit, move in self.planned:
            while unseen and unseen[-1].step.time <= visit.step.time:
                model[cell_of(unseen[-1])].append(unseen[-1])
                unseen.pop()
            readings = []
            for past in model[move.cell][self.kept or slice(None)]:
                reward = number(reward_of(past))
                for action, value in self.next_values(past, tape.row(past.next_row, move.write.time)):
                    target = reward if value is None else reward + number(self.gamma) * number(value)
                    readings.append(Reading(past, action, value, self.error(target, number(move.old))))
            backup = tape.backup(visit, move.cell, move.old, [move], readings, len(model[move.cell]))
            backup.first = readings[-1].last if readings else None
            yield backup


def explain_dyna(tape: Tape, brief: Brief) -> Explanation | None:
    """None unless a step is usually followed by updates for other steps."""
    history, moves = tape.history, tape.values.moves
    lines = {write.line for write in history.stretch.writes[tape.values.table.number]}
    runs = {
        visit: [w for w in visit.step.writes if w.time in moves or (w.table is None and w.line in lines)]
        for visit in history.visits
    }
    others = sum(any(cell != visit.cell for cell in tape.moves[visit]) for visit in history.visits)
    if history.learns_v or others < 10:
        return None
    if sum(len(moves.get(w.time, ())) > 1 for own in runs.values() for w in own) > others / 2:
        return _unseen(tape, brief) if brief.learner == "dyna-q" else None
    direct = _direct_moves(tape, runs)
    if not (direct or _replays(tape)):
        return None
    planned = [
        (visit, move)
        for visit in history.visits
        for move in history.moves_after(visit)
        if move.cell in tape.moves[visit] and move not in direct.get(visit, ())
    ]
    sample = tuple(planned[:: len(planned) // _MOST_REPLAYED + 1])
    gammas = settings.discounts(history, brief, [tape.scope])[:5]
    right = [
        Planning("dyna-q", gamma, backups.greatest, planned=sample, kept=kept)
        for gamma in gammas
        for kept in (slice(-1, None), slice(1), None)
    ]
    faulty = [(rule, rule.departed(wrong)) for rule in right[:6] for wrong in FAULTS]
    fit = exact_fit(tape, [*((rule, rule) for rule in right), *faulty])
    if fit is None:  # Its model may be a sound one that we do not know, so this proves no fault.
        return (
            unexplained(tape, brief, right[:1], may_fail=False)
            if direct or brief.learner == "dyna-q"
            else None
        )
    planning = explained(fit, brief, _sign_findings(history) if fit.rule.departures else ())
    planning.findings = [_of_model(found) for found in planning.findings]
    count = Counter(len(own) - bool(direct) for own in runs.values() if len(own) > bool(direct))
    planning.settings["planning steps"] = str(count.most_common(1)[0][0])
    planning.also = {"q-learning"}
    return _with_direct(planning, tape, brief, direct) if direct else planning


def _replays(tape: Tape) -> bool:
    """Whether entries move more often than they are visited. One-step updates that come late do not."""
    visits = Counter(visit.cell for visit in tape.history.visits)
    moves = Counter(move.cell for at in tape.moves.values() for own in at.values() for move in own)
    return sum(count > visits[cell] for cell, count in moves.items()) >= _FEWEST_REPLAYED


def _direct_moves(tape: Tape, runs: dict[Visit, list[Write]]) -> dict[Visit, list[Move]]:
    """Each step's own update, which is its first or its last. Empty if the code only replays."""
    moves = tape.values.moves
    for place in 0, -1:
        made = {}
        for visit, own in runs.items():
            updates = [w for w in own if w.table is None or moves[w.time]]  # not the making of a new row
            made[visit] = moves.get(updates[place].time, []) if updates else []
        direct = {visit: [move for move in own if move.cell == visit.cell] for visit, own in made.items()}
        if sum(map(bool, direct.values())) > _USUALLY * sum(map(bool, made.values())):
            return direct
    return {}


def _with_direct(
    planning: Explanation, tape: Tape, brief: Brief, direct: dict[Visit, list[Move]]
) -> Explanation:
    def pairing(history: History, episode: list[Visit], values: Values) -> list[list[Move]]:
        return [direct[visit] for visit in episode]

    real = explain_one_step(tape.history, replace(brief, learner=None), pairing)
    if real is None or not real.is_exact or real.learner != "q-learning":
        return unexplained(tape, brief, (), may_fail=False)
    findings = {found.name: found for found in [*planning.findings, *real.findings]}
    return replace(
        planning,
        replayed=planning.replayed + real.replayed,
        settings={**planning.settings, **real.settings},
        findings=list(findings.values()),
        not_checked=real.not_checked,
    )


def _of_model(found: Finding) -> Finding:
    if found.name not in (NO_TERMINAL_MASK.name, TERMINAL_ROW_NOT_ZERO.name):
        return found
    evidence = found.message.removeprefix(NO_TERMINAL_MASK.description).strip()
    return finding(NO_END_FLAG, evidence, place=found.place, example=found.example, kind=found.kind)


def _sign_findings(history: History) -> Iterator[Finding]:
    """From a start at zero, with no cost and no chance, no error is ever negative."""
    has_costs = any(reward_of(visit) < 0 for visit in history.visits)
    starts_high = any(history.values.value(visit.cell, 0) for visit in history.visits if visit.cell)
    if not (has_costs or starts_high or history.moves_by_chance):
        excuse = "That is harmless while nothing is random and nothing costs."
        yield finding(size_of_error.entry, excuse, kind=Kind.ASSUMPTION)


def _unseen(tape: Tape, brief: Brief) -> Explanation:
    return replace(unexplained(tape, brief, ()), findings=[finding(UPDATES_NOT_SEEN)])
