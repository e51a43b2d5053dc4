"""Reading the tables that people keep their values in, without changing them."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, cast

import numpy as np

from mdps.arrays import Floats
from mdps.errors import InputError


def read_table(table: Any, n_states: int, n_actions: int | None = None) -> Floats:
    """A copy of `table` as an array [state, action], or [state] if `n_actions` is None.

    It may be an array, a list of rows, a dict of rows, a nested dict, a dict keyed by (state, action),
    or a pandas table. An entry that a dict lacks is its `default_factory`'s value, or else 0.
    """
    shape = (n_states,) if n_actions is None else (n_states, n_actions)
    values = np.zeros(shape)
    try:
        _fill(values, table)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"cannot read a {type(table).__name__} as a table of shape {shape}: {error}"
        ) from None
    return values


def _index(key: Any) -> int:
    if isinstance(key, str) and key.isdecimal():
        return int(key)
    if not isinstance(key, Integral) or int(key) < 0:
        raise TypeError(f"the key {key!r} is not an index")
    return int(key)


def _by_label(table: Any, values: Floats) -> Any:
    """A pandas table as a dict, if its labels are indices: it may lack states, or list them in any order."""
    with suppress(TypeError):
        if table.ndim == 1:
            return {key if isinstance(key, tuple) else _index(key): item for key, item in table.items()}
        try:
            columns = list(map(_index, table.columns))
        except TypeError:  # named actions
            return dict(zip(map(_index, table.index), table.to_numpy(), strict=True))
        if values.ndim == 1:
            return table[0].to_dict() if columns == [0] else table
        return table.to_dict("dict" if max(columns, default=0) >= values.shape[1] else "index")
    return table


def _fill(values: Floats, table: Any) -> None:
    """Write `table` into `values`. States beyond those wanted, such as a spare last row, are left out."""
    if hasattr(table, "iloc"):
        table = _by_label(table, values)
    if isinstance(table, list | tuple) and len(table) >= len(values) and values.ndim == 2:
        table = dict(enumerate(table)) if isinstance(table[0], Mapping) else table
    if not isinstance(table, Mapping):
        if table is None or isinstance(table, str):
            raise TypeError("it holds no numbers")
        array = np.asarray(table.detach() if hasattr(table, "detach") else table, dtype=float)
        if array.ndim == values.ndim + 1 and array.shape[-1] == 1:
            array = array[..., 0]
        if array.shape != values.shape and array.shape == values.shape[::-1]:
            array = array.T
        if array.ndim == values.ndim > 0 and len(array) == len(values) + 1:
            array = array[:-1]
        if array.shape != values.shape:
            raise ValueError(f"found the shape {array.shape}")
        values[...] = array
        return
    if factory := getattr(table, "default_factory", None):
        for row in range(len(values)):
            default = factory()
            _fill(
                values[row, ...],
                np.full(values.shape[1:], default) if np.isscalar(default) else default,
            )
    for key, item in table.items():
        index = tuple(map(_index, key if isinstance(key, tuple) else (key,)))
        if index[0] != len(values):
            _fill(values[cast(Any, (*index, ...))], item)
