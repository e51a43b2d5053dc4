"""One real one-step update, with the arithmetic that it should have had and the arithmetic that it had."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from checks.verification.judge.explanation import example_title, listed, narrated, spelt
from checks.verification.judge.fitting import Hypothesis
from checks.verification.judge.history import History
from checks.verification.judge.rules import Update, move
from checks.verification.judge.step_sizes import StepSize
from checks.verification.judge.terms import Term, as_term
from checks.verification.judge.values import Row
from checks.verification.results import Example

Arithmetic = Callable[[Update], float | None]
"""The new value that some rule gives an update. It is handed one whose numbers remember their arithmetic."""


def bootstrapping(
    hypothesis: Hypothesis, alpha: StepSize, next_row: Callable[[Update], Row | None] | None = None
) -> Arithmetic:
    def arithmetic(update: Update) -> float | None:
        row = _terms(next_row(update)) if next_row else update.next_row
        if row is None:
            return None
        reward, gamma = Term(hypothesis.reward.read(update)), Term(hypothesis.gamma)
        step_size = Term(alpha.shown(hypothesis.observed(update, row)))
        results = [
            hypothesis.rule.new_value(update, reward, gamma, step_size, choice)
            for choice in hypothesis.choices(update, row)
        ]
        return min(results, key=lambda result: abs(result - update.new))

    return arithmetic


def ending(hypothesis: Hypothesis, alpha: StepSize) -> Arithmetic:
    def arithmetic(update: Update) -> float:
        low, high = alpha.bounds(update.clock)
        reward = hypothesis.reward.read(update)
        implied = float(update.new - update.old) / float(reward - update.old) if reward != update.old else low
        return move(update.old, Term(implied if low <= implied <= high else (low + high) / 2), Term(reward))

    return arithmetic


def example(
    history: History, updates: Sequence[Update], expected: Arithmetic, observed: Arithmetic | None
) -> tuple[Update, Example] | None:
    """The earliest of the updates on which the two differ plainly.

    The observed sum is shown only if it is true.
    """
    best: tuple[float, Update, Example] | None = None
    for update in updates[:200]:
        shown = _with_terms(update)
        right, made = expected(shown), observed(shown) if observed else None
        if right is None or right != right:
            continue
        size = max(abs(float(right)), abs(update.new), 1e-12)
        is_true = made is not None and abs(float(made) - update.new) <= 10 * history.precision * size
        found = Example(
            example_title(history, [update.visit]),
            _lines(update),
            update.values.name(update.cell),
            float(right),
            update.new,
            as_term(right).text,
            as_term(made).text if made is not None and is_true else "",
        )
        gap = abs(float(right) - update.new) / size
        if gap > 0.02:
            return update, found
        if gap > 10 * history.precision and (best is None or gap > best[0]):
            best = gap, update, found
    return best[1:] if best else None


def _terms(row: Row | None) -> Row | None:
    return row and {column: Term(value) for column, value in row.items()}


def _with_terms(update: Update) -> Update:
    return replace(
        update,
        old=Term(update.old),
        row=_terms(update.row) or {},
        next_row=_terms(update.next_row),
        other_next_row=_terms(update.other_next_row),
    )


def _lines(update: Update) -> tuple[str, ...]:
    values, visit = update.values, update.visit
    step = narrated(visit)
    if update.next_action and len(update.row) > 1:
        step += f", then action {spelt(visit.after.step.action)}" if visit.after else ""
    before = [f"{values.name(update.cell)} = {update.old + 0.0:.6g}"]
    if update.next_row and visit.next_row is not None:
        before.append(f"{values.row_name(visit.next_row)} = {listed(update.next_row)}")
    if update.other_next_row:
        before.append(f"the other table's = {listed(update.other_next_row)}")
    return step, f"before it, {', '.join(before)}"
