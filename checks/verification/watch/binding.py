"""Which of the code's parameters and globals get which of our settings. Names decide; positions never do."""

from __future__ import annotations

import difflib
import inspect
from numbers import Integral, Real
from typing import Any, Collection, Mapping


class CannotCall(Exception):
    """The message says what is missing, and how to supply it."""


def _affixed(names: str, affixes: str) -> list[str]:
    return [
        form for name in names.split() for affix in affixes.split() for form in (affix + name, name + affix)
    ]


def _counted(names: str) -> list[str]:
    return _affixed(names, "n num nb no_of num_of number_of total n_training n_train train training")


_ALPHA = "alpha learning_rate lr step_size learn_rate eta α"
_EPSILON = "epsilon eps exploration_rate explore_rate exploration_prob ε"
_START, _FLOOR = "init initial start starting max 0", "min final end minimum"
_SHARED = {
    "env": ["env", "environment"],
    "env_id": ["env_id", "env_name"],
    "gamma": ["gamma", "discount", "discount_factor", "discount_rate", "γ"],
    "policy": ["policy", "pi", "target_policy"],
    "n_states": [*_counted("states"), "nS", "state_size", "state_space_size", "state_dim"],
    "n_actions": [*_counted("actions"), "nA", "action_size", "action_space_size", "action_dim"],
    "seed": ["seed", "random_seed", "random_state"],
    "rng": ["rng"],
}
LEARNER_ROLES = {
    **_SHARED,
    "eval_env": ["eval_env", "test_env", "evaluation_env"],
    "actions": ["actions", "legal_actions", "action_list", "possible_actions"],
    "config": ["config", "conf", "cfg", "args", "params", "hyperparameters", "hyperparams", "settings"],
    "action_space": ["action_space"],
    "observation_space": ["observation_space", "state_space"],
    "episodes": [
        "episodes",
        *_counted("episodes episode"),
        "max_episodes",
        "episode_count",
        "num_eps",
        "n_eps",
    ],
    "steps": ["steps", "timesteps", *_counted("steps timesteps"), "budget"],
    "runs": ["runs", *_counted("runs"), *_affixed("episodes", "eval test")],
    "step_cap": ["max_steps", "max_steps_per_episode", "max_episode_steps", "max_episode_length", "max_t"],
    "alpha": [*_ALPHA.split(), *_affixed(_ALPHA, _START)],
    "epsilon": [*_EPSILON.split(), *_affixed(_EPSILON, _START)],
    "alpha_floor": _affixed(_ALPHA, _FLOOR),
    "epsilon_floor": _affixed(_EPSILON, _FLOOR),
    "decay": _affixed(f"{_ALPHA} {_EPSILON}", "decay"),
    "greediness": [],
    "behavior": ["behavior", "behaviour", "behavior_policy", "behaviour_policy", "mu"],
    "n": ["n"],
    "lambda": ["lam", "lamb", "lambd", "lambda", "lamda", "lmbda", "lmbd", "trace_decay", "λ"],
    "planning": ["planning", "planning_steps", *_counted("planning planning_steps")],
    "table": ["Q", "V", "q_table", "q_values", "table", "Q1", "Q2", "QA", "QB"],
}
PLANNER_ROLES = {
    **_SHARED,
    "P": ["P", "transitions", "model"],
    "theta": ["theta", "tol", "tolerance", "threshold", "epsilon", "eps"],
    "sweeps": ["iterations", "iters", "sweeps", *_counted("iterations iters sweeps")],
    "table": ["V", "values", "prev_V"],
}
PLANNER_ROLES["sweeps"] += ["max_iterations", "max_iter", "max_iters", "max_sweeps"]
_ONLY_IF_REQUIRED = {
    "step_cap",
    "sweeps",
    "table",
    "rng",
    "decay",
    "env_id",
    "actions",
    "n",
    "lambda",
    "planning",
}
_ONLY_IF_REQUIRED |= {"config", "action_space", "observation_space"}
_FRACTIONS = {"alpha", "gamma", "epsilon", "alpha_floor", "epsilon_floor", "theta"}
_COUNTS = {"episodes", "steps", "runs", "n_states", "n_actions"}


def folded(name: str) -> str:
    return name.lower().replace("_", "")


def _suits(role: str, value: Any) -> bool:
    """Whether a default or a global looks like the setting that it is named after."""
    if role in _FRACTIONS:
        return isinstance(value, Real) and 0 <= float(value) <= 1
    if role in _COUNTS:
        return isinstance(value, Real) and float(value) > 1
    if role == "seed":
        return isinstance(value, Integral)
    if role in ("env", "eval_env"):
        return hasattr(getattr(value, "observation_space", None), "n")
    return not (value is None or isinstance(value, (str, Real)) or callable(value))


