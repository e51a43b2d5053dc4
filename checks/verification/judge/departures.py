"""The faults and valid variants of the one-step rules. Each replaces one part of a `Rule`."""

from functools import partial

from checks.verification.catalog import Departure, replacing
from checks.verification.judge import rules
from checks.verification.judge.recording import Label
from checks.verification.judge.rules import Choices, Update, best_actions
from checks.verification.judge.settings import STEP_FIX, TARGET_FIX
from checks.verification.judge.values import Row

RATIO_FIX = "Use policy / behavior: of the next action in TD(0), of every action from t on in Monte Carlo."

OF_ANY_RULE: list[Departure] = []
OF_MAXIMUM: list[Departure] = []
OF_TAKEN: list[Departure] = []
OF_MEAN: list[Departure] = []
OF_DOUBLE: list[Departure] = []
OF_RATIO: list[Departure] = []

backup = partial(replacing, "backup", OF_ANY_RULE)
move = partial(replacing, "move", OF_ANY_RULE)
maximum = partial(replacing, "next_value", OF_MAXIMUM)
next_action = partial(replacing, "next_value", OF_TAKEN)
mean = partial(replacing, "next_value", OF_MEAN)
double = partial(replacing, "next_value", OF_DOUBLE)
ratio = partial(replacing, "weights", OF_RATIO)


@backup("no-bootstrap", TARGET_FIX)
def no_bootstrap(reward: float, gamma: float, next_value: float, old: float) -> float:
    """The target leaves out the next value."""
    return reward


@backup("reward-left-out", TARGET_FIX)
def reward_left_out(reward: float, gamma: float, next_value: float, old: float) -> float:
    """The target leaves out the reward."""
    return gamma * next_value


@backup("minus-for-times", TARGET_FIX)
def minus_for_times(reward: float, gamma: float, next_value: float, old: float) -> float:
    """The target has a minus in place of the product with gamma."""
    return reward + gamma - next_value


@backup("reward-discounted", TARGET_FIX)
def reward_discounted(reward: float, gamma: float, next_value: float, old: float) -> float:
    """The reward is discounted along with the next value."""
    return gamma * (reward + next_value)


@backup("next-value-subtracted", TARGET_FIX)
def next_value_subtracted(reward: float, gamma: float, next_value: float, old: float) -> float:
    """The next value is subtracted from the reward, not added to it."""
    return reward - gamma * next_value


@backup("misplaced-bracket", STEP_FIX)
def misplaced_bracket(reward: float, gamma: float, next_value: float, old: float) -> float:
    """gamma multiplies the old value as well as the next one."""
    return reward + gamma * (next_value - old) + old


@move("old-value-not-subtracted", STEP_FIX)
def old_value_not_subtracted(old: float, alpha: float, target: float) -> float:
    """The update adds alpha * target, not alpha * error."""
    return old + alpha * target


@move("old-value-dropped", STEP_FIX)
def old_value_dropped(old: float, alpha: float, target: float) -> float:
    """The update assigns the change, and does not add it."""
    return alpha * (target - old)


@move("old-value-dropped", STEP_FIX)
def old_value_cancelled(old: float, alpha: float, target: float) -> float:
    return alpha * target


@move("error-reversed", STEP_FIX)
def error_reversed(old: float, alpha: float, target: float) -> float:
    """The value moves away from the target, not towards it."""
    return old - alpha * (target - old)


@maximum("allowed-actions-only")
def allowed_actions_only(update: Update, next_row: Row) -> Choices:
    """The maximum leaves out actions that the next state does not allow, or that were never tried there."""
    mask, row = update.visit.step.next_mask, update.visit.next_row or ()
    allowed = [next_row[a,] for a, is_allowed in enumerate(mask or ()) if is_allowed and (a,) in next_row]
    if mask and update.values.heeds_mask:
        return {None: max(allowed, default=0.0)}
    tried = [
        value
        for action, value in next_row.items()
        if update.values.has_moved((row, action), update.clock.time)
    ]
    maxima = max(next_row.values()), max(tried, default=0.0), max(allowed or next_row.values())
    return {(place,): maximum for place, maximum in enumerate(maxima)}


@maximum("max-over-one-action", "Use the whole row q[next_state].")
def same_action_again(update: Update, next_row: Row) -> Choices:
    """The target reads one fixed action, or the one just taken, at the next state."""
    return {None: next_row.get(update.cell[1], float("nan"))}


@maximum("max-over-one-action", "Use the whole row q[next_state].")
def first_action_only(update: Update, next_row: Row) -> Choices:
    return {None: next(iter(next_row.values()))}


@maximum("bootstrap-at-current-state", "Read the next state.")
def maximum_at_current_state(update: Update, next_row: Row) -> Choices:
    """The target reads the current state."""
    return {None: max(update.row.values())}


@maximum("argmax-as-value", "Use max, not argmax.")
def argmax_as_value(update: Update, next_row: Row) -> Choices:
    """The target uses the best action's index as a value."""
    return {action: float(list(next_row).index(action)) for action in best_actions(next_row)}


@maximum("max-of-whole-table", "Take the max of the next state's row only: q[next_state].")
def max_of_whole_table(update: Update, next_row: Row) -> Choices:
    """The target takes the greatest value in the whole table."""
    return {None: update.values.greatest(update.clock.time)}


