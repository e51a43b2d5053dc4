"""The one error that means "this input cannot be used", and help in wording it."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from numbers import Integral, Real
from typing import TypeVar, cast

from mdps.wording import listed

T = TypeVar("T")
LISTED = 10  # faults in one message; the rest are counted


class InputError(ValueError):
    """Bad input, or a problem with no answer. The message names the place and the cause."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = list(known)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else "."
    choices = f" Choose from: {', '.join(names)}" if len(names) <= 30 else ""
    return InputError(f"unknown {kind} {name!r}{hint}{choices}")


def look_up(kind: str, name: str, registry: Mapping[str, T]) -> T:
    """The registry's entry for a name, in any letter case and with `_` for `-`."""
    for key in (name, str(name).strip().lower().replace("_", "-")):
        if key in registry:
            return registry[key]
    raise unknown(kind, name, registry)


def require_fraction(name: str, value: object) -> float:
    """A number in [0, 1]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= cast(float, value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def require_count(name: str, value: object, least: int = 1, most: int = 10**15) -> int:
    """A whole number in [least, most]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def require_number(name: str, value: object) -> float:
    """A finite number."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not abs(cast(float, value)) <= sys.float_info.max
    ):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def listing(faults: Iterable[str], count: int) -> InputError:
    """One error for `count` faults, which spells out the first few."""
    heading = f"{count:,} problems\n  " if count > 1 else ""
    return InputError(heading + listed(islice(faults, LISTED), count, "\n  "))


@contextmanager
def within(place: object) -> Iterator[None]:
    """Name a file or problem at the head of any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
