"""What can be found in a program with networks. Tables and functions use the same names."""

from collections.abc import Callable

from checks.verification import catalog
from checks.verification.catalog import CATALOG, Entry

# These enter the faults that networks share with tables.
from checks.verification.judge import learners, longer  # noqa: F401
from checks.verification.judge.explanation import EPISODE_ENDS, UPDATES

CHECKS: tuple[str, ...] = (UPDATES, EPISODE_ENDS)


def _shared(enter: Callable[..., Entry]) -> Callable[..., Entry]:
    """If tables have a fault of this name, it stays in the catalog, and networks get their own wording."""

    def entry(name: str, check: str, description: str, *fix: str) -> Entry:
        if name in CATALOG:
            return Entry(name, catalog.Kind(enter.__name__), check, description, *fix)
        return enter(name, check, description, *fix)

    return entry


fault, doubt = _shared(catalog.fault), _shared(catalog.doubt)
assumption, variant = _shared(catalog.assumption), _shared(catalog.variant)

_TARGET = "Use target = reward + gamma * next_value."
_MASK = "Multiply the next value, and nothing else, by 1 - terminated."
_BOOTSTRAP = "Bootstrap from the value of the final observation, and stop the sum there."
_LAST_VALUE = "Bootstrap the last step from the value of the observation that follows the rollout."
_FLAG = "Mask step t with the flag that says whether step t ended its episode."
_CARRY = "Carry the next step's advantage with the weight gamma * lam."

# The loss.

BROADCAST_LOSS = fault(
    "broadcast-loss",
    UPDATES,
    "The shapes of the prediction and the target broadcast, so each row is pulled to every row's target.",
    "Give the prediction, the rewards, the mask and the next values one shape, [B] or [B, 1].",
)
GRADIENT_THROUGH_TARGET = fault(
    "gradient-through-target",
    UPDATES,
    "The gradient flows into the target, so the loss also pulls the next value towards the prediction.",
    "Compute the target under torch.no_grad(), or detach it.",
)
TARGET_NEVER_REFRESHED = fault(
    "target-never-refreshed",
    UPDATES,
    "The target network never changed, and the training loop reaches no statement that copies weights.",
    "Copy the online network's weights into it every so many updates.",
)
WEIGHTS_NEVER_CHANGE = fault(
    "weights-never-change",
    UPDATES,
    "The loss is computed, but the weights behind the prediction never change.",
    "Call optimizer.step(), and check that the optimizer holds this network's parameters.",
)
WRONG_ACTION_STORED = fault(
    "wrong-action-stored",
    UPDATES,
    "A target goes to the value of another action than the one that was taken.",
    "Train q(s, a) at the action that was taken in s: with n steps, the window's first.",
)
FALSE_STEP = fault(
    "false-step-learned",
    EPISODE_ENDS,
    "It learns from the call in which a vector environment only resets. That is no transition.",
    "Leave out the step after each ending, or make the environments with autoreset_mode=SAME_STEP.",
)

RESET_IGNORED = fault(
    "reset-observation-ignored",
    EPISODE_ENDS,
    "Each episode's first step is learned as if it left the last episode's final observation.",
    "Set state to the observation that reset returns.",
)

# Ordinary steps.

