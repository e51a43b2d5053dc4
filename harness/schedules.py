"""Step sizes, exploration rates and temperatures that change with a count, and their syntax."""

import ast
import math
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TypeAlias

from mdps.errors import InputError

CLOCKS = ("n", "t", "episode")
GLIE = "5/sqrt(n)"  # with 1/n, correct SARSA misses q* even on small problems
LONGEST_TEXT = 200  # characters; keeps the parser's work small
_EXAMPLES = "0.1, n^-0.8, 100/(100+n), 5/sqrt(n), max(0.05, 0.99^episode) or max(0.1, 1-t/10000)"


@dataclass(frozen=True)
class Schedule:
    """scale * (offset + clock)^-power * ratio^clock, kept between floor and ceiling.

    Clocks start at 1. For α, `n` counts the entry's updates and `t` all updates. For ε or a temperature,
    `n` counts the choices in the state and `t` all choices.
    """

    scale: float
    offset: float = 0.0
    power: float = 0.0
    ratio: float = 1.0
    floor: float = 0.0
    ceiling: float = math.inf
    clock: str | None = None
    text: str = field(default="", compare=False)

    @property
    def constant(self) -> bool:
        return self.clock is None

    @property
    def final(self) -> float:
        """The value that it tends to."""
        return self.scale if self.constant else self.floor

    @property
    def first(self) -> float:
        return min(
            max(self.scale * math.pow(self.offset + 1, -self.power) * self.ratio, self.floor), self.ceiling
        )

    @property
    def sums_to_infinity(self) -> bool:
        return self.final > 0 or (self.ratio == 1 and 0 < self.power <= 1)

    def __str__(self) -> str:
        return self.text


ScheduleLike: TypeAlias = Schedule | float | str


def as_schedule(value: ScheduleLike, name: str, *, ceiling: float = 1.0, zero: bool = True) -> Schedule:
    """Parse and validate. A decaying schedule is capped at the ceiling; a constant above it is refused."""
    if isinstance(value, bool) or not isinstance(value, Schedule | Real | str):
        raise InputError(f"{name} must be a number or a schedule such as {_EXAMPLES}, not {value!r}")
    text = str(value).strip()
    try:
        if len(text) > LONGEST_TEXT:
            raise ValueError
        source = GLIE if text.lower() == "glie" else text.lower().replace("^", "**")
        found = _term(ast.parse(source, mode="eval").body)
        first = found.first if found.clock else found.scale
        numbers = first, found.scale, found.offset, found.power, found.floor
        if not all(map(math.isfinite, numbers)):
            raise ValueError
    except (SyntaxError, ValueError, TypeError, ArithmeticError):
        raise InputError(
            f"{name} {text[:80]!r} is not a number or a schedule; write it like {_EXAMPLES}"
        ) from None
    if found.power == 0 and found.ratio == 1:
        found = Schedule(first)
    linear = found.power == -1 and found.scale < 0 and found.ratio == 1
    if not (found.constant or linear or (found.power >= 0 and 0 < found.ratio <= 1 and found.offset > -1)):
        raise InputError(f"{name} {text!r} must not grow with {found.clock}")
    if (
        first < 0
        or (first == 0 and not zero)
        or not 0 <= found.final <= ceiling
        or found.ceiling < found.floor
    ):
        span = f"{'at least' if zero else 'above'} 0" + (
            f" and at most {ceiling:g}" if ceiling < math.inf else ""
        )
        raise InputError(f"{name} must be {span}, not {text}")
    return replace(found, ceiling=min(found.ceiling, ceiling), text=text)


def _term(node: ast.expr) -> Schedule:
    """Reduce an expression to the one form that a Schedule has, or raise ValueError."""
    match node:
        case ast.Constant(value=int(number) | float(number)) if not isinstance(number, bool):
            return Schedule(float(number))
        case ast.Name(id=clock) if clock in CLOCKS:
            return Schedule(1.0, power=-1.0, clock=clock)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _product(Schedule(-1.0), _term(operand))
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _sum(_term(left), _term(right))
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            return _sum(_term(left), _product(Schedule(-1.0), _term(right)))
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return _product(_term(left), _term(right))
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return _product(_term(left), _power(_term(right), Schedule(-1.0)))
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return _power(_term(left), _term(right))
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument], keywords=[]):
            return _power(_term(argument), Schedule(0.5))
        case ast.Call(func=ast.Name(id="exp"), args=[argument], keywords=[]):
            return _power(Schedule(math.e), _term(argument))
        case ast.Call(func=ast.Name(id="max" | "min" as which), args=[left, right], keywords=[]):
            bound, term = sorted([_term(left), _term(right)], key=lambda side: not side.constant)
            if bound.constant and not term.constant:
                if which == "max":
                    return replace(term, floor=max(term.floor, bound.scale))
                return replace(term, ceiling=min(term.ceiling, bound.scale))
    raise ValueError


def _unbounded(*terms: Schedule) -> None:
    if any(term.floor != 0 or term.ceiling != math.inf for term in terms):
        raise ValueError


def _linear(term: Schedule) -> bool:
    return term.power == -1 and term.ratio == 1


def _sum(a: Schedule, b: Schedule) -> Schedule:
    _unbounded(a, b)
    number, term = (a, b) if a.constant else (b, a)
    if term.constant:
        return Schedule(a.scale + b.scale)
    if not (number.constant and _linear(term)):
        raise ValueError
    return replace(term, offset=term.offset + number.scale / term.scale)


def _product(a: Schedule, b: Schedule) -> Schedule:
    _unbounded(a, b)
    if (a.clock and b.clock and a.clock != b.clock) or (a.power and b.power and a.offset != b.offset):
        raise ValueError
    offset = a.offset if a.power else b.offset
    return Schedule(a.scale * b.scale, offset, a.power + b.power, a.ratio * b.ratio, clock=a.clock or b.clock)


def _power(base: Schedule, exponent: Schedule) -> Schedule:
    _unbounded(base, exponent)
    if exponent.constant:
        e = exponent.scale
        return replace(base, scale=math.pow(base.scale, e), power=base.power * e, ratio=base.ratio**e)
    if not (base.constant and _linear(exponent)):
        raise ValueError
    ratio = math.pow(base.scale, exponent.scale)
    return Schedule(ratio**exponent.offset, ratio=ratio, clock=exponent.clock)
