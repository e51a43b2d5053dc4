"""Call a user's return function on every pattern of endings, and record what it gives.

This runs beside the user's code, perhaps in another environment, so it is one file that needs only NumPy
and Python 3.8. It judges nothing. The parameters' names say what each array means, trial calls find the
shapes, and where a name has two meanings both are recorded.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import inspect
import itertools
import re
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

KINDS = ("gae", "lambda-return", "n-step-return", "v-trace")
STEPS, LONG_STEPS, ENVIRONMENTS = 4, 11, 2  # All different, so that no axis can pass for another.
UNIT_SECONDS = 1.5  # Unit inputs supply an example's arithmetic; a slow function is judged without the rest.

# None is a usual default, so a constant in place of a parameter shows. The first goes with every pattern.
SETTINGS = [
    {"gamma": gamma, "lam": lam, "n": n, "rho_bar": 1.6, "c_bar": 1.1}
    for gamma, lam, n in [(0.8, 0.75, 3), (0.6, 0.35, 2), (0.93, 1.0, 5), (0.7, 0.0, 1)]
]
SETTINGS_OF = {
    "gae": ("gamma", "lam"),
    "lambda-return": ("gamma", "lam"),
    "n-step-return": ("gamma", "n"),
    "v-trace": ("gamma", "lam", "rho_bar", "c_bar"),
}

# ---- What the names mean. The first pattern that fits a name, less any decoration, gives its role.

_VALUE = r"(state_?)?(v|vs|vf|vals?|values?|v_?preds?|(value|vf)_(preds?|estimates?)|baselines?|q|q_values?)"
_LOG = r"(action_)?(log_?p(robs?|s)?|log_policy)"
_CLIP = r"(bar|clip|max|hat|thresh|threshold|clip_threshold)"
_ROLES = {
    "gamma": r"γ|gamma|gam|discount_(factor|rate)|discounting",
    "lam": r"(gae_|td_|vtrace_)?(lam|lamb|lambd|lambda|lamda|lmbda|lmbd|lmda|lbda|tau)"
    r"(_gae|_coef|_coefficient|_param)?_?|gae|gae_param|trace_decay|λ",
    "n": r"n|n_?steps?|num_steps|multi_steps?|horizon",
    "length": r"t|seq_len|length|(rollout|buffer|trajectory)_(len|length|size|steps)",
    "width": r"(n|num)_envs",
    "device": r"device",
    "rho_bar": rf"rho_{_CLIP}|(clip|max)_rho(_threshold)?",
    "c_bar": rf"cs?_{_CLIP}|(clip|max)_cs?(_threshold)?",
    "rewards": r"r|rs|rews?|rwds?|rewards?",
    "errors": r"(td_)?(deltas?|errors?)",
    "actions": r"actions?|acts?",
    "last_value": rf"last_{_VALUE}|{_VALUE}_last",
    "final_values": rf"(final|terminal|truncated|truncation|timeout)_(obs_)?{_VALUE}",
    "next_values": rf"(next|new|bootstrap|boot)_?{_VALUE}|{_VALUE}_?(next|prime|tp1)|v_s_|v_|bootstrap",
    "values": rf"(old_)?{_VALUE}|v_s|v_tm1",
    "log_ratios": r"log_(rhos?|ratios?|importance_(weights?|ratios?))",
    "ratios": r"rhos?(_tm1)?|ratios?|(importance|is)_(weights?|ratios?)",
    "log_pi": rf"log_pi|(target|new|pi|learner)_{_LOG}|{_LOG}_(target|new|pi)",
    "log_mu": rf"log_mu|(behaviou?r|old|mu|actor)_{_LOG}|{_LOG}_(behaviou?r|old|mu)",
    "pi": r"pi|(target|pi)_probs?",
    "mu": r"mu|(behaviou?r|mu)_probs?",
    "done": r"d|(is_)?dones?|resets?",
    "end": r"(episode_|is_)?(ends?|lasts?)|boundary|boundaries",
    "start": r"(episode_)?starts?|(is_)?firsts?|news?",
    "terminated": r"(is_)?(terminateds?|terminations?|terminals?|terms?|absorbing|dws?)",
    "truncated": r"(is_)?(truncateds?|truncations?|truncs?|time_?outs?|time_limits?)",
    "not_done": r"(not|non)_?dones?|continues?|conts?|continuations?|alive",
    "not_terminated": r"(not|non)_?(terminated|terminals?)",
    "not_truncated": r"bad_masks?|not_truncated",
    "mask": r"(done_|terminal_)?masks?",
    "discounts": r"discounts?|gammas|pcont(inue)?s?",
}
_DECORATION = r"^(mb|b|batch|all|traj|rollout)_|_(t|buf|buffer|batch|list|arr|array|seq|tensor|flags?)$"
_FLAGS = ("done", "end", "start", "terminated", "truncated", "mask", "discounts")
_FLAGS_NEGATED = ("not_done", "not_terminated", "not_truncated")
_RATIOS = ({"ratios"}, {"log_ratios"}, {"log_pi", "log_mu"}, {"pi", "mu"})
_ADAPTER = (
    "Verify an adapter: a function that takes rewards, values, next_values, terminated, truncated and "
    "its settings, calls your code, and returns one number for each step."
)


class Obstacle(Exception):
    """Why the function cannot be called."""


def _role_of(name: str) -> str | None:
    """A flag for the observation after the rollout, such as `next_done`, has the role `last done`."""
    if name == "v_t":  # rlax's notation: r_t and v_t follow the step, and v_tm1 comes before it.
        return "next_values"
    for plain in (name.lower(), re.sub(_DECORATION, "", name.lower())):
        for role, pattern in _ROLES.items():
            if re.fullmatch(pattern, plain):
                return role
    prefix, _, rest = name.partition("_")
    flag = _role_of(rest) if prefix in ("next", "last", "final") else None
    return f"last {flag}" if flag in _FLAGS + _FLAGS_NEGATED else None


def _bind(function: Callable[..., Any], kind: str) -> dict[str, str]:
    """The parameter for each role. Parameters with no role keep their defaults."""
    unused = {"gamma", "lam", "n", "rho_bar", "c_bar"} - set(SETTINGS_OF[kind])
    if kind != "v-trace":
        unused = unused.union(*_RATIOS)
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    names: dict[str, str] = {}
    unknown = []
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if name in fixed or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        required = parameter.default is parameter.empty
        role = None if isinstance(parameter.default, bool) else _role_of(name)
        if role == "n" and role in unused:
            role = "length"
        if role == "discounts" and isinstance(parameter.default, (int, float)):
            role = "gamma"
        # Of two parameters for one role, an optional one gives way to the later.
        taken = role in names and parameters[names[role]].default is parameter.empty
        if role is not None and role not in unused and not taken:
            names[role] = name
        elif required:
            unknown.append(name)
    if unknown:
        raise Obstacle(f"What to pass for {', '.join(unknown)} cannot be told from the name. {_ADAPTER}")

    def rename(old: str, new: str) -> None:
        if old in names and new not in names:
            names[new] = names.pop(old)

    for role in [role for role in names if role.startswith("last ")]:
        if not _flags(names):
            rename(role, role[5:])  # With no other flag, `next_dones` is the array of them.
    if "start" in names:
        rename("done", "last done")
    if "next_values" not in names and "last_value" not in names:
        rename("final_values", "next_values")
    if kind in ("gae", "v-trace") and names.get("next_values") == "v_t":
        rename("next_values", "values")
    if names.get("discounts") == "discount" and len(_flags(names)) > 1:
        rename("discounts", "gamma")
    has_values = {"values", "next_values", "last_value"} & set(names)
    if not ("rewards" in names and has_values) and "errors" not in names:
        raise Obstacle(f"It has no parameters named as rewards and values. {_ADAPTER}")
    if kind == "v-trace" and not any(roles <= set(names) for roles in _RATIOS):
        raise Obstacle(f"It has no parameter named as the ratios π/μ, such as ratios or log_rhos. {_ADAPTER}")
    return names


def _flags(names: Mapping[str, str]) -> list[str]:
    return [role for role in names if role in _FLAGS + _FLAGS_NEGATED]


def _settings_in_scope(function: Callable[..., Any]) -> dict[str, float]:
    """Settings that the code reads by name from globals, closures or attributes, as in `self.cfg.gamma`."""
    scope = dict(function.keywords) if isinstance(function, functools.partial) else {}
    source = _source_function(function)
    mentioned: tuple[str, ...] = ()
    if inspect.isfunction(source):
        visible = inspect.getclosurevars(source)
        scope = {**visible.globals, **visible.nonlocals, "self": getattr(function, "__self__", None), **scope}
        mentioned = source.__code__.co_names
    found: dict[str, set[float]] = {}
    level = list(scope.items())
    for _ in ("name", "name.attribute", "name.attribute.attribute"):
        for name, value in level:
            if isinstance(value, (int, float)) and not isinstance(value, bool):
                role = "gamma" if name.lower() == "discount" else _role_of(name)
                found.setdefault(role or "", set()).add(value)
        attributes = [getattr(value, "__dict__", {}) for _, value in level]
        level = [(name, held[name]) for held in attributes for name in mentioned if name in held]
    # `n` is left to be measured: a name such as `num_steps` may as well be the rollout's length.
    roles = ("gamma", "lam", "rho_bar", "c_bar")
    return {role: found[role].pop() for role in roles if len(found.get(role, ())) == 1}


def _source_function(function: Any) -> Any:
    """The plain function under partials, methods, decorators and compilers."""
    for attribute in ("func", "__func__", "__wrapped__", "py_func"):
        if hasattr(function, attribute):
            return _source_function(getattr(function, attribute))
    return function


def _returned_names(function: Callable[..., Any]) -> list[str]:
    """The source of each item in the last `return a, b`."""
    try:
        source = textwrap.dedent(inspect.getsource(_source_function(function)))
        body = getattr(ast.parse(source).body[0], "body", [])
    except (OSError, TypeError, SyntaxError):
        return []
    if body and isinstance(body[-1], ast.Return) and isinstance(body[-1].value, ast.Tuple):
        return [
            " ".join((ast.get_source_segment(source, item) or "").split()) for item in body[-1].value.elts
        ]
    return []


# ---- Rollouts, and how a convention turns one into arguments.


@dataclasses.dataclass
class Rollout:
    """Arrays [step, environment]. `values` has one more row; `finals` values the end of an episode."""

    rewards: Any
    values: Any
    finals: Any
    ratios: Any
    terminated: Any
    truncated: Any

    @property
    def next_values(self) -> Any:
        return np.where(self.terminated | self.truncated, self.finals, self.values[1:])

    def raised(self, array: str, step: int, environment: int = 0, by: float = 1.0) -> Rollout:
        changed = getattr(self, array).copy()
        changed[step, environment] += by
        return dataclasses.replace(self, **{array: changed})


def _rollout(endings: Any, seed: int) -> Rollout:
    """Short decimals of both signs. `endings` holds 1 for termination, 2 for truncation and 3 for both."""
    endings = np.asarray(endings)
    steps, width = endings.shape
    rng = np.random.RandomState(seed)

    def draw(rows: int) -> Any:
        return rng.randint(5, 30, (rows, width)) / 10 * rng.choice([1, 1, -1], (rows, width))

    ratios = rng.randint(3, 25, (steps, width)) / 10
    return Rollout(draw(steps), draw(steps + 1), draw(steps), ratios, endings % 2 == 1, endings >= 2)


@dataclasses.dataclass(frozen=True)
class Convention:
    """One way to call the function. The first fields say what the arrays mean, the rest how they look."""

    names: dict[str, str]
    final_value: str | None = None  # "rewards" or "values", if the caller puts a final value there
    done_excludes_truncation: bool = False
    mask_marks_endings: bool = False
    zero_after_termination: bool = False
    values_are_next: bool = False
    spare_row: str | None = None  # "first" or "last": every array has one row more, unread but for its value
    long_values: bool = False
    width: int = 1
    axes: str = "T"  # T is time, B the environments, and 1 an axis of length one
    next_shape: str = "each step"  # or "last", or "last row", which keeps the time axis
    long_flags: bool = False
    library: str = "NumPy"
    flag_type: str = "bool"

    @property
    def flags(self) -> list[str]:
        return _flags(self.names)

    @property
    def done_is_ambiguous(self) -> bool:
        """Beside `truncated`, a flag such as `done` may mark either ending, or termination alone."""
        events = {role.replace("not_", "") for role in self.flags}
        return len(events) > 1 and "truncated" in events and "terminated" not in events

    def is_zero_at_endings(self, role: str) -> bool:
        return role in (*_FLAGS_NEGATED, "discounts") or (role == "mask" and not self.mask_marks_endings)

    @property
    def flags_before(self) -> bool:
        """Whether entry t of the flags belongs to the observation before step t, and not the one after."""
        return self.long_flags or "start" in self.names or self._has_last_flag

    @property
    def _has_last_flag(self) -> bool:
        return any(role.startswith("last ") for role in self.names)

    @property
    def hears_last_ending(self) -> bool:
        return not self.flags_before or self.long_flags or self._has_last_flag

    @property
    def sees_last_value(self) -> bool:
        return self.long_values or bool({"next_values", "last_value", "errors"} & set(self.names))

    @property
    def sees_final_values(self) -> bool:
        return bool({"final_values", "errors"} & set(self.names)) or (
            "next_values" in self.names and self.next_shape == "each step"
        )

    @property
    def endings(self) -> list[int]:
        """The endings that the flags can express, coded as in `_rollout`."""
        flags = {role.replace("not_", "") for role in self.flags}
        if flags == {"truncated"}:
            return [2]
        if not flags:
            return []
        if len(flags) > 1 and ("terminated" in flags or self.done_excludes_truncation):
            return [1, 2, 3] if "truncated" in flags else [1, 2]
        return [1, 2] if "truncated" in flags or self.zero_after_termination else [1]

    def expressible(self, rollout: Rollout) -> Rollout:
        """The nearest rollout that these arguments can describe."""
        new = Rollout(*(array.copy() for array in vars(rollout).values()))
        if not self.hears_last_ending:
            new.terminated[-1] = new.truncated[-1] = False
        if not self.sees_last_value:
            new.values[-1] = 0
        if not self.sees_final_values:
            known = new.terminated | (self.final_value == "values")
            new.finals = np.where(known, new.values[1:], new.finals)
        if self.zero_after_termination:
            new.finals[new.terminated] = 0
        return new

    def arrays(self, rollout: Rollout, gamma: float) -> dict[str, Any]:
        """The array for each role, as [step, environment], or [environment] for the last row alone."""
        steps, width = rollout.rewards.shape
        timed_out = rollout.truncated & ~rollout.terminated
        final_values = np.where(timed_out, rollout.finals, 0.0)
        bootstraps = np.where(rollout.terminated, 0.0, rollout.next_values)
        mu = np.broadcast_to(np.linspace(0.2, 0.4, steps)[:, None], (steps, width))
        last = rollout.values[-1:] if self.next_shape == "last row" else rollout.values[-1]
        arrays = {
            "rewards": rollout.rewards + (gamma * final_values if self.final_value == "rewards" else 0),
            "actions": np.arange(steps * width).reshape(steps, width),
            "values": rollout.values if self.long_values else rollout.values[:-1],
            "next_values": rollout.next_values if self.next_shape == "each step" else last,
            "last_value": last,
            "errors": rollout.rewards + gamma * bootstraps - rollout.values[:-1],
            "final_values": final_values,
            "ratios": rollout.ratios,
            "log_ratios": np.log(rollout.ratios),
            "pi": rollout.ratios * mu,
            "mu": mu,
            "log_pi": np.log(rollout.ratios * mu),
            "log_mu": np.log(mu),
        }
        for role in self.names:
            if role.startswith("last "):
                flags = self._flag(role[5:], rollout, gamma)
                arrays[role] = flags[-1:] if self.next_shape == "last row" else flags[-1]
            elif role in self.flags:
                flags = self._flag(role, rollout, gamma)
                arrays[role] = flags if self.long_flags else flags[:-1] if self.flags_before else flags[1:]
        return {role: self._padded(role, arrays[role]) for role in self.names if role in arrays}

    def _padded(self, role: str, array: Any) -> Any:
        if self.spare_row is None or role == "values":
            return array
        # Rewards and flags may be stored with the observation that they led to; actions never are.
        in_front = self.spare_row == "first" and role in ("rewards", *self.flags)
        return np.concatenate([array[:1], array] if in_front else [array, array[-1:]])

    def _flag(self, role: str, rollout: Rollout, gamma: float) -> Any:
        """One row for each observation: whether the step that led to it ended in this way."""
        if role.endswith("truncated"):
            marked = rollout.truncated
        elif role.endswith("terminated") or self.done_excludes_truncation:
            marked = rollout.terminated
        else:
            marked = rollout.terminated | rollout.truncated
        marked = np.concatenate([np.zeros_like(marked[:1]), marked])
        if role == "discounts":
            return np.where(marked, 0.0, 1.0 if "gamma" in self.names else gamma)
        return (~marked if self.is_zero_at_endings(role) else marked).astype(self.flag_type)

    def converted(self, array: Any) -> Any:
        """The array with the function's axes and type."""
        if self.axes.startswith("BT"):
            array = array.T
        if self.axes == "T":
            array = array[..., 0]
        if self.axes.endswith("1"):
            array = array[..., None]
        array = np.array(array, order="C")
        if self.library == "NumPy":
            return array[()]
        if self.library == "lists":
            return array.tolist()
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        if self.library == "JAX":
            return sys.modules["jax"].numpy.asarray(array)
        return sys.modules["torch"].from_numpy(array)

    def restored(self, output: Any, steps: int) -> Any:
        """An output as [step, environment], or None if it is not one. It may have too few steps."""
        array = _numbers(output)
        if array is None or array.ndim == 0 or array.size == 0:
            return None
        array = array.reshape([size for size in array.shape if size > 1] or [1])
        if self.width == 1:
            array = array[..., None]
        elif self.axes.startswith("BT"):
            array = array.T
        fits = array.ndim == 2 and array.shape[1] == self.width and len(array) <= steps + 1
        return array[:steps] if fits else None


