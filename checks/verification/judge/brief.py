"""What the user has said about the code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Brief:
    """A setting is None if it was left open, or was declared as a schedule."""

    learner: str | None = None
    alpha: float | None = None
    gamma: float | None = None
    epsilon: float | None = None
    lambda_: float | None = None
    n: int | None = None
    table: str | None = None
