"""What can be reported of a planner."""

from dataclasses import replace

from checks.verification.catalog import CATALOG, assumption, doubt, fault, variant
from checks.verification.judge import endings, settings

VALUE_ITERATION, POLICY_ITERATION, EVALUATION = "value-iteration", "policy-iteration", "policy-evaluation"
LEARNERS: tuple[str, ...] = (VALUE_ITERATION, POLICY_ITERATION, EVALUATION)
VALUES, STOPPING = "values", "stopping"
CHECKS: tuple[str, ...] = (VALUES, STOPPING)

_BACKUP = (
    "Sum probability * (reward + gamma * next_value) over the outcomes, with no next value when terminated."
)
_SWEEP = "Sweep until the largest absolute change, over all states, is small."

NO_DISCOUNT = replace(settings.NO_DISCOUNT, check=VALUES, fix=_BACKUP)
NO_TERMINAL_MASK = replace(endings.NO_TERMINAL_MASK, check=VALUES, fix=_BACKUP)
SETTING_NOT_READ = replace(settings.SETTING_NOT_READ, check=VALUES)
TERMINATED_IGNORED = fault(
    "terminated-ignored",
    VALUES,
    "Value flows back through endings, which in this model do not absorb.",
    _BACKUP,
)
REWARD_LEFT_OUT = replace(
    CATALOG["reward-left-out"], check=VALUES, description="The reward is left out.", fix=_BACKUP
)
WRONG_VALUES = fault("wrong-values", VALUES, "The values do not satisfy the Bellman equation.", _BACKUP)
ONE_SWEEP = fault("one-sweep", VALUES, "The code stops after one sweep.", f"{_SWEEP} Compare with a copy.")
WRONG_POLICY = fault(
    "wrong-policy",
    VALUES,
    "The policy takes an action that is not the best.",
    "Choose actions by the very backup that gives the values, with the same gamma.",
)
IMPRECISE = doubt("imprecise", VALUES, "The values have not reached the exact ones.", _SWEEP)
UNKNOWN_VALUES = doubt(
    "unknown-values",
    VALUES,
    "The values follow from no backup that tdcheck knows, on the model as it read it.",
    "Put any special rewards or states into the model, or verify the function as FILE:NAME.",
)
STOPS_EARLY = fault(
    "stops-early",
    STOPPING,
    "Policy iteration stops while its policy can still be improved.",
    "Stop only when no state's action has changed. Compare with a copy of the old policy.",
)
CYCLES_ON_TIES = fault(
    "cycles-on-ties",
    STOPPING,
    "Policy iteration never stops when actions tie.",
    "Change an action only for one that is strictly better.",
)
NO_END_AT_GAMMA_1 = fault(
    "no-end-at-gamma-1",
    STOPPING,
    "The code is meant for gamma = 1, but then never stops.",
    "Use a threshold that stays above 0, and limit the sweeps that evaluate a policy.",
)
UNFINISHED = doubt("unfinished", STOPPING, "The planner did not run to its end.", _SWEEP)
NEEDS_DISCOUNT = assumption(
    "needs-discount",
    STOPPING,
    "The code needs a gamma below 1.",
    "Use a threshold that stays above 0, and limit the sweeps that evaluate a policy.",
)
CUT_SHORT = variant("cut-short", STOPPING, "The code's own threshold or cap ends it before the fixed point.")
IN_PLACE_SWEEPS = variant("in-place-sweeps", VALUES, "Sweeps update one array in place.")
TWO_ARRAY_SWEEPS = variant("two-array-sweeps", VALUES, "Sweeps read the old array and write a new one.")