def _numbers(output: Any) -> Any:
    try:
        if isinstance(output, (list, tuple)):
            return np.stack([np.squeeze(_numbers(item)) for item in output]).astype(float)
        return np.array(output.detach().cpu().numpy() if hasattr(output, "detach") else output, dtype=float)
    except (TypeError, ValueError):
        return None


def _meanings(names: dict[str, str], kind: str, final_value: str | None) -> list[Convention]:
    """What the arrays may mean. The first meaning is the usual one for these names."""
    meanings = [Convention(names, final_value)]

    def also(**change: Any) -> None:
        meanings.extend([dataclasses.replace(meaning, **change) for meaning in meanings])

    def renamed(old: str, new: str) -> dict[str, str]:
        return {new if role == old else role: name for role, name in names.items()}

    flags = {role.replace("not_", "") for role in _flags(names)}
    if names.get("discounts") == "discount" and "gamma" not in names:
        also(names=renamed("discounts", "gamma"))
    if not meanings[0].sees_last_value:
        also(long_values=True)
        if not meanings[0].flags_before:
            for row in ("last", "first"):
                meanings.append(Convention(names, final_value, spare_row=row, long_values=True))
        if kind in ("lambda-return", "n-step-return"):
            meanings.append(Convention(renamed("values", "next_values"), final_value, values_are_next=True))
    if "values" not in names and names.get("next_values", "").startswith("bootstrap"):
        also(names=renamed("next_values", "values"), long_values=True)
    if meanings[0].done_is_ambiguous:
        also(done_excludes_truncation=True)
    if "mask" in flags:
        also(mask_marks_endings=True)
    if flags == {"end"} and "next_values" in names:
        also(zero_after_termination=True)
    return meanings


