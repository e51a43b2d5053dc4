"""A rule with its settings, before it meets an MDP."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from numpy.typing import ArrayLike

from harness.policies import PolicyLike
from harness.protocol import AgentFactory
from harness.rules import Rule, learners_with
from harness.schedules import ScheduleLike
from mdps.errors import InputError, unknown


@dataclass(frozen=True, eq=False, init=False)
class Learner:
    """A rule and its settings. Those left out take the rule's defaults.

    The rule's own parameters are keywords too, as in `Learner("td-lambda", lambda_=0.9)`.
    """

    rule: str | Rule
    alpha: ScheduleLike | None
    epsilon: ScheduleLike | None
    """Short for `behavior="epsilon-greedy:E"`."""
    policy: PolicyLike | None
    """π, whose values are learned."""
    behavior: PolicyLike | None
    """μ, which picks the actions."""
    init: ArrayLike
    random_starts: bool | None
    """Begin each episode in any state that can be reached. None is no, but leaves `converge` free to."""
    agent: AgentFactory | None
    """Your own agent, run in place of the built-in one. `rule` says what it is meant to be."""
    parameters: Mapping[str, Any]
    """Those of the rule's own that were given."""

    def __init__(
        self,
        rule: str | Rule,
        *,
        alpha: ScheduleLike | None = None,
        epsilon: ScheduleLike | None = None,
        policy: PolicyLike | None = None,
        behavior: PolicyLike | None = None,
        init: ArrayLike = 0.0,
        random_starts: bool | None = None,
        agent: AgentFactory | None = None,
        parameters: Mapping[str, Any] | None = None,
        **named: Any,
    ) -> None:
        given = {name.rstrip("_"): value for name, value in {**(parameters or {}), **named}.items()}
        vars(self).update(
            rule=rule,
            alpha=alpha,
            epsilon=epsilon,
            policy=policy,
            behavior=behavior,
            init=init,
            random_starts=random_starts,
            agent=agent,
            parameters={name: value for name, value in given.items() if value is not None},
        )

    @property
    def fused(self) -> bool:
        """Whether its agent learns and picks the next action in one call, and so must be updated first."""
        return bool(getattr(self.agent, "fused", False))


def parameter_values(rule: Rule, given: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each of the rule's parameters. One that it does not have is refused."""
    own = {parameter.name: parameter for parameter in rule.parameters}
    for name, value in given.items():
        if name in own:
            continue
        if not (others := learners_with(name)):
            raise unknown("setting", name, [*own, *(setting.name for setting in fields(Learner))])
        if value is not False:  # a flag that is off asks for nothing
            raise InputError(f"{name} does not apply to {rule.name}; it is for {', '.join(others)}")
    return {name: parameter.checked(given.get(name, parameter.default)) for name, parameter in own.items()}
