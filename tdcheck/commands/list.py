"""`tdcheck list`"""

import inspect
from collections.abc import Callable, Iterator
from typing import Literal

from rich.console import RenderableType
from rich.text import Text

import harness
import mdps
from harness.rules import Rule
from harness.tags import Tag
from tdcheck.options import Json
from tdcheck.output import emit
from tdcheck.terminal import table

Topic = Literal["mdps", "learners", "policies", "orders", "claims", "faults", "variants"]


def _summary(function: Callable[..., object]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _problem(function: Callable[..., object]) -> str:
    defaults = ",".join(f"{p.name}={p.default}" for p in inspect.signature(function).parameters.values())
    return f"{_summary(function)} ({defaults})" if defaults else _summary(function)


def _learner(rule: Rule) -> str:
    (kind,) = rule.agent.tags - {Tag.LONG_RETURNS}
    options = " ".join(f"--{parameter.name.replace('_', '-')}" for parameter in rule.parameters)
    description = f"{kind}, with the target {_summary(rule.target)}; learns {rule.limit}"
    return f"{description} ({options})" if options else description


def _topics() -> dict[str, dict[str, str]]:
    from checks.claims import CLAIMS
    from checks.returns import FAULTS
    from checks.verification import CATALOG, Kind

    def known(*kinds: Kind) -> dict[str, str]:
        of_returns = {entry.name: entry.description for entry in FAULTS.values() if entry.kind in kinds}
        of_learners = {entry.name: entry.description for entry in CATALOG.values() if entry.kind in kinds}
        return of_returns | of_learners

    return {
        "mdps": {name: _problem(function) for name, function in mdps.PROBLEMS.items()},
        "learners": {name: _learner(rule) for name, rule in harness.RULES.items()},
        "policies": harness.POLICIES,
        "orders": harness.ORDERS,
        "claims": {name: claim.statement for name, claim in CLAIMS.items()},
        "faults": known(Kind.FAULT),
        "variants": known(Kind.VARIANT, Kind.ASSUMPTION),
    }


def command(topic: Topic | None = None, /, *, json: Json = False) -> int:
    """Show the built-in MDPs, learners, policies, orders and claims, and what verify can name.

    Parameters
    ----------
    topic
        Show only this.
    """
    shown = {name: entries for name, entries in _topics().items() if topic in (None, name)}
    return emit(shown, _view(shown), as_json=json)


def _view(shown: dict[str, dict[str, str]]) -> Iterator[RenderableType]:
    for topic, entries in shown.items():
        yield table([topic, ""], ((Text(name, style="bold"), text) for name, text in entries.items()))
