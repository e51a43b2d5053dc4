"""The options of a verification, checked once, and the command that repeats them."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from mdps.errors import InputError, require_count, require_fraction

MIN_STATES, MAX_STATES, MAX_ACTIONS = 5, 5000, 50
TIMEOUT = 60.0


@dataclass(frozen=True)
class Options:
    """See `verify`."""

    alpha: Any = None
    gamma: float | None = None
    epsilon: Any = None
    lambda_: float | None = None
    n: int | None = None
    planning: int | None = None
    final_value: str | None = None
    bind: Mapping[str, str] = field(default_factory=dict)
    set: Mapping[str, Any] = field(default_factory=dict)
    table: str | None = None
    shape: tuple[int, int] | None = None
    old_gym: bool = False
    strict: bool = False
    python: str | None = None
    timeout: float = TIMEOUT
    seed: int = 0
    arguments: Sequence[str] = ()

    def __post_init__(self) -> None:
        timeout: object = self.timeout
        if isinstance(timeout, bool) or not isinstance(timeout, Real) or not 0 < self.timeout <= 86_400:
            raise InputError(
                f"timeout must be a number of seconds, above 0 and at most 86,400, not {timeout!r}"
            )
        if self.shape is not None:
            require_count("states", self.shape[0], MIN_STATES, MAX_STATES)
            require_count("actions", self.shape[1], 2, MAX_ACTIONS)
        for name, value in ("gamma", self.gamma), ("lambda", self.lambda_):
            if value is not None:
                require_fraction(name, value)
        for name, count, least in ("n", self.n, 1), ("planning", self.planning, 0):
            if count is not None:
                require_count(name, count, least, 1000)
        if self.final_value not in (None, "rewards", "values"):
            raise InputError(f"final_value must be 'rewards' or 'values', not {self.final_value!r}")
        require_count("seed", self.seed, 0, 2**64)
        for name in "alpha", "epsilon":
            self.schedule(name)

    def schedule(self, name: str) -> tuple[float | None, bool]:
        """The first value of alpha or epsilon, and whether it stays the same."""
        given = getattr(self, name)
        if given is None:
            return None, False
        from harness.schedules import as_schedule  # It loads NumPy, which most verifications do without.

        schedule = as_schedule(given, name, zero=name == "epsilon")
        return schedule.first, schedule.constant

    def command(self, subjects: Sequence[str], learner: str | None) -> str:
        words = ["tdcheck", "verify", *subjects, *(["--as", learner] if learner else [])]
        for option in fields(self):
            flag, value = f"--{option.name.strip('_').replace('_', '-')}", getattr(self, option.name)
            if isinstance(value, Mapping):
                words += [word for name, item in value.items() for word in (flag, f"{name}={item}")]
            elif value is True:
                words.append(flag)
            elif value != option.default and option.name != "arguments":
                words += [flag, *map(str, value if isinstance(value, tuple) else [value])]
        return shlex.join([*words, *(["--", *self.arguments] if self.arguments else [])])
