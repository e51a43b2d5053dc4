"""What kind of learner a rule is, so that no check has to know learners by name."""

from enum import StrEnum


class Tag(StrEnum):
    # How a step becomes updates. Every rule has exactly one of these six.
    ONE_STEP = "one-step"
    TWO_TABLES = "two-tables"
    MONTE_CARLO = "monte-carlo"
    N_STEP = "n-step"
    TRACES = "traces"
    PLANNING = "planning"

    LONG_RETURNS = "long-returns"  # a target holds several rewards; control then has no convergence proof
    STATE_VALUES = "state-values"
    NEXT_ACTION = "next-action"  # the target needs a'
