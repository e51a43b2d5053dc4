"""What the user has said about the code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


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
    target: Callable[..., float] | None = None
    """That of the named learner's record, if the judge has no rule of its own for it."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
