"""Checks a learner's actions: against the ε in scope at each choice, or against the policy that it
was given.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from checks.verification.catalog import Entry, Kind, doubt, fault, variant
from checks.verification.judge import settings
from checks.verification.judge.brief import Brief
from checks.verification.judge.choices import (
    Choice,
    at_the_step,
    before_the_last_update,
    choices_of,
    explorations,
    explores_less,
    explores_more,
    explores_uniformly,
    is_blind,
    measured_rate,
    neglected_action,
    reads_the_last_state,
    trend,
    when_the_episode_began,
)
from checks.verification.judge.explanation import UPDATES, Explanation, spelt
from checks.verification.judge.frequencies import is_off, is_too_few, is_too_many
from checks.verification.judge.history import History
from checks.verification.judge.recording import Label, Line, leaf
from checks.verification.judge.rules import best_actions
from checks.verification.judge.values import Row
from checks.verification.results import Finding, Place, finding

ACTIONS = "actions"
_EXPLORE = "Explore when random() < epsilon."

EPSILON_REVERSED = fault(
    "epsilon-reversed",
    ACTIONS,
    "The epsilon test is reversed: the code is greedy with probability epsilon.",
    f"{_EXPLORE} If yours is the chance of being greedy, bind it to greediness.",
)
EPSILON_IGNORED = fault("epsilon-ignored", ACTIONS, "The actions do not follow epsilon.", _EXPLORE)
NOT_GREEDY = fault(
    "not-greedy",
    ACTIONS,
    "Too few actions are the best ones in the table.",
    "When not exploring, take the argmax of the row of the state that the action is for. In SARSA, choose "
    "next_action at next_state, and carry it over to the next step.",
)
EXPLORES_TOO_OFTEN = fault(
    "explores-too-often",
    ACTIONS,
    "The code explores far more often than epsilon says.",
    "Explore when random() < epsilon, with a draw that is uniform on [0, 1), as randn() is not.",
)
EXPLORATION_GROWS = fault(
    "exploration-grows", ACTIONS, "Exploration grows as the code runs.", settings.DECAY_FIX
)
OTHER_SETTING_AS_EPSILON = fault(
    "other-setting-as-epsilon",
    ACTIONS,
    "The rate of exploration follows another setting.",
    "Check the arguments of each call that chooses an action.",
)
UNEVEN_EXPLORATION = fault(
    "uneven-exploration",
    ACTIONS,
    "Exploration does not give every action the same chance.",
    "Draw from all actions: np.random.randint leaves out its upper bound.",
)
WRONG_BEHAVIOR = fault(
    "wrong-behavior",
    ACTIONS,
    "The actions do not follow the given policy.",
    "Draw from the current state's row.",
)
NEXT_ACTION_DISTRIBUTION = fault(
    "next-action-distribution",
    UPDATES,
    "The action in the target is not drawn from the right policy.",
    "Draw it at the next state: from the behavior in SARSA, from the policy in off-policy-sampled.",
)
MASKED_ACTION_TAKEN = doubt(
    "masked-action-taken",
    ACTIONS,
    "The code reads the action mask, but still takes actions that it forbids.",
    "Choose among the allowed actions, and map an index among them back to the action.",
)
SHUNS_THE_BEST = doubt(
    "shuns-the-best",
    ACTIONS,
    "The code takes the best action far less often than chance would.",
    "Check for argmin in place of argmax, and the sign inside a softmax.",
)
TIES_TO_FIRST = variant("ties-to-first", ACTIONS, "Ties go to the first action.")
CHOOSES_BEFORE_UPDATE = variant(
    "chooses-before-update", ACTIONS, "The next action is chosen before the update."
)
DOUBLE_ACTS_ON_ONE_TABLE = variant(
    "double-acts-on-one-table", ACTIONS, "Double Q is greedy in one of its tables, not in their sum."
)
EXPLORING_STARTS = variant("exploring-starts", ACTIONS, "Each episode's first action is random.")
FADING_EXPLORATION = variant("fading-exploration", ACTIONS, "Exploration fades as the code runs.")
OWN_EXPLORATION = variant("own-exploration", ACTIONS, "The code explores in a way of its own.")
CHANCE_OF_GREEDY = variant("chance-of-greedy", ACTIONS, "The code's epsilon is the chance of being greedy.")
RANDOM_UNTIL_TRIED = variant(
    "random-until-tried", ACTIONS, "Actions are random until the state's row is filled."
)

_FEWEST_CHOICES = 30
_CLEARLY_GREEDIER = 0.02
_POLICY = re.compile(r"(?i)pi|.*polic.*|.*prob.*")


@dataclass
class ActionsCheck:
    findings: list[Finding] = field(default_factory=list)
    not_checked: str = ""
    epsilon: str = ""
    """As measured, in words."""


def check_actions(history: History, brief: Brief, explanation: Explanation) -> ActionsCheck:
    given = history.policy("behavior") or history.policy("policy")
    if given:
        return ActionsCheck([*_against_policy(history, given), *_draws_against_policy(history, explanation)])
    if explanation.learner == "off-policy-mc":
        return ActionsCheck(not_checked="the behavior is the code's own.")
    if history.learns_v:
        return ActionsCheck(not_checked="the policy is the code's own, and any policy can be evaluated.")
    return _EpsilonGreedy(history, brief, explanation).check()


def _against_policy(history: History, policy: dict[Label, Row]) -> Iterator[Finding]:
    if misfit := _worst_misfit([(visit.row, visit.step.action) for visit in history.visits], policy):
        line = history.visits[0].step.line
        yield finding(WRONG_BEHAVIOR, misfit, place=line.place if line else None)


def _draws_against_policy(history: History, explanation: Explanation) -> Iterator[Finding]:
    policy = history.policy("behavior" if explanation.learner == "off-policy-td0" else "policy")
    draws = [(visit.next_row, action) for visit, _, action in explanation.target_draws]
    if policy and (misfit := _worst_misfit(draws, policy)):
        yield finding(NEXT_ACTION_DISTRIBUTION, misfit)


def _worst_misfit(draws: Sequence[tuple[Label | None, Label]], policy: dict[Label, Row]) -> str:
    """States with the same chances are pooled, which gives the test its power."""
    counts: dict[tuple[float, ...], Counter[Label]] = defaultdict(Counter)
    rows = {}
    for row, action in draws:
        if row in policy:
            chances = tuple(policy[row].values())
            counts[chances][action] += 1
            rows[chances] = row
    for chances, seen in counts.items():
        for action, chance in policy[rows[chances]].items():
            if is_off(seen[action], [chance] * seen.total()):
                share = seen[action] / seen.total()
                return (
                    f"In states such as {spelt(rows[chances])}, action {spelt(action)} has "
                    f"{share:.0%} of the draws, not {chance:.0%}."
                )
    return ""


class _EpsilonGreedy:
    def __init__(self, history: History, brief: Brief, explanation: Explanation) -> None:
        self._history, self._explanation = history, explanation
        self._result = ActionsCheck()
        self._declared = settings.meant("epsilon", history, brief, {})
        self._choices = self._greediest_view()

    def _greediest_view(self) -> list[Choice]:
        """Right code may choose before its last update, by the episode's policy, or by one of two tables."""
        history = self._history
        views = [
            (history.tables, moment)
            for moment in (at_the_step, before_the_last_update, when_the_episode_began)
        ]
        views += [([table], at_the_step) for table in history.tables if len(history.tables) > 1]
        options = [list(choices_of(history, *view)) for view in views]
        rates = [
            measured_rate(choices) if len(choices) >= len(options[0]) / 2 else 1.0 for choices in options
        ]
        best = rates.index(min(rates))
        is_off_policy = self._explanation.learner in ("q-learning", "expected-sarsa", "double-q")
        if rates[best] < rates[0] - _CLEARLY_GREEDIER and best > 2:
            self._add(DOUBLE_ACTS_ON_ONE_TABLE)
        elif best == 1 and is_off_policy and _mostly_follow(options[1], options[0]):
            self._add(CHOOSES_BEFORE_UPDATE)
        return options[best]

    def check(self) -> ActionsCheck:
        history, result = self._history, self._result
        if history.world.is_probe and history.world.mask_was_read and not history.values.heeds_mask:
            self._add(MASKED_ACTION_TAKEN)
        elif len(self._choices) < _FEWEST_CHOICES:
            result.not_checked = "too few choices were made between unequal values."
        else:
            self._set_random_starts_aside()
            self._judge()
        return result

    def _add(self, entry: Entry, evidence: str = "", name: str | None = None) -> None:
        self._result.findings.append(finding(entry, evidence, place=self._place_of(name)))

    def _place_of(self, name: str | None) -> Place | None:
        """The line that tests ε, or failing that the step."""
        lines = sorted(
            self._history.stretch.lines_reading(name or "epsilon"), key=lambda line: not line.compares
        )
        line = lines[0] if lines else self._history.visits[0].step.line
        return line.place if line else None

    def _set_random_starts_aside(self) -> None:
        firsts = [choice for choice in self._choices if choice.visit.before is None]
        later = [choice for choice in self._choices if choice.visit.before is not None]
        is_uniform = not is_too_few(explorations(firsts), [choice.chance_of_other for choice in firsts])
        usual = max(0.05, explorations(later) / max(1, len(later)))
        if (
            len(later) >= _FEWEST_CHOICES
            and is_uniform
            and is_too_many(explorations(firsts), [usual] * len(firsts))
        ):
            self._add(EXPLORING_STARTS)
            self._choices = later

    def _series(self, name: str, choices: Sequence[Choice] | None = None) -> list[float]:
        """A setting's value at each choice."""
        scopes = (choice.visit.step.scope for choice in self._choices)
        value = self._declared.get(name, next((scope[name] for scope in scopes if name in scope), 0.0))
        series = []
        for choice in self._choices if choices is None else choices:
            value = choice.visit.step.scope.get(name, value)
            series.append(min(1.0, max(0.0, value)))
        return series

    def _fits(self, epsilons: Sequence[float], choices: Sequence[Choice] | None = None) -> bool:
        choices = self._choices if choices is None else choices
        knows_actions = self._history.world.is_gym
        return not (
            explores_more(choices, epsilons) or explores_less(choices, epsilons, knows_actions=knows_actions)
        )

    def _names(self) -> list[str]:
        """What the code calls ε.

        A function's own parameter does not count if it has lost the caller's value.
        """
        scopes = [choice.visit.step.scope for choice in self._choices]
        names = list(
            dict.fromkeys(
                n for scope in scopes[:: len(scopes) // 8] for n in settings.named("epsilon", scope)
            )
        )
        names = [name for name in names if all(scope.get(name, 0) <= 2 for scope in scopes)]
        greediness = self._history.stretch.given.get("settings", {}).get("greediness")
        names = [name for name in names if self._usual(name) != greediness]
        outer = [name for name in names if "():" not in name] + list(self._declared)
        alphas = set(settings.named("alpha", scopes[-1]).values())
        usual = {name: self._usual(name) for name in (*names, *self._declared)}
        lost = {0.0, *alphas} - {usual[name] for name in outer} if outer else set()
        return [name for name in reversed(names) if name in outer or usual[name] not in lost] + list(
            self._declared
        )

    def _draws(self) -> list[Line]:
        """The lines that compare a random number with something."""
        lines = self._history.stretch.lines
        return [line for line in lines if line.compares and line.names & {"random", "rand", "uniform"}]

    def _judge(self) -> None:
        names, scope = self._names(), self._choices[-1].visit.step.scope
        alphas = settings.named("alpha", scope)
        drawn_against = [
            name
            for name, number in scope.items()
            if 0 < number <= 1 and any(leaf(name) in line.names for line in self._draws())
            if explores_uniformly(self._choices, self._series(name))
        ]
        as_alpha = [name for name in drawn_against if self._usual(name) in alphas.values()]
        fitting = next((name for name in names if self._fits(self._series(name))), None)
        if fitting and self._is_reversed(self._series(fitting)):
            fitting = None
        if names and as_alpha and not any(explores_uniformly(self._choices, self._series(n)) for n in names):
            self._add(
                OTHER_SETTING_AS_EPSILON, f"{leaf(as_alpha[0])} is given the value of alpha.", as_alpha[0]
            )
        elif fitting or (drawn_against and not names):
            self._accept(fitting or drawn_against[0])
        elif names:
            self._diagnose(names[0])
        else:
            self._describe_own_way("it has no setting named epsilon.")

    def _is_reversed(self, epsilons: Sequence[float]) -> bool:
        """Whether exploration rises just as a falling ε would have it fall."""
        complements = [1 - epsilon for epsilon in epsilons]
        is_rising = epsilons[-1] < epsilons[0] and trend(self._choices) > 0
        return is_rising and explores_uniformly(self._choices, complements)

    def _usual(self, name: str) -> float:
        return Counter(self._series(name)).most_common(1)[0][0]

    def _accept(self, name: str) -> None:
        series, scope = self._series(name), self._choices[-1].visit.step.scope
        first, last = series[0], series[-1]
        self._result.epsilon = f"{first:.4g}" if first == last else f"from {first:.4g} to {last:.4g}"
        floor = settings.floor_of("epsilon", scope)
        if last > 1.05 * first and all(earlier <= later for earlier, later in pairwise(series)):
            self._add(EXPLORATION_GROWS, f"{leaf(name)} goes {self._result.epsilon}.", name)
        elif floor and last < floor / 2:
            found = finding(
                settings.BELOW_FLOOR, f"{leaf(name)} falls to {last:.3g}, and its floor is {floor:.3g}."
            )
            self._result.findings.append(replace(found, check=ACTIONS).at(self._place_of(name)))
        elif last < first:
            self._add(FADING_EXPLORATION)
        is_plain = self._history.world.is_gym and not self._has_policy_table()
        if is_plain and (action := neglected_action(self._choices)):
            self._add(UNEVEN_EXPLORATION, f"It almost never tries action {spelt(action)}.", name)
        self._check_target_draws(name)
        self._note_habits()

    def _diagnose(self, name: str) -> None:
        choices, series, rate = self._choices, self._series(name), measured_rate(self._choices)
        world, epsilon = self._history.world, sum(series) / len(series)
        evidence = f"{leaf(name)} is about {epsilon:.2g}, but the actions are those of ε = {rate:.2g}."
        is_read = any(self._history.stretch.lines_reading(name)) or name in self._declared
        tried = [choice for choice in choices if choice.is_fully_tried]
        late = choices[len(choices) // 2 :]
        is_calm_later = not explores_more(late, self._series(name, late))
        self._result.epsilon = f"about {rate:.2g}"
        is_random = is_blind(choices) and not reads_the_last_state(choices, self._history.values)
        if self._is_reversed(series):
            self._add(EPSILON_REVERSED, "As epsilon falls, the code explores more.", name)
            return
        if self._is_computed(name) and is_random:
            self._add(FADING_EXPLORATION)
            self._result.not_checked = "the rate of exploration is a formula, which tdcheck does not follow."
            self._check_target_draws(None)
            return
        if is_random and is_read and explores_uniformly(choices, [1 - value for value in series]):
            if epsilon > 0.5 and series[-1] >= series[0] and not world.is_probe:
                self._add(CHANCE_OF_GREEDY, name=name)
                self._result.epsilon = f"{1 - series[-1]:.4g}"
                return
            if epsilon > 0.02:
                self._add(EPSILON_REVERSED, evidence, name)
                return
        if trend(choices) < 0 and (is_calm_later or is_random):
            self._add(FADING_EXPLORATION)
            self._check_target_draws(None)
            return
        if not world.is_probe and (excuse := self._excuse(name, is_read, rate, tried)):
            self._describe_own_way(excuse)
        elif not is_read and name.startswith(":") and not world.is_probe:
            found = finding(settings.SETTING_NOT_READ, evidence)
            self._result.findings.append(replace(found, check=ACTIONS))
        elif not explores_more(choices, series) or (rate > 0.9 and is_random):
            self._add(EPSILON_IGNORED, evidence, name)
        elif reads_the_last_state(choices, self._history.values):
            self._add(NOT_GREEDY, "Most are the best ones of the state before.", name)
        elif not is_random:
            share = 1 - explorations(choices) / len(choices)
            self._add(NOT_GREEDY, f"{share:.0%} are, though {leaf(name)} is about {epsilon:.2g}.", name)
        elif any(
            explores_uniformly(choices, [alpha] * len(choices))
            for alpha in settings.named("alpha", late[0].visit.step.scope).values()
        ):
            self._add(OTHER_SETTING_AS_EPSILON, f"{evidence} That is alpha.", name)
        else:
            self._add(EXPLORES_TOO_OFTEN, evidence, name)

    def _excuse(self, name: str, is_read: bool, rate: float, tried: list[Choice]) -> str:
        """Why a program's own actions may be right, though they do not follow the ε that it names."""
        series = self._series(name)
        if self._has_policy_table():
            return "it acts by a policy table, which may lag behind the values."
        if not is_read and rate > 0:
            return f"{leaf(name)} was not read while it was watched."
        if not explores_more(self._choices, series):
            return "" if self._history.world.is_gym or rate == 0 else "its world may allow few actions."
        untried = [choice for choice in self._choices if not choice.is_fully_tried]
        is_random = not is_too_many(explorations(untried), [choice.chance_of_other for choice in untried])
        if is_random and not explores_more(tried, self._series(name, tried)) and self._tests_for_zeros():
            self._add(RANDOM_UNTIL_TRIED)
            return "it acts at random while a row holds zeros."
        return ""

    def _tests_for_zeros(self) -> bool:
        lines = [line for line in self._history.stretch.lines if line.is_in_training]
        return any(
            line.names & {"all", "any", "sum", "count_nonzero", "max"} and 0 in line.constants
            for line in lines
        )

    def _has_policy_table(self) -> bool:
        stretch = self._history.stretch
        tables = [table for table in stretch.tables.values() if _POLICY.fullmatch(leaf(table.name))]
        rows = len(self._history.live_rows)
        return any(len(table.start) >= rows or len(stretch.writes[table.number]) > rows for table in tables)

    def _is_computed(self, name: str) -> bool:
        """Whether the draw is compared with a formula that changes, such as `epsilon / episode`."""
        first, last = self._choices[0].visit.step.scope, self._choices[-1].visit.step.scope
        counters = {
            leaf(other) for other in first if last.get(other, 0) > first[other] and leaf(other) != leaf(name)
        }
        counters = {
            counter for counter in counters if re.search(r"(?i)ep|^[tink]$|step|iter|count|time", counter)
        }
        lines = *self._history.stretch.lines_reading(name), *self._draws()
        return any(line.names & counters for line in lines)

    def _describe_own_way(self, reason: str) -> None:
        choices = self._choices
        rate = measured_rate(choices)
        self._result.epsilon = f"about {rate:.2g}" if is_blind(choices) else ""
        tried = [choice for choice in choices if choice.is_fully_tried]
        if is_too_many(explorations(tried), [choice.chance_of_other for choice in tried]):
            self._add(SHUNS_THE_BEST)
            return
        self._add(OWN_EXPLORATION)
        self._result.not_checked = (
            f"{reason} {1 - explorations(choices) / len(choices):.0%} of its actions were the best ones."
        )
        self._check_target_draws(None)

    def _check_target_draws(self, name: str | None) -> None:
        """A hidden draw must explore as the code's own actions do, or it could excuse a wrong target."""
        draws = self._explanation.target_draws
        count = sum(action not in best_actions(row) for _, row, action in draws)
        rate = measured_rate(self._choices)
        epsilons = [visit.step.scope.get(name or "", rate) for visit, _, _ in draws]
        slack = 0.0 if name else 0.1
        most = [min(1.0, epsilon + slack) for epsilon in epsilons]
        least = [
            max(0.0, epsilon - slack) * (1 - 1 / len(row)) / 2
            for epsilon, (_, row, _) in zip(epsilons, draws, strict=True)
        ]
        if is_too_many(count, most) or is_too_few(count, least):
            evidence = f"It is the best action in {1 - count / len(draws):.0%} of the targets."
            kind = Kind.FAULT if self._history.world.is_gym else Kind.DOUBT  # Its world may forbid the best.
            self._result.findings.append(finding(NEXT_ACTION_DISTRIBUTION, evidence, kind=kind))

    def _note_habits(self) -> None:
        ties = [choice for choice in self._choices if len(choice.best) > 1 and choice.is_best]
        if is_too_many(sum(choice.action == choice.best[0] for choice in ties), [0.5] * len(ties), 0.02):
            self._add(TIES_TO_FIRST)


def _mostly_follow(view: Sequence[Choice], other: Sequence[Choice]) -> bool:
    """Where two views of the table differ on an action, whether it is usually the best in the first."""
    was_best = {choice.visit: choice.is_best for choice in other}
    differing = [
        choice.is_best for choice in view if was_best.get(choice.visit, choice.is_best) != choice.is_best
    ]
    return is_too_many(sum(differing), [0.5] * len(differing), 0.02)