WRONG_DISCOUNT = fault("wrong-discount", UPDATES, "The discount is not the code's gamma.", _TARGET)
GAMMA_AND_LAMBDA_SWAPPED = fault(
    "gamma-and-lambda-swapped", UPDATES, "λ is used as the discount, and γ as the trace's decay.", _TARGET
)
CARRY_NOT_DISCOUNTED = fault(
    "carry-not-discounted", UPDATES, "The next step's advantage is weighted by λ, not by γλ.", _CARRY
)
GAMMA_FOR_GAMMA_N = fault(
    "gamma-for-gamma-n",
    UPDATES,
    "The value at the end of the window is discounted once, not once for each step.",
    "Discount it by gamma ** n.",
)
BOOTSTRAP_DISCOUNTED_WRONGLY = fault(
    "bootstrap-discounted-wrongly",
    UPDATES,
    "The power of γ on the value at the end of the window is not the number of steps in the window.",
    "Discount it by gamma ** k, where k is the number of rewards; at a stop, k is less than n.",
)
REWARDS_FROM_WRONG_INDEX = fault(
    "rewards-from-wrong-index",
    UPDATES,
    "The rewards, or their powers of γ, are counted from the wrong step.",
    "Sum gamma ** k * rewards[t + k], with k from 0.",
)
BOOTSTRAPS_FROM_WRONG_STEP = fault(
    "bootstraps-from-wrong-step",
    UPDATES,
    "The target bootstraps from another state than the one that its last reward led to.",
    "Use the value of the next state, or after n rewards that of the state n steps on.",
)
WRONG_RETURN = fault(
    "wrong-return",
    UPDATES,
    "The target is a sum of rewards and values, but with weights that no return has.",
    "Use delta = reward + gamma * next_value - value, and carry it back with gamma * lam.",
)
WRONG_SETTING = fault(
    "wrong-setting",
    UPDATES,
    "The targets do not use the setting that was declared.",
    "Check where it is read.",
)
TARGET_NOT_FINITE = fault(
    "target-not-finite", UPDATES, "A target of the very first update is infinite, or no number.", _TARGET
)
ENVIRONMENTS_MIXED = fault(
    "environments-mixed",
    UPDATES,
    "A return takes its later steps from other environments of the vector.",
    "Keep one window, or one running sum, for each environment.",
)
ADVANTAGE_AS_TARGET = fault(
    "advantage-as-target",
    UPDATES,
    "The value is trained on the advantage, not on the return.",
    "Train it on returns = advantages + values.",
)
NORMALISED_ADVANTAGES = fault(
    "returns-from-normalised-advantages",
    UPDATES,
    "The returns are the values plus advantages that were already normalised.",
    "Compute returns = advantages + values first, and normalise the advantages afterwards.",
)
STALE_ADVANTAGES = fault(
    "returns-from-stale-advantages",
    UPDATES,
    "The returns are the values plus advantages that had not yet been brought up to date.",
    "Compute returns = advantages + values after the advantages of this rollout.",
)
RETURNS_NORMALISED = assumption(
    "returns-normalised",
    UPDATES,
    "Each batch of returns is shifted and scaled, so the critic is a baseline and does not learn v(s).",
    "Train the critic on the returns as they are, and normalise the advantages.",
)
PICKS_WITH_WRONG_NETWORK = fault(
    "double-picks-with-wrong-network",
    UPDATES,
    "The target network picks the next action.",
    "In Double DQN the online network picks the next action, and the target network values it.",
)
MAX_OF_WHOLE_BATCH = fault(
    "max-of-whole-batch",
    UPDATES,
    "The target takes the greatest value in the whole batch.",
    "Take the max of each row: next_q.max(dim=1).values.",
)
NEXT_ACTION_AT_CURRENT_STATE = fault(
    "next-action-at-current-state",
    UPDATES,
    "The next state is valued at an action that the actor chose for the state before it.",
    "Give the actor the next states.",
)
NEXT_ACTION_UNKNOWN = doubt(
    "next-action-unknown",
    UPDATES,
    "The next state is valued at an action that no actor was seen to choose for it.",
    "Value it at actor(next_state), not at the stored action.",
)
UNKNOWN_TARGET = doubt(
    "unknown-target",
    UPDATES,
    "Some targets follow no rule that tdcheck knows.",
    "If they are meant to be ordinary TD targets, compare your code with the numbers shown.",
)
TOO_FEW_TARGETS = doubt(
    "too-few-targets",
    UPDATES,
    "Too few targets could be matched to steps.",
    "Let it train for longer. Its observations must be real numbers that reach the network unchanged.",
)
RETURN_CUT_SHORT = variant(
    "return-cut-short",
    UPDATES,
    "Some returns stop and bootstrap within an episode, as at the end of a chunk.",
)

