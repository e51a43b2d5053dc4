"""A setting that belongs to one rule, such as n or λ. Options and sweep keys derive from its record."""

import keyword
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, make_dataclass
from functools import cache
from typing import Any

import numpy as np

from mdps.errors import InputError, look_up, require_count, require_number

MAX_COUNT = 1_000_000  # for a whole number with no limit of its own


@dataclass(frozen=True)
class Parameter:
    """Its type is that of its default: a flag, a whole number, a real number, or one of `choices`."""

    name: str
    default: bool | int | float | str
    help: str
    least: float = 0
    most: float = math.inf
    choices: tuple[str, ...] = ()

    @property
    def kind(self) -> type:
        return type(self.default)

    @property
    def identifier(self) -> str:
        """Its name in Python code, where `lambda` is taken."""
        return f"{self.name}_" if keyword.iskeyword(self.name) else self.name

    def checked(self, value: Any) -> Any:
        """The value in its plain form, or an InputError."""
        if self.kind is bool:
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{self.name} must be true or false, without quotes, not {value!r}")
            return bool(value)
        if self.kind is str:
            return look_up(self.name, str(value), {choice: choice for choice in self.choices})
        if self.kind is int:
            whole = int(value) if isinstance(value, float) and value.is_integer() else value
            return require_count(self.name, whole, int(self.least), int(min(self.most, MAX_COUNT)))
        if not self.least <= require_number(self.name, value) <= self.most:
            raise InputError(
                f"{self.name} must be a number from {self.least:g} to {self.most:g}, not {value!r}"
            )
        return float(value)


def as_attributes(parameters: Sequence[Parameter], values: Mapping[str, Any]) -> Any:
    """What an agent reads as `parameters.n`. Flags and choices become numbers, which need no new kernel."""

    def number(parameter: Parameter) -> int | float:
        value = values[parameter.name]
        if parameter.kind is str:
            return parameter.choices.index(value)
        return float(value) if parameter.kind is float else int(value)

    return _class_with(tuple(parameter.identifier for parameter in parameters))(*map(number, parameters))


@cache
def _class_with(names: tuple[str, ...]) -> type:
    return make_dataclass("Parameters", names, slots=True)
