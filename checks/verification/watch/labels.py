"""Observations, actions and keys as flat tuples of plain values, so that they can be compared and sent."""

from __future__ import annotations

import enum
from typing import Any, Tuple, Union

import numpy as np

Label = Tuple[Union[int, float, str, None], ...]

_MOST_PARTS = 64  # A longer one, such as an image, stands as its hash.
_DEEPEST = 3
NUMBERS = (float, int, np.floating, np.integer)


def label(value: Any, depth: int = _DEEPEST) -> Label:
    if type(value) in (int, str) or value is None:
        return (value,)
    if isinstance(value, enum.Enum):
        return label(value.value if isinstance(value.value, int) else value.name)
    if isinstance(value, (int, np.integer, np.bool_)):
        return (int(value),)
    if isinstance(value, (float, np.floating)):
        return (int(value) if float(value).is_integer() else float(value),)
    if isinstance(value, (str, bytes)):
        return (str(value),)
    parts = _parts(value) if depth else None
    if parts is None:
        return (f"<{type(value).__name__}>",)
    if len(parts) > _MOST_PARTS:
        return (f"#{hash(repr(parts)):x}",)
    return tuple(atom for part in parts for atom in label(part, depth - 1))


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, (tuple, list)):
        return list(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, dict):
        return list(value.values())
    if is_tensor(value) or isinstance(value, np.ndarray):
        return list(as_array(value).ravel().tolist())
    return list(vars(value).values()) if hasattr(value, "__dict__") and not callable(value) else None


def is_tensor(value: Any) -> bool:
    """An array of PyTorch's or JAX's. Neither is imported unless the program has imported it."""
    kind = type(value)
    return (
        kind.__module__.startswith(("torch", "jax")) and hasattr(kind, "__array__") and hasattr(kind, "shape")
    )


def as_array(value: Any) -> Any:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def as_number(value: Any) -> float | None:
    """The value of a number, or of an array that holds just one."""
    if isinstance(value, NUMBERS):
        return float(value)
    if isinstance(value, np.ndarray) or is_tensor(value):
        array = as_array(value)
        if array.size == 1 and array.dtype.kind in "fiu":
            return float(array.item())
    return None
