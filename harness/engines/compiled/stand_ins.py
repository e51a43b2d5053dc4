"""What a user's rule may use when it is compiled, each with the bits and the errors that Python gives.

Numba's own versions differ in small ways: in ties and NaNs, in the order of a sum, and in raising no errors.
"""

import math
import operator
import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    make_attribute_wrapper,
    models,
    overload,
    register_jitable,
    register_model,
)

CHECKED = {"_nrt": True, "forceinline": True, "error_model": "python", "boundscheck": True}
COMPENSATED_SUM = sys.version_info >= (3, 12)
PAIRWISE_FROM = 8  # NumPy adds this many numbers or more in another order


class ValuesType(types.Type):  # type: ignore[misc]
    """The compiled twin of `harness.custom.Values`. A row is a tuple, so reading one allocates nothing."""

    def __init__(self, width: int, learns_v: bool) -> None:
        self.width, self.learns_v = width, learns_v
        super().__init__(f"{'v' if learns_v else 'q'}_of_width_{width}")


@register_model(ValuesType)
class _ValuesModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: ValuesType) -> None:
        super().__init__(manager, kind, [("entries", types.CPointer(types.float64)), ("states", types.int64)])


make_attribute_wrapper(ValuesType, "entries", "_entries")
make_attribute_wrapper(ValuesType, "states", "_states")


