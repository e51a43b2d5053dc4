"""Everything that a verification can report, by name. Each entry is made beside the check that finds it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeVar

AnyRule = TypeVar("AnyRule", bound=Any)


class Kind(StrEnum):
    FAULT = "fault"
    DOUBT = "doubt"  # makes the verdict inconclusive
    ASSUMPTION = "assumption"  # right in the program's own world, but not in all; a fault when strict
    VARIANT = "variant"


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    check: str
    description: str
    fix: str = ""


@dataclass(frozen=True)
class Departure:
    """An entry, with the one part of a reference rule that it replaces."""

    entry: Entry
    part: str
    replacement: Callable[..., Any]

    def applied_to(self, rule: AnyRule) -> AnyRule:
        changes: dict[str, Any] = {self.part: self.replacement, "departures": (*rule.departures, self)}
        return replace(rule, **changes)


CATALOG: dict[str, Entry] = {}


def _entered(entry: Entry) -> Entry:
    assert entry.name not in CATALOG, entry.name
    CATALOG[entry.name] = entry
    return entry


def fault(name: str, check: str, description: str, fix: str) -> Entry:
    return _entered(Entry(name, Kind.FAULT, check, description, fix))


def doubt(name: str, check: str, description: str, fix: str) -> Entry:
    return _entered(Entry(name, Kind.DOUBT, check, description, fix))


def assumption(name: str, check: str, description: str, fix: str) -> Entry:
    return _entered(Entry(name, Kind.ASSUMPTION, check, description, fix))


def variant(name: str, check: str, description: str) -> Entry:
    return _entered(Entry(name, Kind.VARIANT, check, description))


def replacing(
    part: str, departures: list[Departure], name: str, fix: str | None = None
) -> Callable[[Callable[..., Any]], Departure]:
    """Decorates the arithmetic of a fault, or with no fix of a variant. Its docstring is its description."""

    def decorate(replacement: Callable[..., Any]) -> Departure:
        kind = Kind.VARIANT if fix is None else Kind.FAULT
        description = " ".join((replacement.__doc__ or "").split())
        entry = CATALOG.get(name) or _entered(Entry(name, kind, "updates", description, fix or ""))
        departures.append(Departure(entry, part, replacement))
        return departures[-1]

    return decorate
