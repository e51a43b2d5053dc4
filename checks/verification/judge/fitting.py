"""Searches for the one-step rule, reward, γ and α that explain a table's ordinary updates."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple

from checks.verification.catalog import Departure, Kind
from checks.verification.judge import departures, rules, settings
from checks.verification.judge.added_rules import rule_from_target
from checks.verification.judge.brief import Brief
from checks.verification.judge.history import History
from checks.verification.judge.recording import Label
from checks.verification.judge.rewards import PAID, Source, by_transition, sources
from checks.verification.judge.rules import Rule, Update
from checks.verification.judge.step_sizes import Observed, StepSize, fit_step_size
from checks.verification.judge.values import Row

_SAMPLE = 40  # A rule is tried on all the updates only if it explains most of this many.


class _Guesses(NamedTuple):
    rewards: int
    gammas: int
    epsilons: int


_GUESSES = (_Guesses(12, 8, 8), _Guesses(2, 3, 2), _Guesses(2, 4, 2), _Guesses(1, 2, 1))
_LAST_STAGE = len(_GUESSES) - 1
_OWN_DEPARTURES: dict[object, list[Departure]] = {
    rules.greatest: departures.OF_MAXIMUM,
    rules.taken: departures.OF_TAKEN,
    rules.epsilon_mean: departures.OF_MEAN,
    rules.double: departures.OF_DOUBLE,
}


@dataclass(frozen=True)
class Hypothesis:
    """All of an update but its step size. `epsilon` is a name in scope, or a number."""

    rule: Rule
    reward: Source
    gamma: float
    precision: float
    epsilon: str | float = 0.0

    def choices(self, update: Update, next_row: Row | None = None) -> list[tuple[Label | None, float]]:
        update.epsilon = (
            update.scope.get(self.epsilon, math.nan) if isinstance(self.epsilon, str) else self.epsilon
        )
        try:
            return list(self.rule.next_value(update, next_row or update.next_row or {}).items())
        except (LookupError, ZeroDivisionError):  # The rule would read an action that this row does not have.
            return [(None, math.nan)]

    def observed(self, update: Update, next_row: Row | None = None) -> Observed:
        """As a step that bootstraps, from its own next row or from another."""
        reward, new_value = self.reward.read(update), self.rule.new_value
        readings, size = [], max(abs(update.old), abs(update.new), abs(reward))
        for choice in self.choices(update, next_row):
            base = new_value(update, reward, self.gamma, 0.0, choice)
            readings.append((base, new_value(update, reward, self.gamma, 1.0, choice) - base))
            size = max(size, abs(choice[1]))
        return Observed(update.clock, readings, update.new, self.precision * size)


@dataclass(frozen=True)
class Fit:
    hypothesis: Hypothesis
    alpha: StepSize
    updates: Sequence[Update]
    misfits: Sequence[Update]

    @property
    def explained(self) -> float:
        return 1 - len(self.misfits) / len(self.updates)


def right_rules(history: History, brief: Brief) -> list[Rule]:
    """The rules that this table could be following, the one that is meant first."""
    if brief.learner and brief.target:
        added = rule_from_target(brief.learner, brief.target, brief.parameters)
        return [added, *right_rules(history, replace(brief, target=None))]
    if history.learns_v:
        return [rules.TD0_V]
    if len(history.tables) == 2:
        return [rules.DOUBLE_Q]
    found = [rules.Q_LEARNING, rules.SARSA, rules.EXPECTED_SARSA]
    if history.policy("policy"):
        found = [replace(rules.SARSA, learner="td0-q"), rules.EXPECTED_UNDER_POLICY, rules.Q_LEARNING]
    if history.policy("policy") and history.policy("behavior"):
        found = [rules.EXPECTED_UNDER_POLICY, rules.OFF_POLICY_TD0, rules.Q_LEARNING]
        if brief.learner == "off-policy-sampled":
            found = [rules.SARSA, *found]
    return sorted(found, key=lambda rule: rule.learner != brief.learner)


def _rules_in_stages(history: History, brief: Brief) -> Iterator[list[Rule]]:
    """Right rules, then one departure, then two. A hidden draw would excuse much, so it comes late."""
    right = right_rules(history, brief)
    yield right
    own = [d.applied_to(rule) for rule in right for d in _OWN_DEPARTURES.get(rule.next_value, ())]
    if history.learns_v:
        own = [departures.maximum_at_current_state.applied_to(rules.TD0_V)]
    weighted = [rule for rule in right if rule.weights is rules.importance_ratio]
    own += [d.applied_to(rule) for rule in weighted for d in departures.OF_RATIO]
    hidden = [rule for rule in own if departures.redrawn_action in rule.departures]
    if weighted:
        hidden = [*hidden, rules.OFF_POLICY_SAMPLED][:: -1 if brief.learner == "off-policy-sampled" else 1]
    own = [rule for rule in own if rule not in hidden]
    of_any = departures.OF_ANY_RULE
    if not history.has_world:  # With the reward unknown too, these would fit anything.
        of_any = [d for d in of_any if d not in (departures.no_bootstrap, departures.reward_left_out)]
    yield [rule for rule in own if not _is_faulty(rule)]
    yield (
        [d.applied_to(rule) for d in of_any for rule in right]
        + [rule for rule in own if _is_faulty(rule)]
        + hidden
    )
    yield [d.applied_to(rule) for rule in own + hidden for d in of_any]


def _is_faulty(rule: Rule) -> bool:
    return any(departure.entry.kind is Kind.FAULT for departure in rule.departures)


def best_fit(
    history: History, brief: Brief, updates: Sequence[Update], everything: Sequence[Update]
) -> Fit | None:
    """The first hypothesis that explains every ordinary update, or else the right rule that explains most."""
    sample = _telling_sample(updates)
    loose: Fit | None = None
    nearest: Fit | None = None
    for stage, hypothesis in _hypotheses(history, brief, sample, everything):
        if stage == _LAST_STAGE and (loose or not history.has_world):
            break
        fit = _tried(hypothesis, sample, updates, is_right=stage == 0)
        if fit and not fit.misfits:
            if not fit.alpha.is_loose:
                return fit
            if history.has_world and stage < _LAST_STAGE:  # With the reward unknown too, much would fit.
                loose = loose or fit
        elif fit and stage == 0 and (nearest is None or fit.explained > nearest.explained + 0.02):
            nearest = fit
    return loose or nearest


def _hypotheses(
    history: History, brief: Brief, sample: Sequence[Update], everything: Sequence[Update]
) -> Iterator[tuple[int, Hypothesis]]:
    """The further a rule is from the right one, the fewer guesses at its settings it gets."""
    gammas = settings.discounts(history, brief, [sample[0].scope, sample[-1].scope])
    rewards, epsilons = sources(history, everything), _epsilons(history, sample[len(sample) // 2])
    for stage, candidates in enumerate(_rules_in_stages(history, brief)):
        most = _GUESSES[stage]
        for reward, rule in product(rewards[: most.rewards], candidates):
            for epsilon in epsilons[: most.epsilons] if _needs_epsilon(rule) else [0.0]:
                start = Hypothesis(rule, reward, gammas[0], history.precision, epsilon)
                yield from ((stage, replace(start, gamma=gamma)) for gamma in gammas[: most.gammas])
                if stage == 0 and reward is rewards[0]:
                    yield from (
                        (stage, replace(start, gamma=gamma)) for gamma in _solved_gammas(start, sample)
                    )
        if stage == _LAST_STAGE - 1 and not history.world.is_probe:
            right = [
                Hypothesis(rule, PAID, 1, history.precision, epsilons[0])
                for rule in right_rules(history, brief)
            ]
            alphas = [
                alpha for alpha in (*settings.named("alpha", sample[0].scope).values(), *gammas) if alpha
            ]
            for start, gamma, alpha in product(right, gammas[:4], list(dict.fromkeys(alphas))[:5]):
                own = replace(start, gamma=gamma)
                if next(_implied_rewards(own, alpha, sample, fewest=3), None):
                    yield from (
                        (stage, replace(own, reward=r)) for r in _implied_rewards(own, alpha, everything)
                    )


def _implied_rewards(
    hypothesis: Hypothesis, alpha: float, updates: Sequence[Update], fewest: int = 20
) -> Iterator[Source]:
    """The code's own rewards, if it has any: one for each transition, or one bonus to the world's."""
    implied = {}
    for update in updates:
        choices = hypothesis.choices(update) if update.next_row else []
        next_value = 0.0 if update.visit.step.terminated else choices[0][1] if len(choices) == 1 else math.nan
        target = update.old + (update.new - update.old) / alpha
        if not math.isnan(next_value) and not (update.visit.step.ending and update.was_skipped):
            implied[update] = target - hypothesis.gamma * next_value
    return by_transition(implied, hypothesis.precision / alpha, fewest)


def fitted(hypothesis: Hypothesis, updates: Sequence[Update]) -> Fit | None:
    observations = [hypothesis.observed(update) for update in updates]
    found = fit_step_size(observations)
    return found and Fit(hypothesis, found[0], updates, [updates[place] for place in found[1]])


def _tried(
    hypothesis: Hypothesis, sample: Sequence[Update], updates: Sequence[Update], *, is_right: bool
) -> Fit | None:
    on_sample = fitted(hypothesis, sample)
    if on_sample is None or on_sample.explained < (0.3 if is_right else 1.0):
        return None
    return (
        fitted(hypothesis, updates) if on_sample.explained == 1 or len(updates) < 3 * _SAMPLE else on_sample
    )


def _telling_sample(updates: Sequence[Update]) -> list[Update]:
    """Updates whose next row is varied, from a few entries, so that a schedule shows as well as a rule."""
    telling = [update for update in updates if update.next_row and any(update.next_row.values())]
    telling = telling if len(telling) >= _SAMPLE else list(updates)
    counts = Counter(update.cell for update in telling)
    common = {cell for cell, _ in counts.most_common(_SAMPLE // 4)}
    chosen = [update for update in telling if update.cell in common]
    chosen = chosen if len(chosen) >= _SAMPLE else telling
    return chosen[:: max(1, len(chosen) // _SAMPLE)]


def _needs_epsilon(rule: Rule) -> bool:
    return rule.learner == "expected-sarsa" and rule.next_value is not rules.policy_mean


def _epsilons(history: History, update: Update) -> list[str | float]:
    by_name = list(reversed(settings.named("epsilon", update.scope)))
    others = [name for name, number in update.scope.items() if 0 < number < 1 and name not in by_name]
    constants = [number for number in sorted(history.stretch.constants) if 0 < number < 1]
    return [*by_name] or [*others[:6], *constants[:4], 1.0]  # 1 is the uniform policy


def _solved_gammas(hypothesis: Hypothesis, sample: Sequence[Update]) -> list[float]:
    """A γ that is nowhere in the code, such as the square of one that is. Two updates with one α give it."""
    if hypothesis.rule.weights is not rules.unweighted:
        return []
    terms = []
    for update in sample:
        choices = hypothesis.choices(update)
        if len(choices) == 1:
            terms.append(
                (update.new - update.old, hypothesis.reward.read(update) - update.old, choices[0][1])
            )
    votes: Counter[float] = Counter()
    exact = {}
    for (change, rest, value), (other_change, other_rest, other_value) in pairwise(terms):
        divisor = change * other_value - other_change * value
        if (
            abs(divisor) > 1e-9
            and 0.01 < (gamma := (other_change * rest - change * other_rest) / divisor) < 10
        ):
            votes[round(gamma, 5)] += 1
            exact[round(gamma, 5)] = gamma
    return [exact[gamma] for gamma, count in votes.most_common(1) if count >= 3]
