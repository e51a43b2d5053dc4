"""An experiment: a learner on an MDP, in an order, with a timing."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

import mdps
from harness.learner import Learner, parameter_values
from harness.orders import MAX_LAG, Order, Phase, as_order
from harness.policies import EpsilonGreedy, Fixed, Policy, PolicyLike, Softmax, as_policy
from harness.rules import RULES, Aim, Rule
from harness.schedules import Schedule, as_schedule
from harness.tags import Tag
from harness.timing import DURATIONS, Timing
from mdps.arrays import Bools, Floats
from mdps.durations import reaction_chances
from mdps.errors import InputError, look_up, require_count, require_fraction, unknown
from mdps.model import MDP

DEFAULT_ALPHA = "n^-0.7"  # meets the Robbins-Monro conditions, and forgets its start far sooner than 1/n
DEFAULT_USER_ALPHA = 0.1  # an agent is told a number, which it may never decay
DEFAULT_TIME_LIMIT = 1000  # for a learner that waits for episodes to end


@dataclass(frozen=True, eq=False, init=False)
class Experiment:
    """Everything that settles a run but its seed and length. Making one validates it."""

    mdp: MDP
    learner: Learner
    gamma: float
    order: Order
    timing: Timing
    time_limit: int | None
    """The most steps in an episode; in a real-time environment, a step is a cycle."""
    given_order: str = field(repr=False)
    given_time_limit: int | None = field(repr=False)
    parameters: Mapping[str, Any] = field(repr=False)
    """The value of each of the rule's own parameters."""
    rule: Rule = field(repr=False)
    alpha: Schedule = field(repr=False)
    behavior: Policy = field(repr=False)
    policy: Policy = field(repr=False)

    def __init__(
        self,
        mdp: MDP | str,
        learner: Learner | str,
        gamma: float,
        *,
        order: str = "textbook",
        timing: Timing | None = None,
        time_limit: int | None = None,
    ) -> None:
        def keep(**values: object) -> None:
            vars(self).update(values)

        learner = learner if isinstance(learner, Learner) else Learner(learner)
        rule = learner.rule if isinstance(learner.rule, Rule) else look_up("learner", learner.rule, RULES)
        if learner.fused:
            rule = replace(rule, needs_next_action=False)
        keep(gamma=require_fraction("gamma", gamma), learner=learner, rule=rule, timing=timing or Timing())
        keep(
            mdp=mdp if isinstance(mdp, MDP) else mdps.load(mdp), order=as_order(order, rule.needs_next_action)
        )
        if rule.episodic and learner.agent is None:
            keep(order=replace(self.order, lag=None))
        keep(
            given_order=order,
            given_time_limit=time_limit,
            parameters=parameter_values(rule, learner.parameters),
        )
        alpha = DEFAULT_USER_ALPHA if learner.agent else DEFAULT_ALPHA
        keep(alpha=as_schedule(alpha if learner.alpha is None else learner.alpha, "alpha", zero=False))
        self._check_timing()
        named = zip(("behavior", "policy"), self.policy_words, strict=True)
        policies = [self._policy(given, name) for name, given in named if given is not None]
        keep(behavior=policies[0], policy=policies[-1])
        keep(time_limit=self._time_limit(time_limit))
        self._check_policies()
        self._check_learner()

    def changed(self, **changes: Any) -> "Experiment":
        """A copy with other settings, whether they are the experiment's or its learner's."""
        given: dict[str, Any] = {"mdp": self.mdp, "gamma": self.gamma, "timing": self.timing}
        given |= {"order": self.given_order, "time_limit": self.given_time_limit}
        given.update({name: changes.pop(name) for name in list(changes) if name in given})
        return Experiment(learner=replace(changes.pop("learner", self.learner), **changes), **given)

    @property
    def reaction(self) -> int:
        """Ticks from an observation until its action lands. A random duration counts at its median."""
        work = self._work()[0]
        return sum(map(self.typical, ["observation_delay", *work, "action_delay"]))

    @property
    def busy(self) -> int:
        """Ticks of the actor's work in each step. A random duration counts at its median."""
        return sum(map(self.typical, self.timing.spent(self.order)))

    @property
    def longest_reaction(self) -> int:
        """The most ticks that a step's costs and delays can add up to."""
        return sum(self.repeats(name) * self.timing.longest(name) for name in DURATIONS)

    def _work(self) -> tuple[list[Phase], list[Phase]]:
        """The phases that the actor pays for until it has acted, and those after."""
        phases = self.timing.spent(self.order)
        acted = phases.index(Phase.ACT) + 1
        return phases[:acted], phases[acted:]

    @property
    def updates_per_step(self) -> int:
        """How many times a step pays the update cost: once, and once more for each planning update."""
        return self.rule.agent.updates_per_step(self.parameters)

    @property
    def writes_per_update(self) -> int:
        """The most entries that handing on one step can write."""
        if Tag.LONG_RETURNS not in self.rule.tags or self.learner.agent:
            return self.updates_per_step
        if Tag.N_STEP in self.rule.tags:
            return int(self.parameters["n"])
        return int(self.entries.sum())

    def repeats(self, duration: str) -> int:
        """How often one of the timing's durations occurs in a step."""
        return self.updates_per_step if duration == Phase.UPDATE else 1

    def typical(self, duration: str) -> int:
        """The ticks of a step that go to one of the timing's durations. A random one counts at its median."""
        return self.repeats(duration) * self.timing.typical(duration)

    @property
    def lag(self) -> int:
        """The most steps that an update is held back."""
        return (self.time_limit or 0) if self.order.lag is None else self.order.lag

    @property
    def runs_user_code(self) -> bool:
        return self.learner.agent is not None or not self.rule.compilable

    @property
    def improves_by_episode(self) -> bool:
        """Whether a policy reads the table as it stood when the episode began."""
        return any(isinstance(p, EpsilonGreedy) and p.episodic for p in (self.behavior, self.policy))

    @property
    def exploring_starts(self) -> bool:
        """Whether each episode's first action is random, as well as its first state."""
        return bool(self.parameters.get("exploring_starts"))

    @property
    def random_starts(self) -> bool:
        return bool(self.learner.random_starts) or self.exploring_starts

    @cached_property
    def start(self) -> Floats:
        """[state of the MDP]: the probability that an episode begins there."""
        if not self.random_starts:
            return self.mdp.start
        follows = isinstance(self.behavior, Fixed) and self.timing.cycle is None and not self.exploring_starts
        reached = self.mdp.reachable(cast(Fixed, self.behavior).probabilities if follows else None)
        return np.asarray(reached / reached.sum())

    @property
    def discount(self) -> float:
        """What one of the agent's steps is discounted by."""
        return float(self.gamma ** (self.timing.cycle or 1))

    @cached_property
    def idle(self) -> int:
        idle = self.timing.idle
        if not isinstance(idle, str):
            return require_count("idle", idle, 0, self.mdp.n_actions - 1)
        if idle not in self.mdp.actions:
            raise unknown("idle action", idle, self.mdp.actions)
        return self.mdp.actions.index(idle)

    @cached_property
    def _real_time_model(self) -> tuple["mdps.Delayed", str | None]:
        timing, cycle = self.timing, require_count("cycle", self.timing.cycle)
        build = partial(mdps.delayed, self.mdp, self.gamma, cycle=cycle, idle=self.idle)
        if timing.fixed:
            return build(reaction=self.reaction), None
        before, after = (
            [getattr(timing, phase) for phase in phases for _ in range(self.repeats(phase))]
            for phases in self._work()
        )
        try:
            chances = reaction_chances(cycle, timing.observation_delay, before, after, timing.action_delay)
            return build(reaction=chances), None
        except InputError as error:
            return build(reaction=self.reaction), str(error)

    @property
    def delayed(self) -> "mdps.Delayed":
        """The exact MDP of a real-time environment; if it has none, that of the median reaction time."""
        return self._real_time_model[0]

    @property
    def why_inexact(self) -> str | None:
        """Why the agent's steps follow no MDP that can be solved; None if they follow one."""
        return None if self.timing.cycle is None else self._real_time_model[1]

    @property
    def seen(self) -> MDP:
        """The MDP whose states the agent sees, and so the one that indexes its table and policies."""
        return self.mdp if self.timing.cycle is None or self.timing.blind else self.delayed.mdp

    @property
    def entries(self) -> Bools:
        """Which entries of the learner's table exist."""
        return ~self.seen.terminal if self.rule.learns_v else self.seen.available

    @cached_property
    def init(self) -> Floats:
        try:
            values = np.broadcast_to(np.asarray(self.learner.init, dtype=float), self.entries.shape)
        except (ValueError, TypeError):
            raise InputError(f"init must be a number, or a table of shape {self.entries.shape}") from None
        if not np.isfinite(values[self.entries]).all():
            raise InputError("init must be finite")
        return np.where(self.entries, values, 0.0)

    def _policy(self, given: PolicyLike, name: str) -> Policy:
        if self.seen is self.mdp or (isinstance(given, str) and given.lower().startswith("optimal")):
            return as_policy(given, name, self.seen, self.discount)
        if isinstance(given, np.ndarray | list | tuple) and len(given) == self.seen.n_states:
            return as_policy(given, name, self.seen, self.discount)
        policy = as_policy(given, name, self.mdp, self.gamma)
        return Fixed(self.delayed.lift(policy.probabilities)) if isinstance(policy, Fixed) else policy

    @cached_property
    def policy_words(self) -> tuple[PolicyLike | None, PolicyLike | None]:
        """(μ, π) as given, or by default. One is None when the learner is on-policy."""
        rule, behavior, policy = self.rule, self.learner.behavior, self.learner.policy
        if self.learner.epsilon is not None:
            if behavior is not None:
                raise InputError("epsilon and behavior both say how actions are chosen; give one of them")
            behavior = f"epsilon-greedy:{as_schedule(self.learner.epsilon, 'epsilon')}"
        if rule.aim is Aim.OPTIMAL and policy is not None:
            raise InputError(
                f"{rule.name} always learns the greedy policy; to set how it acts, give a behavior"
            )
        if rule.aim in (Aim.FIXED, Aim.OWN) and policy is not None and behavior is not None:
            raise InputError(
                f"{rule.name} follows the policy that it learns; give a policy or a behavior, not both"
            )
        if behavior is None and policy is None and self.exploring_starts:
            return "greedy", None
        if (behavior is None and policy is None) or (rule.behavior and rule.policy):
            return rule.behavior if behavior is None else behavior, rule.policy if policy is None else policy
        return behavior, policy

    def _time_limit(self, given: int | None) -> int | None:
        if given is None and self.mdp.time_limit is not None:
            given = -(-self.mdp.time_limit // (self.timing.cycle or 1))
        if given is None:
            return DEFAULT_TIME_LIMIT if self.improves_by_episode or self.order.lag is None else None
        return require_count("time_limit", given, 1, MAX_LAG if self.order.lag is None else 10**12)

    def _check_policies(self) -> None:
        rule, behavior, policy = self.rule, self.behavior, self.policy
        if isinstance(behavior, Fixed) and isinstance(policy, Fixed):
            self.require_coverage(policy.probabilities > 0)
        elif rule.aim in (Aim.FIXED, Aim.REWEIGHTED):
            raise InputError(f"{rule.name} needs fixed policies: a table, a file, uniform or optimal:E")

    def require_coverage(self, needed: Bools) -> None:
        """Refuse a fixed behavior that never takes a needed action in a state that it reaches."""
        if not isinstance(self.behavior, Fixed):
            return
        uncovered = needed & (self.behavior.probabilities == 0)
        if uncovered.any():
            uncovered &= self.seen.reachable(self.behavior.probabilities)[:, None]
        for state, action in np.argwhere(uncovered)[:1]:
            raise InputError(
                f"state {self.seen.states[state]}: the behavior never takes action "
                f"{self.seen.actions[action]}, but the policy being learned needs its value"
            )

    def _check_timing(self) -> None:
        timing = self.timing
        if timing.queue is not None and self.rule.episodic and self.learner.agent is None:
            raise InputError(f"{self.rule.name} learns from whole episodes, so it cannot run behind a queue")
        if timing.cycle is None:
            return
        if timing.fixed and self.busy > timing.cycle:
            work = [
                phase if self.repeats(phase) == 1 else f"{self.repeats(phase)} × {phase}"
                for phase in timing.spent(self.order)
            ]
            raise InputError(
                f"{' + '.join(work)} cost {self.busy} ticks, more than the cycle of {timing.cycle}; "
                "raise --cycle, lower a cost, or move the updates behind --queue N"
            )
        self.delayed  # noqa: B018  # refuses a held action that could be unavailable, and too long a delay

    def _check_learner(self) -> None:
        self.init  # noqa: B018
        if not isinstance(self.learner.random_starts, bool | None):
            raise InputError(f"random_starts must be true or false, not {self.learner.random_starts!r}")
        if self.exploring_starts and self.learner.random_starts is False:
            raise InputError(
                "exploring starts begin in a random state, so random starts cannot be turned off"
            )
        if self.learner.agent is None:
            return
        if self.learner.fused and (self.order != as_order("update-first", False) or self.timing.queue):
            raise InputError(
                "a fused agent picks its next action in update, so its only order is update-first"
            )
        if isinstance(self.behavior, Softmax):
            raise InputError(
                "your own agent can be told an epsilon or a fixed behavior, but not a temperature"
            )
        if self.init.any() or self.timing.sync > 1:
            raise InputError("your own agent keeps its own table, so init and sync do not apply")
