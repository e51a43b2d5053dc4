"""Gives back the names that NumPy and pandas have dropped since most tutorials were written."""

from __future__ import annotations

from typing import Any

import numpy as np

from tdcheck_host import standins

_NUMPY = {
    **{"int": int, "float": float, "object": object, "bool8": np.bool_, "float_": np.float64},
    **{"Inf": np.inf, "NINF": -np.inf, "NaN": np.nan, "product": np.prod},
}


def install() -> None:
    for name, value in _NUMPY.items():
        vars(np).setdefault(name, value)
    standins.after_import("pandas", _amend_pandas)


def _amend_pandas(pandas: Any) -> None:
    def append(table: Any, other: Any, ignore_index: bool = False, **_: Any) -> Any:
        if table.ndim == 2 and not isinstance(other, pandas.DataFrame):
            other = pandas.DataFrame(other if isinstance(other, list) else [other])
            other = other.astype({name: float for name in table.columns if table[name].dtype == float})
        return pandas.concat([table, other], ignore_index=ignore_index)

    for kind in pandas.DataFrame, pandas.Series:
        if not hasattr(kind, "append"):
            kind.append = append
