"""Give one seed its own copy of the core objects, on Python lists."""

from collections import defaultdict
from dataclasses import Field, fields, is_dataclass
from typing import Any, TypeVar

import numpy as np

from harness.core.arrays import GrowingReals, GrowingWhole
from harness.core.draws import BlockStream, Stream
from harness.core.steps import StepDeque, StepRing
from mdps.arrays import Ints

T = TypeVar("T")


def is_core(value: object) -> bool:
    return is_dataclass(value) and hasattr(value, "__slots__")


def on_lists(prototype: T, keys: Ints, shared: dict[int, Any], swap: dict[type, Any] | None = None) -> T:
    """`shared` carries the read-only tables from seed to seed. `swap` replaces one class by another."""
    made: dict[int, Any] = {}

    def member(owner: Any, field: Field[Any]) -> Any:
        if field.type is GrowingReals or field.type is GrowingWhole:
            return defaultdict(int)
        return copy(getattr(owner, field.name))

    def copy(value: Any) -> Any:
        seen = shared if isinstance(value, np.ndarray) and not value.flags.writeable else made
        if id(value) not in seen:
            if isinstance(value, np.ndarray):
                seen[id(value)] = value.tolist()
            elif isinstance(value, Stream):
                seen[id(value)] = BlockStream.of(keys[value.purpose])
            elif isinstance(value, StepRing):
                seen[id(value)] = StepDeque()
            elif is_core(value):
                make = (swap or {}).get(type(value), type(value))
                seen[id(value)] = make(**{field.name: member(value, field) for field in fields(value)})
            else:
                return value
        return seen[id(value)]

    return copy(prototype)  # type: ignore[no-any-return]
