"""From one training to its judgement: each of its losses is fitted, and then judged row by row."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from checks.verification.catalog import CATALOG, Kind
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import EPISODE_ENDS
from checks.verification.judge.networks import batches, faults, ordinary
from checks.verification.judge.networks.endings import Endings
from checks.verification.judge.networks.fitting import SPARE_ROWS, Fit, best_fits, is_close
from checks.verification.judge.networks.next_values import next_values
from checks.verification.judge.networks.recording import Ending, Loss, Row, Step, Training
from checks.verification.judge.networks.targets import Inputs, Rule, example, paid
from checks.verification.results import Finding, Judgement, finding, judgement

_LEAST_ROWS = 3 * SPARE_ROWS
_UPDATES_TO_MOVE = 50  # Gradients may be accumulated over several.
_MOST_COMPARED = 600
_POLICY = "The policy's loss, its advantages and its choice of actions."
_UNCHECKED = {
    "dqn": {"actions": "Exploration, the replay's priorities and the optimizer."},
    "double-dqn": {"actions": "Exploration, the replay's priorities and the optimizer."},
    "gae": {"policy": _POLICY},
    "critic": {"policy": "The actor's loss, and the noise on the next action."},
}


@dataclass
class Reading:
    """What one loss was found to be."""

    loss: Loss
    learner: str = "unknown"
    rule: Rule | None = None
    findings: list[Finding] = field(default_factory=list)
    not_checked: dict[str, str] = field(default_factory=dict)
    evidence: list[str] = field(default_factory=list)
    also: set[str] = field(default_factory=set)


@np.errstate(all="ignore")  # A program that diverges has infinite targets.
def judge_training(training: Training, brief: Brief) -> Judgement:
    losses = [loss for loss in training.losses if len(loss.rows) >= _LEAST_ROWS] or training.losses[:1]
    readings = _read_all(training, losses, brief)
    known = [each for each in readings if each.learner != "unknown"]
    # An auxiliary loss, or the square in a Gaussian's log-density, has nothing to do with rewards.
    others = [each for each in readings if known and each not in known and not _follows_rewards(each.loss)]
    readings = [*known, *(each for each in readings if each not in known and each not in others)]
    leading = readings[0]
    findings: dict[tuple[str, Kind], Finding] = {}
    for reading in readings:
        for found in reading.findings:
            findings.setdefault(
                (found.name, found.kind), found if found.place else found.at(reading.loss.place)
            )
    for found in _findings_on_loop(training):
        findings[found.name, found.kind] = found
    if any(kind is Kind.FAULT for _, kind in findings):
        findings = {key: found for key, found in findings.items() if found.kind is not Kind.DOUBT}
    not_checked = {check: why for each in readings for check, why in each.not_checked.items()}
    if others:
        places = "; ".join(dict.fromkeys(str(each.loss.place) for each in others))
        not_checked["other losses"] = f"Their targets do not depend on the reward: {places}."
    return judgement(
        leading.learner,
        faults.CHECKS,
        findings.values(),
        not_checked={**not_checked, **_UNCHECKED.get(leading.learner, {})},
        place=leading.loss.place,
        settings=_settings([each.rule for each in readings if each.rule], leading.learner),
        evidence=leading.evidence,
        also=leading.also,
    )


def _read_all(training: Training, losses: list[Loss], brief: Brief) -> list[Reading]:
    """Twin critics, and the two sides of a clipped loss, have the same targets. Those are judged once."""
    readings: list[Reading] = []
    for loss in sorted(losses, key=lambda loss: -len(loss.rows)):
        first = next((each for each in readings if _repeats(loss, each.loss)), None)
        if first:
            first.findings += [found.at(loss.place) for found in _findings_on_loss(training, loss)]
        else:
            readings.append(_read(training, loss, brief))
    return readings


def _repeats(loss: Loss, other: Loss) -> bool:
    targets = {row.observation: row.target for row in other.rows}
    shared = [row for row in loss.rows if row.observation in targets]
    return len(shared) > 0.9 * len(loss.rows) and all(
        row.target == targets[row.observation] for row in shared
    )


def _settings(rules: list[Rule], learner: str) -> dict[str, str]:
    measured: dict[str, list[float]] = {
        "γ": [rule.gamma for rule in rules],
        "λ": [rule.lam for rule in rules if rule.lam or (learner == "gae" and rule.n == 1)],
        "n": [rule.n for rule in rules if rule.n > 1 or not (rule.lam or learner == "gae")],
    }
    return {
        name: " and ".join(dict.fromkeys(f"{number:.4g}" for number in numbers))
        for name, numbers in measured.items()
        if numbers
    }


def _follows_rewards(loss: Loss) -> bool:
    """Whether the target, less the next one or less the prediction, rises with the reward."""
    targets = {row.observation: row.target for row in loss.rows}
    rows = [row for row in loss.rows if not row.step.ending]
    falls = [(row.step.reward, row.target - targets.get(row.step.next_observation, math.nan)) for row in rows]
    errors = [(row.step.reward, row.target - row.prediction) for row in rows]
    for pairs in falls, errors:
        numbers = np.array([pair for pair in pairs if math.isfinite(pair[1])]).reshape(-1, 2)
        if len(numbers) > SPARE_ROWS and numbers.std(axis=0).all():
            sizes = np.abs(numbers[:, 0]), numbers[:, 1] * np.sign(numbers[:, 0])
            if np.corrcoef(*sizes)[0, 1] > 4 / math.sqrt(len(numbers)):  # four standard errors
                return True
    return False


def _read(training: Training, loss: Loss, brief: Brief) -> Reading:
    reading = Reading(
        loss, not_checked={EPISODE_ENDS: "The targets of ordinary steps must be understood first."}
    )
    if stuck := _stuck_state(training, loss):
        reading.findings.append(stuck)
        return reading
    if broken := [
        row for row in loss.rows if row.time == loss.rows[0].time and not math.isfinite(row.target)
    ]:
        reading.findings.append(finding(faults.TARGET_NOT_FINITE, example=example(broken[0], "", None)))
        return reading
    if len(loss.rows) < _LEAST_ROWS:
        reading.findings.append(finding(faults.TOO_FEW_TARGETS, f"There were {len(loss.rows)}."))
        return reading
    fits = best_fits(training, loss)
    if not fits and (unnormalised := batches.restored(loss)):
        # Normalised advantages plus small values look much the same, but undo to no return.
        fits = [fit for fit in best_fits(training, unnormalised) if ordinary.rule_of(fit)]
        shown = "Targets are shown as they were before that."
        reading.findings += [finding(faults.RETURNS_NORMALISED, shown)] if fits else []
    if fits:
        _read_fits(reading, training, fits, brief)
    elif misbuilt := batches.misbuilt_returns(loss):
        reading.learner = "gae"
        reading.findings.append(misbuilt)
    else:
        _read_unknown(reading, training)
    if reading.learner != "unknown" or _follows_rewards(loss):
        reading.findings += _findings_on_loss(training, loss)
    if reading.learner != "unknown" and loss.head.width > 1:
        reading.findings += _wrong_actions(loss)
    return reading


def _read_fits(reading: Reading, training: Training, fits: list[Fit], brief: Brief) -> None:
    meant = ordinary.Meant.of(training, brief)
    rules = {index: rule for index, fit in enumerate(fits) if (rule := ordinary.rule_of(fit))}
    rules = {index: rule for index, rule in rules.items() if fits[index].share >= fits[0].share - 0.02}
    if not rules:
        found = ordinary.finding_on_weights(fits[0], training, meant)
        reading.findings.append(found)
        reading.learner = fits[0].inputs.next_value.learner if found.kind is Kind.FAULT else "unknown"
        return
    scores = {index: sum(map(rule.fits, _compared(rule.inputs.loss))) for index, rule in rules.items()}
    best = [index for index in rules if scores[index] == max(scores.values())]
    chosen = min(best, key=lambda index: rules[index].inputs.next_value.fault is not None)
    fit, rule = fits[chosen], rules[chosen]
    rule = reading.rule = replace(rule, lam=1.0) if is_close(rule.lam, 1) else rule
    source = rule.inputs.next_value
    reading.learner = source.learner
    reading.findings += ordinary.findings_on_rule(fit, rule, training, meant)
    reading.findings += ordinary.findings_on_declared(rule, brief)
    if source.learner == "gae" and rule.lam in (0, 1) and meant.lambdas and rule.lam not in meant.lambdas:
        reading.not_checked["λ"] = (
            "The code has a λ that its value targets do not use. It may serve the policy."
        )
    if rule.gamma > 1 and not is_close(rule.gamma, 1):
        return
    endings = Endings(training, rule)
    reading.findings += endings.findings
    del reading.not_checked[EPISODE_ENDS]
    if not any(endings.judged[ending] for ending in Ending):
        reading.not_checked[EPISODE_ENDS] = "It learned from no step that ended an episode."
    reading.evidence = [_counted(training, endings), f"The next value is {source.description}."]
    if endings.unmade:
        reading.not_checked["time limits"] = " ".join(endings.unmade)
    if source.heads[0].kind is None:
        reading.not_checked["entropy"] = "The term that is added to the next value is taken as it is."
    tied = [rules[index].inputs.next_value for index in best]
    reading.also = {each.learner for each in tied if not each.fault} - {source.learner}
    if reading.also:
        reading.not_checked["double"] = "Its networks never disagreed, so plain and double targets agree."
    elif (brief.learner, source.learner) == ("double-dqn", "dqn") and source.heads[
        0
    ] is not reading.loss.head:
        row = fit.rows[-1]
        shown = example(row, "", None, rule.terms(row))
        reading.learner = "double-dqn"
        reading.findings.append(finding(faults.PICKS_WITH_WRONG_NETWORK, "That is plain DQN.", example=shown))
    _check_refreshing(reading, training, rule)
    if source.heads[0].has_actions and source.learner == "critic" and not rule.lam and rule.n == 1:
        reading.findings += _findings_on_next_action(reading.loss)


def _findings_on_next_action(loss: Loss) -> Iterator[Finding]:
    rows = sum(loss.acted_on.values())
    if loss.acted_on.get("current", 0) > 0.9 * rows:
        yield finding(faults.NEXT_ACTION_AT_CURRENT_STATE)
    elif loss.acted_on.get("next", 0) < rows / 2:
        yield finding(faults.NEXT_ACTION_UNKNOWN)


def _compared(loss: Loss) -> list[Row]:
    """Those at endings matter most: a Monte Carlo return reads its next value nowhere else."""
    rows = loss.rows[:: max(1, len(loss.rows) // _MOST_COMPARED)]
    return list(dict.fromkeys([*rows, *(row for row in loss.rows if row.step.ending)]))


def _counted(training: Training, endings: Endings) -> str:
    rows = [row for each in endings.judged.values() for row in each]
    ends = Counter(row.step.ending for row in rows)
    return (
        f"Checked {len(rows):,} targets in {training.world.name}, of which {ends[Ending.TERMINATED]:,} "
        f"were at a termination and {ends[Ending.TIME_LIMIT]:,} at a time limit."
    )


def _check_refreshing(reading: Reading, training: Training, rule: Rule) -> None:
    trained = [loss.head for loss in training.losses]
    heads = rule.inputs.next_value.heads
    if heads[0].kind is None:
        heads = tuple(head for head in training.heads.values() if head.kind and head.has_actions)
    if all(head.has_moved or head in trained for head in heads):
        return
    if training.may_copy_weights:
        reading.not_checked["target network"] = "It was not refreshed in the short run that was watched."
    else:
        reading.findings.append(finding(faults.TARGET_NEVER_REFRESHED))


def _read_unknown(reading: Reading, training: Training) -> None:
    """Whatever the rule, a target that is the bare reward at a time limit is wrong."""
    loss = reading.loss
    row = next((row for row in loss.rows if not row.step.ending), loss.rows[0])
    reading.findings.append(finding(faults.UNKNOWN_TARGET, example=example(row, "", None)))
    lasts = [row for row in loss.rows if row.step.ending is Ending.TERMINATED and row.step.is_forced]
    if len(lasts) < 4:
        return
    scale, shift = np.polyfit([row.step.reward for row in lasts], [row.target for row in lasts], 1).tolist()
    unread = replace(next_values(training, loss)[0], read=lambda *_: math.nan)
    gammas = ordinary.Meant.of(training, Brief()).gammas
    rule = Rule(Inputs(loss, unread, paid, is_per_rollout=False), [*gammas, 1.0][0], scale=scale, shift=shift)
    if scale > 0 and all(map(rule.fits, lasts)) and loss.head.has_actions + loss.head.width > 1:
        reading.findings += Endings(training, rule, knows_values=False).findings


def _stuck_state(training: Training, loss: Loss) -> Finding | None:
    latest = max((row.step.number for row in loss.rows), default=0)
    firsts = {row.step for row in loss.rows if row.step.age == 1}
    is_stuck = len(firsts) >= SPARE_ROWS and all(row.step.age == 1 for row in loss.rows)
    if is_stuck and sum(step.age > 1 for step in training.steps[:latest]) > 3 * len(firsts):
        return finding(CATALOG["state-not-advanced"], "Only the first state of each episode is ever trained.")
    return None


def _findings_on_loss(training: Training, loss: Loss) -> Iterator[Finding]:
    if loss.broadcast:
        predicted, wanted = loss.broadcast
        yield finding(faults.BROADCAST_LOSS, f"The prediction is {predicted}, and the target {wanted}.")
    if loss.moves_its_target:
        yield finding(faults.GRADIENT_THROUGH_TARGET)
    if not loss.has_moved and loss.updates > 1:
        kind = Kind.FAULT if loss.updates >= _UPDATES_TO_MOVE else Kind.DOUBT
        yield finding(
            faults.WEIGHTS_NEVER_CHANGE, f"They stood still for {loss.updates:,} updates.", kind=kind
        )
    yield from _findings_on_false_steps(training, loss)


def _findings_on_false_steps(training: Training, loss: Loss) -> Iterator[Finding]:
    """Rows that are no transition of any episode."""
    afterwards = [row for row in loss.rows if row.has_weight and _is_after_end(row.step)]
    if afterwards and training.world.is_gyms:
        story = "The step before it had terminated, and the world was not reset."
        yield finding(CATALOG["step-after-end"], example=example(afterwards[0], story, None))
    # To train a terminal state towards 0 is right.
    learned = [row for row in loss.false_steps if row.has_weight and (row.target or training.world.is_vector)]
    if learned:
        learns_starts = any(row.step.age == 1 and row.step.previous for row in loss.rows)
        entry = faults.UNKNOWN_ENDING if learns_starts or len(learned) < 3 else faults.RESET_IGNORED
        story = "That step ended its episode. The prediction and the target are for its final observation."
        count = f"They were {len(learned):,} of {len(learned) + len(loss.rows):,} rows."
        yield finding(
            faults.FALSE_STEP if training.world.is_vector else entry,
            count,
            example=example(learned[0], story, None),
        )


def _is_after_end(step: Step) -> bool:
    last = step.previous
    return bool(last and last.ending is Ending.TERMINATED and not last.is_forced and last.reset_to is None)


def _wrong_actions(loss: Loss) -> Iterator[Finding]:
    """The program may translate its actions for the world, but each column must stand for one action."""
    actions: dict[int, list[Row]] = defaultdict(list)
    for row in loss.rows:
        actions[row.column].append(row)
    strays = []
    for rows in actions.values():
        usual, _ = Counter(row.step.action for row in rows).most_common(1)[0]
        strays += [row for row in rows if row.step.action != usual]
    is_discrete = len({row.step.action for row in loss.rows}) <= loss.head.width
    if is_discrete and len(strays) >= SPARE_ROWS:
        row = next((row for row in strays if row.step.action != (row.column,)), strays[0])
        taken = ", ".join(f"{part:g}" for part in row.step.action or ())
        story = f"It took action {taken}, but the target went to action {row.column}."
        yield finding(faults.WRONG_ACTION_STORED, example=example(row, story, None))


def _findings_on_loop(training: Training) -> Iterator[Finding]:
    if training.ignores_time_limits:
        yield finding(CATALOG["time-limit-ignored"])