# ---- Calling the function.


class Caller:
    """Calls the function under any convention, and finds the shapes and types that it takes."""

    def __init__(self, function: Callable[..., Any], kind: str, known: Mapping[str, float]) -> None:
        self.function, self.kind, self.known = function, kind, known
        self.parameters = inspect.signature(function).parameters
        self.returned_names = _returned_names(function)
        self.libraries = self._libraries()
        self.failures: list[str] = []  # With the likeliest library: the others' errors say little.

    def outputs(
        self, convention: Convention, rollout: Rollout, settings: Mapping[str, float], bump: str = ""
    ) -> dict[str, Any]:
        """Each output by name, or None for one of another shape. `bump` is a role whose last row changes."""
        steps, width = rollout.rewards.shape
        arrays = convention.arrays(rollout, settings["gamma"])
        if bump:
            arrays[bump] = arrays[bump].copy()
            arrays[bump][-1] = arrays[bump][-1] == 0
        length = steps + 1 if convention.spare_row else steps
        given = {**settings, "length": length, "width": width, "device": "cpu"}
        for role, array in arrays.items():
            given[role] = convention.converted(array)
            if convention.library == "lists of tensors" and array.ndim == 2:
                given[role] = list(given[role])
        keywords = {name: given[role] for role, name in convention.names.items()}
        by_position = [name for name, it in self.parameters.items() if it.kind is it.POSITIONAL_ONLY]
        result = self.function(*[keywords.pop(name) for name in by_position if name in keywords], **keywords)

        outputs = {}
        for name, output in self._named(result).items():
            array = convention.restored(output, steps)
            if array is not None and len(array) < steps:
                # Only an n-step function may leave out steps: those whose windows are not full.
                missing = np.full((steps - len(array), width), np.nan)
                array = np.concatenate([array, missing]) if self.kind == "n-step-return" else None
            outputs[name] = array
        if all(array is None for array in outputs.values()):
            raise Obstacle("it returned no array with one number for each step")
        return outputs

    def _named(self, result: Any) -> dict[str, Any]:
        if isinstance(result, Mapping):
            return {str(name): output for name, output in result.items()}
        if hasattr(result, "_asdict"):
            return dict(result._asdict())
        if dataclasses.is_dataclass(result):
            return dict(vars(result))
        if not isinstance(result, tuple):
            return {"the result": result}
        names = self.returned_names
        if len(set(names)) != len(result):
            names = [f"result {place + 1}" for place in range(len(result))]
        return {names[place]: output for place, output in enumerate(result)}

    def discover(self, meaning: Convention, width: int, like: Convention | None) -> Convention | None:
        """The first shapes and types that the function takes and uses in full; failing that, the nearest.

        Its arrays must be as long as those of `like`: a second environment changes no meaning.
        """
        best, fewest = None, sys.maxsize
        for convention in self._candidates(meaning, width):
            if like and (like.long_values, like.long_flags) != (
                convention.long_values,
                convention.long_flags,
            ):
                continue
            try:
                misfits = self._misfits(convention)
            except Exception as error:
                if convention.library == self.libraries[0]:
                    self.failures.append(_describe(error))
                continue
            if misfits == 0:
                return convention
            if misfits < fewest:
                best, fewest = convention, misfits
        return best

    def _candidates(self, meaning: Convention, width: int) -> Iterator[Convention]:
        names = meaning.names
        may_lengthen = "values" in names and ("next_values" in names or "last_value" in names)
        next_shapes = ["last", "last row"]
        if "next_values" in names:
            next_shapes.insert(0, "each step")
        options: dict[str, list[Any]] = {
            "long_flags": [False, True] if meaning.flags and not meaning.spare_row else [False],
            "long_values": [False, True] if may_lengthen else [meaning.long_values],
            "next_shape": next_shapes,
            "library": self.libraries,
            "axes": ["T", "TB", "BT", "BT1", "TB1"] if width == 1 else ["TB", "BT", "BT1", "TB1"],
            "flag_type": ["bool", "float"],
        }
        for choice in itertools.product(*options.values()):
            fields = {field: choice[place] for place, field in enumerate(options)}
            yield dataclasses.replace(meaning, width=width, **fields)

    def _libraries(self) -> list[str]:
        """Those that the function mentions come first."""
        source = _source_function(self.function)
        words = " ".join(
            source.__code__.co_names + source.__code__.co_freevars if inspect.isfunction(source) else ()
        )
        words += str(getattr(source, "__annotations__", ""))
        libraries = ["NumPy", "lists"]
        for module, mention, added in [
            ("torch", "torch|Tensor", ["PyTorch", "lists of tensors"]),
            ("jax", "jax|jnp", ["JAX"]),
        ]:
            if module in sys.modules:
                libraries = added + libraries if re.search(mention, words) else libraries + added
        return libraries

    def _misfits(self, convention: Convention) -> int:
        """How many signs there are that the function runs on these arrays without being meant for them."""
        settings = self.settings(convention, 0)
        rollout = _rollout(np.zeros((STEPS, convention.width), int), seed=0)
        plain = self.outputs(convention, rollout, settings)

        def reads_last_row(role: str, of: Convention = convention) -> bool:
            before, after = (self.outputs(of, rollout, settings, bump) for bump in ("", role))
            return any(
                before[name] is not None and not np.allclose(before[name], after[name], equal_nan=True)
                for name in before
            )

        def reads_past_the_end(role: str, **longer: Any) -> bool:
            try:
                return reads_last_row(role, dataclasses.replace(convention, **longer))
            except Exception:
                return False

        misfits = sum(array is None and _is_labelled(name) for name, array in plain.items())
        misfits += any(array is not None and np.isnan(array).any() for array in plain.values())
        if convention.next_shape == "each step":
            misfits += not reads_last_row("next_values")
        if convention.library == "JAX" and not convention.long_flags:  # JAX clamps an index that is too high.
            misfits += any(reads_past_the_end(role, long_flags=True) for role in convention.flags)
        # The time axis is the one along which a large reward reaches the step before it.
        paid = self.outputs(convention, rollout.raised("rewards", 1, by=1e4), settings)
        reaches = any(_reaches_back(plain[name], paid[name]) for name in plain if plain[name] is not None)
        return misfits if reaches else misfits + 1

    def settings(self, convention: Convention, index: int) -> dict[str, float]:
        """The settings that a call is made with, and those that the code is known to hold."""
        passed = set(convention.names)
        if "discounts" in passed:
            passed.add("gamma")
        held = {role: value for role, value in self.known.items() if role not in passed}
        return {**SETTINGS[index], **held}

    def block(self, convention: Convention, rollouts: list[Rollout], index: int = 0) -> dict[str, Any]:
        """Calls with the same settings and length, as arrays [call, step, environment]."""
        settings = self.settings(convention, index)
        calls, errors = [], []
        for rollout in map(convention.expressible, rollouts):
            try:
                outputs = self.outputs(convention, rollout, settings)
            except Exception as error:
                errors.append(_describe(error))
                continue
            inputs = {name: array.tolist() for name, array in vars(rollout).items()}
            plain = {
                name: np.where(np.isfinite(array), array, np.array(None)).tolist()
                for name, array in outputs.items()
                if array is not None
            }
            calls.append({**inputs, "outputs": plain, "misshapen": sorted(set(outputs) - set(plain))})
        return {"settings": settings, "calls": calls, "errors": errors}


