"""What `--as` can name, and what the watcher and the pytest helpers need to know of each."""

from typing import Any

from checks.verification import catalog
from checks.verification.judge import learners, networks, planners, return_functions, rules
from mdps.errors import look_up

CATALOG = catalog.CATALOG
"""Complete, now that the judge has been imported."""


def _built_in() -> dict[str, Any]:
    from harness.rules import RULES  # It loads NumPy, which a verification with no --as does without.

    return RULES


def known_learners() -> list[str]:
    return [*_built_in(), *planners.LEARNERS, *networks.LEARNERS, *return_functions.LEARNERS]


def learner_name(name: str) -> str:
    return look_up("learner", name, {each: each for each in known_learners()})


def checks_of(learner: str, *, is_named: bool) -> tuple[str, ...]:
    if is_named and learner in return_functions.LEARNERS:
        from checks.returns import CHECKS

        return CHECKS
    for family in planners, networks:
        if learner in family.LEARNERS:
            return tuple(family.CHECKS)
    return learners.CHECKS


def added_target(learner: str | None) -> dict[str, Any]:
    """For the brief: the judge restates the classic rules by itself, and takes any other from its record."""
    rule = _built_in().get(learner) if learner else None
    if rule is None or rule.name in rules.LEARNERS or "one-step" not in rule.tags:
        return {}
    return {"target": rule.target, "parameters": {own.identifier: own.default for own in rule.parameters}}


def facts_about(learner: str | None, *, is_named: bool) -> dict[str, Any]:
    """`gae` is the rule of a whole program, and with FILE:NAME that of one function."""
    rule = _built_in().get(learner) if learner else None
    policies = []
    if rule and rule.policy:
        policies = ["policy", "behavior"] if rule.behavior else ["policy"]
    return {
        "learner": learner,
        "is_planner": learner in planners.LEARNERS,
        "is_return_function": is_named and learner in return_functions.LEARNERS,
        "learns_v": bool(rule and rule.learns_v),
        "chooses_ahead": rule is None or rule.needs_next_action,
        "policies": policies,
        "parameters": {parameter.name: parameter.default for parameter in rule.parameters} if rule else {},
    }