def viewer(kind: ValuesType) -> Any:
    """A compiled function from a table's entries and its number of states to its `Values`."""

    @intrinsic  # type: ignore[untyped-decorator]
    def view(_: Any, entries: Any, states: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.create_struct_proxy(kind)(context, builder)
            values.entries, values.states = arguments
            return values._getvalue()

        return kind(entries, types.int64), build

    return view


@intrinsic  # type: ignore[untyped-decorator]
def _row(_: Any, values: ValuesType, state: Any) -> Any:
    row = types.UniTuple(types.float64, values.width)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries, state = builder.extract_value(arguments[0], 0), arguments[1]
        first = builder.gep(entries, [builder.mul(state, state.type(values.width))])
        read = [builder.load(builder.gep(first, [state.type(action)])) for action in range(values.width)]
        lowest = context.get_constant(types.float64, -math.inf)
        shown = [builder.select(builder.fcmp_ordered(">", value, lowest), value, lowest) for value in read]
        return context.make_tuple(builder, row, shown)

    return row(values, types.int64), build


@register_jitable(**CHECKED)  # type: ignore[untyped-decorator]
def _state(values: Any, index: int) -> Any:
    if not -values._states <= index < values._states:
        raise IndexError("there is no such state")
    return index + values._states if index < 0 else index


@overload(operator.getitem, jit_options=CHECKED, strict=False)  # type: ignore[untyped-decorator]
def _read(values: Any, index: Any) -> Any:
    if not isinstance(values, ValuesType):
        return None
    if isinstance(index, types.Integer) and values.learns_v:
        return lambda values, index: values._entries[_state(values, index)]
    if isinstance(index, types.Integer):
        return lambda values, index: _row(values, _state(values, index))
    if isinstance(index, types.BaseTuple) and len(index) == 2:
        return lambda values, index: _row(values, _state(values, index[0]))[index[1]]
    return None


def _extreme(beats: Any) -> Any:
    """Python's `max` or `min`: the first item that no later one beats."""

    def of_one(items: Any) -> Any:
        best = items[0]
        for item in items:
            best = item if beats(item, best) else best
        return best

    def extreme(*arguments: Any) -> Any:
        raise NotImplementedError("it runs only compiled")

    @overload(extreme, jit_options=CHECKED, strict=False)  # type: ignore[untyped-decorator]
    def _(*arguments: Any) -> Any:
        if len(arguments) == 1:
            return lambda *arguments: of_items(arguments[0])
        if len(arguments) == 2:
            return lambda *arguments: arguments[1] if beats(arguments[1], arguments[0]) else arguments[0]
        return lambda *arguments: extreme(extreme(arguments[0], arguments[1]), *arguments[2:])

    of_items = register_jitable(**CHECKED)(of_one)
    return extreme


_max, _min = _extreme(operator.gt), _extreme(operator.lt)


@register_jitable(**CHECKED)  # type: ignore[untyped-decorator]
def _sum(items: Any) -> float:
    total, lost = 0.0, 0.0
    for item in items:
        if COMPENSATED_SUM:  # Neumaier's method
            large, small = (total, float(item)) if abs(total) >= abs(item) else (float(item), total)
            lost += (large - (total + item)) + small
        total += item
    return total + lost if lost != 0 and math.isfinite(lost) else total


def _numpy_sum(row: Any) -> float:
    total = 0.0
    for item in row:
        total += item
    return total


@overload(_numpy_sum, jit_options=CHECKED, strict=False)  # type: ignore[untyped-decorator]
def _short_rows_only(row: Any) -> Any:
    return _numpy_sum if isinstance(row, types.UniTuple) and len(row) < PAIRWISE_FROM else None


@register_jitable(**CHECKED)  # type: ignore[untyped-decorator]
def _numpy_mean(row: Any) -> float:
    return _numpy_sum(row) / len(row)


def _numpy_place(beats: Any) -> Any:
    """`np.argmax` or `np.argmin`, for which the first NaN beats all."""

    def place_of(items: Any) -> int:
        place, best = 0, items[0]
        for index, item in enumerate(items):
            if best == best and (beats(item, best) or item != item):
                place, best = index, item
        return place

    return register_jitable(**CHECKED)(place_of)


def _numpy_extreme(beats: Any) -> Any:
    """`np.max` or `np.min`, which are NaN if any item is."""

    def extreme(items: Any) -> Any:
        best = items[0]
        for item in items:
            best = item if beats(item, best) or item != item else best
        return best

    return register_jitable(**CHECKED)(extreme)


@register_jitable(**CHECKED)  # type: ignore[untyped-decorator]
def _exp(x: float) -> float:
    result = math.exp(x)
    if result == math.inf and x < math.inf:
        raise OverflowError("math range error")
    return result


@register_jitable(**CHECKED)  # type: ignore[untyped-decorator]
def _log(x: float) -> float:
    if x <= 0:
        raise ValueError("math domain error")
    return math.log(x)


@register_jitable(**CHECKED)  # type: ignore[untyped-decorator]
def _sqrt(x: float) -> float:
    if x < 0:
        raise ValueError("math domain error")
    return math.sqrt(x)


@intrinsic  # type: ignore[untyped-decorator]
def _c_pow(_: Any, base: Any, exponent: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, "pow")
        # Left to itself, LLVM would turn a square into a product, which is rounded differently.
        function.attributes.add("nobuiltin")
        return builder.call(function, arguments)

    return types.float64(types.float64, types.float64), build


@register_jitable(**CHECKED)  # type: ignore[untyped-decorator]
def _power(base: float, exponent: float) -> float:
    result: float = _c_pow(base, exponent)
    if math.isfinite(base) and math.isfinite(exponent) and not math.isfinite(result):
        raise ArithmeticError("a power is too large, or is not a real number")
    return result


_ALIKE = abs, bool, enumerate, float, int, len, list, range, sorted, zip
_ALIKE_IN_MODULES = (
    math.fabs,
    math.isfinite,
    math.isinf,
    math.isnan,
    math.tanh,
    np.isfinite,
    np.isinf,
    np.isnan,
)

STAND_INS: dict[Any, Any] = {
    **{function: function for function in (*_ALIKE, *_ALIKE_IN_MODULES)},
    max: _max,
    min: _min,
    sum: _sum,
    **dict.fromkeys((operator.pow, pow, math.pow), _power),
    math.exp: _exp,
    math.log: _log,
    math.sqrt: _sqrt,
    **dict.fromkeys((np.max, np.amax), _numpy_extreme(operator.gt)),
    **dict.fromkeys((np.min, np.amin), _numpy_extreme(operator.lt)),
    np.argmax: _numpy_place(operator.gt),
    np.argmin: _numpy_place(operator.lt),
    np.sum: _numpy_sum,
    np.mean: _numpy_mean,
}