def _reaches_back(plain: Any, paid: Any) -> bool:
    """Whether a large reward at step 1 moved step 0. Normalising moves all, so compare with a later step."""
    moved = np.abs(np.nan_to_num(paid) - np.nan_to_num(paid[-2, -1]))
    return bool(moved[0, 0] > 0.02 * moved[1, 0]) and not np.allclose(plain[0, 0], paid[0, 0])


def _is_labelled(output: str) -> bool:
    return re.search(r"adv|ret|target", output.lower()) is not None


def _describe(error: BaseException) -> str:
    if isinstance(error, Obstacle):
        return str(error)
    return f"it raised {type(error).__name__}: {(str(error).strip().splitlines() or [''])[0].rstrip('.')}"


def _patterns(convention: Convention) -> list[Any]:
    """Every pattern of endings, simplest first. A second environment has the first one's in reverse."""
    kinds = [0] + [ending for ending in convention.endings if ending != 3]
    patterns = [np.array(pattern) for pattern in itertools.product(kinds, repeat=STEPS)]
    if 3 in convention.endings:
        patterns += list(3 * np.eye(STEPS, dtype=int))
    patterns.sort(key=lambda pattern: (np.count_nonzero(pattern), pattern[0] + pattern[-1]))
    return [np.stack([pattern, pattern[::-1]], axis=1)[:, : convention.width] for pattern in patterns]