# Endings.

BOOTSTRAPS_AFTER_TERMINATION = fault(
    "bootstraps-after-termination", EPISODE_ENDS, "A terminated step bootstraps from the next value.", _MASK
)
CARRY_NOT_CUT = fault(
    "carry-not-cut",
    EPISODE_ENDS,
    "The sum runs on past a termination, into the next episode.",
    "Mask what is carried from the next step, as well as the next value.",
)
CARRY_NOT_CUT_AT_TIME_LIMIT = fault(
    "carry-not-cut-at-time-limit",
    EPISODE_ENDS,
    "The sum runs on past a time limit, into the next episode.",
    _BOOTSTRAP,
)
WINDOW_CROSSES_ENDING = fault(
    "window-crosses-ending",
    EPISODE_ENDS,
    "The window runs on past a termination, into the next episode.",
    "Stop the window at the step that ends the episode.",
)
WINDOW_CROSSES_TIME_LIMIT = fault(
    "window-crosses-time-limit",
    EPISODE_ENDS,
    "The window runs on past a time limit, into the next episode.",
    _BOOTSTRAP,
)
BOOTSTRAPS_FROM_RESET = fault(
    "bootstraps-from-reset",
    EPISODE_ENDS,
    "A truncated step bootstraps from the first observation of the next episode.",
    _BOOTSTRAP,
)
MASK_REMOVES_VALUE = fault(
    "mask-removes-value", EPISODE_ENDS, "At an ending, the mask also removes -v(s) from the TD error.", _MASK
)
MASK_REMOVES_REWARD = fault(
    "mask-removes-reward", EPISODE_ENDS, "At an ending, the mask also removes the reward.", _MASK
)
FLAG_READ_LATE = fault(
    "flag-read-late",
    EPISODE_ENDS,
    "Each step reads the end flag of the step after it, so episodes are cut one step too soon.",
    _FLAG,
)
FLAG_READ_EARLY = fault(
    "flag-read-early",
    EPISODE_ENDS,
    "Each step reads the end flag of the step before it, so episodes are cut one step too late.",
    _FLAG,
)
FLAG_INVERTED = fault(
    "flag-inverted",
    EPISODE_ENDS,
    "The end flag is read the wrong way round: only the last step of an episode bootstraps.",
    _MASK,
)
LAST_VALUE_IGNORED = fault(
    "last-value-ignored",
    EPISODE_ENDS,
    "The end of the rollout is treated as the end of the episode.",
    _LAST_VALUE,
)
LAST_VALUE_OFF_BY_ONE = fault(
    "last-value-off-by-one",
    EPISODE_ENDS,
    "The last step bootstraps from the value of its own state, not that of the state after it.",
    _LAST_VALUE,
)
LAST_VALUE_COUNTED_TWICE = fault(
    "last-value-counted-twice",
    EPISODE_ENDS,
    "The value after the rollout is counted twice.",
    "Start the running advantage at 0: the last TD error already holds that value.",
)
LAST_STEPS_DROPPED = fault(
    "last-steps-dropped",
    EPISODE_ENDS,
    "Steps with fewer than n steps after them get no target, so short episodes teach nothing.",
    "When an episode ends, flush the window: give each step left in it a shorter return.",
)
TRUNCATED_STEP_DROPPED = variant(
    "truncated-step-dropped",
    EPISODE_ENDS,
    "A truncated step gets no advantage, and the steps before it bootstrap from its state's value.",
)
UNKNOWN_ENDING = doubt(
    "unknown-ending",
    EPISODE_ENDS,
    "The targets at some endings follow no rule that tdcheck knows.",
    "Use the reward alone after a termination, and bootstrap from the final observation at a time limit.",
)
NO_ENDING_SEEN = doubt(
    "no-ending-seen",
    EPISODE_ENDS,
    "Not every kind of ending that its world has could be judged.",
    "Let it train for longer, or shorten its warm-up or its time limit.",
)
