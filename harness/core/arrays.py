"""Flat tables. They are built as arrays, and each engine turns them into what it indexes fastest."""

from collections.abc import MutableSequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mdps.arrays import frozen

Reals: TypeAlias = MutableSequence[float]
Whole: TypeAlias = MutableSequence[int]
Shape: TypeAlias = Annotated[int, "shape"]
"""A number that never changes, and that the compiled engine builds into its code for a long job."""
GrowingReals: TypeAlias = Annotated[Reals, "growing"]
GrowingWhole: TypeAlias = Annotated[Whole, "growing"]
"""Tables that start as zeros. In Python they grow on demand, so their size need only suit compiled runs."""


def own(values: ArrayLike, dtype: DTypeLike) -> Any:
    """A table that a run changes, so each seed gets a copy."""
    return np.array(values, dtype=dtype).ravel()


def shared(values: ArrayLike, dtype: DTypeLike) -> Any:
    """A table that all seeds read."""
    return frozen(values, dtype).ravel()