def _series(caller: Caller, convention: Convention) -> dict[str, Any]:
    """All that is recorded under one convention, but for the unit inputs."""
    short = [_rollout(endings, seed=1) for endings in _patterns(convention)]
    blocks = [caller.block(convention, short)]
    rng = np.random.RandomState(0)
    for index in range(len(SETTINGS)):
        long = []
        for allowed in ([], convention.endings[:1], convention.endings):
            for _ in range(3):
                endings = rng.choice([0] * 6 + allowed, (LONG_STEPS, convention.width))
                long.append(_rollout(endings, seed=rng.randint(2**31)))
        blocks.append(caller.block(convention, long, index))
    given = (
        set(convention.names) | set(caller.known) | ({"gamma"} if "discounts" in convention.names else set())
    )
    return {
        "convention": dataclasses.asdict(convention),
        "unknown": [role for role in SETTINGS_OF[caller.kind] if role not in given],
        "blocks": blocks,
        "repeated": caller.block(convention, [short[0], _rollout(_patterns(convention)[0], 2), short[0]]),
        "units": [],
    }


def _units(caller: Caller, convention: Convention, endings: Any) -> dict[str, Any]:
    """One pattern, and then the same with each input in turn raised by 1: this gives every coefficient."""
    base = _rollout(endings, seed=1)
    inputs = [
        ("rewards", step, environment) for environment in range(convention.width) for step in range(STEPS)
    ]
    inputs += [("values", step, 0) for step in range(STEPS + 1)]
    inputs += [("finals", step, 0) for step in range(STEPS) if endings[step, 0]]
    block = caller.block(convention, [base] + [base.raised(*place) for place in inputs])
    return {**block, "inputs": [list(place) for place in inputs]}


