"""Numbers that remember their arithmetic, so that an example is printed by the very rule that was checked."""

import operator
from collections.abc import Callable
from typing import Any, Self

_SUM, _PRODUCT, _ATOM = range(3)


class Term(float):
    text: str
    binding: int

    def __new__(cls, value: float, text: str | None = None, binding: int | None = None) -> Self:
        term = super().__new__(cls, value)
        term.text = f"{value + 0.0:.6g}" if text is None else text
        term.binding = binding if binding is not None else (_SUM if value < 0 else _ATOM)
        return term


def _operation(sign: str, compute: Callable[[float, float], float], binding: int, *, swapped: bool) -> Any:
    def apply(mine: Term, other: float) -> Term:
        left, right = (as_term(other), mine) if swapped else (mine, as_term(other))
        if sign == "+" and not isinstance(other, Term) and other == 0:
            return mine  # the zero that `sum` starts from
        first = left.text if left.binding >= binding else f"({left.text})"
        second = right.text if right.binding > binding else f"({right.text})"
        return Term(compute(float(left), float(right)), f"{first} {sign} {second}", binding)

    return apply


def as_term(value: float) -> Term:
    return value if isinstance(value, Term) else Term(value)


for _name, _sign, _binding in (
    ("add", "+", _SUM),
    ("sub", "-", _SUM),
    ("mul", "*", _PRODUCT),
    ("truediv", "/", _PRODUCT),
):
    setattr(Term, f"__{_name}__", _operation(_sign, getattr(operator, _name), _binding, swapped=False))
    setattr(Term, f"__r{_name}__", _operation(_sign, getattr(operator, _name), _binding, swapped=True))