@maximum("max-of-best-now", "Take the max of q[next_state], or its value at the argmax of that same row.")
def picks_at_current_state(update: Update, next_row: Row) -> Choices:
    """The target picks its action at the current state, and values it at the next."""
    return {action: next_row.get(action, float("nan")) for action in best_actions(update.row)}


@next_action("bootstrap-at-current-state", "Read the next state.")
def taken_at_current_state(update: Update, next_row: Row) -> Choices:
    return rules.taken(update, update.row)


@next_action("max-over-one-action", "Use q[next_state, next_action].")
def last_action_again(update: Update, next_row: Row) -> Choices:
    return {None: next_row[update.cell[1]]}


@next_action("redrawn-action")
def redrawn_action(update: Update, next_row: Row) -> Choices:
    """The target uses a next action that is drawn, but not taken."""
    return rules.drawn(update, next_row)


@mean("explores-others")
def explores_others(update: Update, next_row: Row) -> Choices:
    """The expectation gives epsilon to the other actions only."""
    epsilon, values = update.epsilon, next_row.values()
    return {None: (1 - epsilon) * max(values) + epsilon * (sum(values) - max(values)) / (len(values) - 1)}


@mean("epsilon-not-divided", "Give each action epsilon / n_actions, and the best one 1 - epsilon more.")
def epsilon_not_divided(update: Update, next_row: Row) -> Choices:
    """The expectation weights each action by epsilon, not epsilon / n_actions."""
    return {None: (1 - update.epsilon) * max(next_row.values()) + update.epsilon * sum(next_row.values())}


@mean("weights-do-not-sum-to-one", "Give each action epsilon / n_actions, and the best one 1 - epsilon more.")
def best_lacks_its_share(update: Update, next_row: Row) -> Choices:
    """The expectation gives the best action 1 - epsilon, without its share of epsilon."""
    epsilon, values = update.epsilon, next_row.values()
    return {None: (1 - epsilon) * max(values) + epsilon / len(values) * (sum(values) - max(values))}


@mean("uniform-mean", "Give each action epsilon / n_actions, and the best one 1 - epsilon more.")
def uniform_mean(update: Update, next_row: Row) -> Choices:
    """The target is the plain mean of the next row, though the policy is epsilon-greedy."""
    return {None: sum(next_row.values()) / len(next_row)}


@mean("ties-not-shared", "Divide 1 - epsilon by the number of best actions.")
def ties_not_shared(update: Update, next_row: Row) -> Choices:
    """The expectation gives 1 - epsilon to each of the best actions when they tie."""
    epsilon, values, ties = update.epsilon, next_row.values(), len(best_actions(next_row))
    return {None: (1 - epsilon) * max(values) * ties + epsilon / len(values) * sum(values)}


@double("double-roles-swapped")
def double_roles_swapped(update: Update, next_row: Row) -> Choices:
    """Double Q picks with the other table, and values with the one it updates."""
    return {action: next_row[action] for action in best_actions(update.other_next_row or {})}


@double("double-one-table", "Pick with the table that is updated, and value with the other.")
def double_own_table(update: Update, next_row: Row) -> Choices:
    """Double Q picks and values with one table."""
    return {None: max(next_row.values())}


@double("double-one-table", "Pick with the table that is updated, and value with the other.")
def double_other_table(update: Update, next_row: Row) -> Choices:
    return {None: max((update.other_next_row or {}).values())}


@double("double-picks-at-current-state", "Pick at the next state.")
def double_picks_at_current_state(update: Update, next_row: Row) -> Choices:
    """Double Q picks the action at the current state."""
    return {action: (update.other_next_row or {})[action] for action in best_actions(update.row)}


def _next_ratio(update: Update, action: Label | None) -> float:
    return rules.importance_ratio(update, action)[0]


@ratio("ratio-on-error")
def ratio_on_error(update: Update, action: Label | None) -> tuple[float, float, float]:
    """The ratio weights the whole error, not the target alone."""
    return 1, 1, _next_ratio(update, action)


@ratio("ratio-on-reward")
def ratio_on_reward(update: Update, action: Label | None) -> tuple[float, float, float]:
    """The ratio weights the reward as well as the next value."""
    return 1, _next_ratio(update, action), 1


@ratio("ratio-on-both-actions")
def ratio_on_both_actions(update: Update, action: Label | None) -> tuple[float, float, float]:
    """The error is also weighted by the first action's ratio."""
    return _next_ratio(update, action), 1, update.ratio(*update.cell)


@ratio("ratio-missing", RATIO_FIX)
def ratio_missing(update: Update, action: Label | None) -> tuple[float, float, float]:
    """The importance ratio is missing."""
    return 1, 1, 1


@ratio("ratio-inverted", RATIO_FIX)
def ratio_inverted(update: Update, action: Label | None) -> tuple[float, float, float]:
    """The importance ratio is upside down."""
    return 1 / _next_ratio(update, action), 1, 1


@ratio("ratio-wrong-action", RATIO_FIX)
def ratio_wrong_action(update: Update, action: Label | None) -> tuple[float, float, float]:
    """The importance ratio is taken for the wrong action."""
    return update.ratio(*update.cell), 1, 1


@ratio("ratio-wrong-action", RATIO_FIX)
def error_by_wrong_action(update: Update, action: Label | None) -> tuple[float, float, float]:
    return 1, 1, update.ratio(*update.cell)