def record(function: Callable[..., Any], kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Plain JSON data for `judge`. It has an `obstacle`, in words, if the function could not be called.

    Options: `gamma`, `lam` and `n` declare settings that the function holds and does not take. `final_value`
    is "rewards" if the caller adds γ v(final observation) to a truncated step's reward, or "values" if the
    row of values after that step belongs to the final observation.
    """
    code = getattr(_source_function(function), "__code__", None)
    recording: dict[str, Any] = {
        "name": getattr(_source_function(function), "__name__", type(function).__name__),
        "file": code and code.co_filename,
        "line": code and code.co_firstlineno,
        "obstacle": None,
        "meanings": [],
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(np.errstate(all="ignore"))
        if "jax" in sys.modules:  # Outside `jit`, each call of `lax.scan` would compile afresh.
            stack.enter_context(sys.modules["jax"].disable_jit())
        try:
            recording["meanings"] = _record_meanings(function, kind, options)
        except Obstacle as obstacle:
            recording["obstacle"] = str(obstacle)
    return recording


def _record_meanings(function: Callable[..., Any], kind: str, options: dict[str, Any]) -> list[Any]:
    """For each meaning that runs, the series with one environment and that with two, where they run."""
    if kind not in KINDS:
        raise Obstacle(f"{kind!r} is not one of {', '.join(KINDS)}.")
    if options.get("final_value") not in (None, "rewards", "values"):
        raise Obstacle(f"final_value is {options['final_value']!r}; it must be 'rewards' or 'values'.")
    if inspect.isclass(function) or not callable(function):
        raise Obstacle(f"It is not a function. {_ADAPTER}")
    function = getattr(function, "forward", function)  # A PyTorch module's own signature says nothing.
    names = _bind(function, kind)
    declared = {role: options[role] for role in SETTINGS_OF[kind] if options.get(role) is not None}
    caller = Caller(function, kind, {**_settings_in_scope(function), **declared})
    meanings, pending = [], []
    for meaning in _meanings(names, kind, options.get("final_value")):
        found, convention = {}, None
        for label, width in (("single", 1), ("batch", ENVIRONMENTS)):
            convention = caller.discover(meaning, width, like=convention)
            if convention is not None:
                found[label] = _series(caller, convention)
                patterns = _patterns(convention) if len(found) == 1 else _patterns(convention)[:1]
                pending += [(rank, found[label], convention, it) for rank, it in enumerate(patterns)]
        if found:
            meanings.append(found)
    if not meanings:
        reason = max(caller.failures, key=caller.failures.count)
        raise Obstacle(f"It ran on no shape or type of array. Most often {reason}. {_ADAPTER}")
    deadline = time.process_time() + UNIT_SECONDS
    for rank, series, convention, endings in sorted(pending, key=lambda job: job[0]):
        if rank == 0 or time.process_time() < deadline:
            series["units"].append(_units(caller, convention, endings))
    return meanings