class Binding:
    """`roles` and `fixed` are keyed by the code's own names; those in `globals` are not parameters."""

    def __init__(self, roles: Mapping[str, str], fixed: Mapping[str, Any]) -> None:
        self.roles, self.fixed = dict(roles), dict(fixed)
        self.globals: set[str] = set()
        self.defaults: dict[str, Any] = {}
        """By role: the code's own value."""

    def __contains__(self, role: str) -> bool:
        return role in self.roles.values()

    def shown(self) -> dict[str, str]:
        both = {**self.roles, **{name: repr(value)[:40] for name, value in self.fixed.items()}}
        return {f"global {name}" if name in self.globals else name: what for name, what in both.items()}


class Config:
    """Stands for a dict or an object of settings, and answers each name by its role."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._by_name = {
            folded(name): settings[role]
            for role, names in LEARNER_ROLES.items()
            for name in names
            if role in settings
        }

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if folded(name) not in self._by_name:
            raise CannotCall(
                f"cannot tell what to give for {name!r} in its settings. Verify the script that makes them"
            )
        return self._by_name[folded(name)]

    __getitem__ = __getattr__

    def get(self, name: str, default: Any = None) -> Any:
        return self._by_name.get(folded(name), default)


def parameters(code: Any) -> dict[str, inspect.Parameter]:
    try:
        found = inspect.signature(code).parameters
    except (TypeError, ValueError):
        raise CannotCall(
            f"cannot read the parameters of {code!r}; call it from a function of your own"
        ) from None
    named = {name: p for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    passes_on = inspect.isclass(code) and any(p.kind is p.VAR_KEYWORD for p in found.values())
    is_derived = passes_on and inspect.isfunction(code.__mro__[1].__init__)
    return {**parameters(code.__mro__[1]), **named} if is_derived else named


def unknown(kind: str, name: str, known: Collection[str]) -> CannotCall:
    nearest = difflib.get_close_matches(name, list(known), n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else "."
    choices = f" Choose from: {', '.join(known)}" if 0 < len(known) <= 30 else ""
    return CannotCall(f"unknown {kind} {name!r}{hint}{choices}")


def bind(
    wanted: Mapping[str, inspect.Parameter],
    variables: Mapping[str, Any],
    roles: Mapping[str, Collection[str]],
    chosen: Mapping[str, str],
    fixed: Mapping[str, Any],
    namesakes: Mapping[str, Any],
) -> Binding:
    """Bind parameters, and the global `variables` that the code reads.

    `chosen` gives names a role, and `fixed` gives them a value. A required parameter with neither gets the
    file's plain global of the same name, from `namesakes`.
    """
    for name in (*chosen, *fixed):
        if name not in wanted and name not in variables:
            raise unknown("parameter or global", name, [*wanted, *variables])
    for role in sorted(set(chosen.values()) - set(roles)):
        raise unknown("role", role, roles)
    by_name = {folded(name): role for role, names in roles.items() for name in names}
    binding = Binding(chosen, fixed)
    required = {name for name, parameter in wanted.items() if parameter.default is parameter.empty}
    for name in dict.fromkeys([*wanted, *variables]):
        role = by_name.get(folded(name), "")
        value = wanted[name].default if name in wanted else variables[name]
        if name in chosen or name in fixed or not role:
            continue
        is_open = _suits(role, value) or (value is None and name in wanted)
        if name in required or (is_open and role not in _ONLY_IF_REQUIRED):
            binding.roles[name], binding.defaults[role] = role, value
    _settle_clashes(binding, chosen, required)
    binding.globals = {*binding.roles, *fixed} - set(wanted)
    # One environment may be both passed to the function and read as a global by its helpers.
    binding.globals |= {name for name in variables if binding.roles.get(name) == "env"}
    unbound = [name for name in wanted if name in required and name not in {*binding.roles, *fixed}]
    binding.fixed.update({name: namesakes[name] for name in unbound if name in namesakes})
    unbound = [name for name in unbound if name not in namesakes]
    if unbound:
        raise CannotCall(
            f"cannot tell what to pass for {', '.join(unbound)}. Give a value with --set {unbound[0]}=VALUE, "
            f"or a role with --bind {unbound[0]}=ROLE. The roles are: {', '.join(roles)}"
        )
    return binding


def _settle_clashes(binding: Binding, chosen: Collection[str], required: Collection[str]) -> None:
    for name, role in list(binding.roles.items()):
        is_lone_floor = role.endswith("_floor") and role[: -len("_floor")] not in binding
        is_second_budget = role == "steps" and "episodes" in binding
        if name in chosen or not (is_lone_floor or is_second_budget):
            continue
        del binding.roles[name]
        if is_second_budget and name in required:  # Beside episodes, n_steps is the length of the return.
            binding.roles[name] = "n" if folded(name) == "nsteps" else "step_cap"
