"""The MDP of a Gymnasium environment that keeps a transition table `P`, or of its Blackjack."""

import copy
import inspect
import random
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv
from numpy.typing import ArrayLike

import mdps.cards as cards
from mdps.arrays import frozen
from mdps.environments.agreement import only_start, require_agreement
from mdps.errors import InputError, look_up
from mdps.grids import COMPASS
from mdps.model import MDP, Grid
from mdps.names import join_options, split_options
from mdps.outcomes import from_p
from mdps.validation import start_distribution


def from_gym_id(name: str, options: dict[str, Any]) -> MDP:
    with closing(_make(name, options)) as env:
        for key, parameter in inspect.signature(type(env.unwrapped)).parameters.items():
            if isinstance(parameter.default, bool) and isinstance(options.get(key), str):  # "no" is truthy
                raise InputError(f"{key} must be true or false, not {options[key]!r}")
        return _read(env, None)


def from_gym(env: Any, *, start: int | ArrayLike | None = None) -> MDP:
    """Read `P`, and check on a copy of the environment that `reset` and `step` agree with it.

    `start` is a state or probabilities [state], in place of the environment's own. It is needed only if
    episodes start at random and there is no `initial_state_distrib`.
    """
    mdp = _read(env, start)
    # A name that loaded the environment again would lose this start.
    return replace(mdp, name=_name(env) if start is None else type(_layers(env)[-1]).__name__)


def _make(name: str, options: dict[str, Any]) -> gym.Env[Any, Any]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return gym.make(name, **options)
    except Exception as error:  # The environment's own constructor may raise anything at a bad option.
        raise InputError(f"Gymnasium cannot make it: {type(error).__name__}: {error}") from None


def _layers(env: Any) -> list[Any]:
    """The wrappers from the outside in, then the environment itself."""
    return [env, *_layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def _attribute(env: Any, name: str) -> Any:
    return next((getattr(layer, name) for layer in _layers(env) if hasattr(layer, name)), None)


def _read(env: Any, start: int | ArrayLike | None) -> MDP:
    table, core = _attribute(env, "P"), _layers(env)[-1]
    if table is None and isinstance(core, BlackjackEnv):
        return _read_blackjack(env, start)
    if table is None:
        raise InputError("the environment has no transition table P, so there is no exact answer to work out")
    if getattr(core, "fickle_passenger", False):
        raise InputError("a fickle passenger changes destination in ways that the table P leaves out")
    first_state, first_action = _first(env, "observation_space"), _first(env, "action_space")
    with _stand_in(env, table) as twin:
        chosen: Any = _attribute(env, "initial_state_distrib") if start is None else start
        if chosen is None:
            chosen = only_start(twin)
        elif not isinstance(chosen, Mapping):
            chosen = np.asarray(chosen) if np.ndim(chosen) else np.asarray(chosen).item()
        if first_state > 0 and isinstance(chosen, np.ndarray) and chosen.size == first_state + len(table):
            chosen = chosen[first_state:]  # It is indexed by observation.
        mdp = from_p(table, start=chosen, first_state=first_state, first_action=first_action)
        require_agreement(twin, mdp, judge_starts=start is None)
    return replace(mdp, grid=_grid(core, mdp), time_limit=_time_limit(env))


def _first(env: Any, space: str) -> int:
    found = _attribute(env, space)
    return int(found.start) if isinstance(found, gym.spaces.Discrete) else 0


def _read_blackjack(env: Any, start: Any) -> MDP:
    """It has no `P`, so the table comes from the rules of the game, and is checked like any other."""
    core = _layers(env)[-1]
    mdp = cards.blackjack(natural=bool(core.natural), sab=bool(core.sab))
    mdp = replace(mdp, actions=("0", "1"), time_limit=_time_limit(env))
    with _stand_in(env, None) as twin:
        require_agreement(_BlackjackStates(twin), mdp)
    if start is None:
        return mdp
    if isinstance(start, tuple | str):
        start = look_up("state", str(start), {label: index for index, label in enumerate(mdp.states)})
    return replace(mdp, start=frozen(start_distribution(start, mdp.states, mdp.terminal), np.float64))


class _BlackjackStates(gym.Wrapper[Any, Any, Any, Any]):
    """Gives the table's labels in place of observations, which do not tell a natural from another 21."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        hand, info = self.env.reset(seed=seed, options=options)
        is_natural = isinstance(hand, tuple) and hand[0] == cards.BEST
        return cards.label(hand, is_natural), info

    def step(self, action: Any) -> Any:
        hand, reward, terminated, truncated, info = self.env.step(action)
        return cards.END if terminated else cards.label(hand), reward, terminated, truncated, info


@contextmanager
def _stand_in(env: Any, table: Any) -> Iterator[Any]:
    """A copy that can be stepped without drawing, recording, or moving any generator that the user has."""
    layers = _layers(env)
    copies: dict[int, Any] = {id(table): table}
    for value in getattr(layers[-1], "__dict__", {}).values():
        if type(value).__module__.startswith("pygame"):
            copies[id(value)] = None
    try:
        for layer in reversed(layers):
            draws = type(layer).__module__ == "gymnasium.wrappers.rendering"
            twin = copies[id(layer)] = copy.deepcopy(layer.env if draws else layer, copies)
    except (TypeError, copy.Error) as error:
        raise InputError(
            f"cannot copy the environment to check it ({error}); use mdps.from_p(env.P)"
        ) from None
    _layers(twin)[-1].render_mode = None
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        random.seed(0)
        np.random.seed(0)
        with warnings.catch_warnings(action="ignore"):
            yield twin
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def _time_limit(env: Any) -> int | None:
    limits = [layer._max_episode_steps for layer in _layers(env) if hasattr(layer, "_max_episode_steps")]
    return min((int(limit) for limit in limits if limit), default=None)


def _grid(core: Any, mdp: MDP) -> Grid | None:
    shape: tuple[int, ...]
    if isinstance(core, FrozenLakeEnv):
        shape, moves = np.shape(core.desc), ["left", "down", "right", "up"]
    elif isinstance(core, CliffWalkingEnv):
        shape, moves = core.shape, ["up", "right", "down", "left"]
    else:
        return None
    if (np.prod(shape), len(moves)) != mdp.available.shape:
        return None
    return Grid(frozen(np.arange(mdp.n_states).reshape(shape), np.int64), tuple(COMPASS[m] for m in moves))


def _name(env: Any) -> str:
    """The `gym:ID` text, if that makes the same environment, and otherwise the name of its class."""
    spec, title = getattr(env, "spec", None), type(_layers(env)[-1]).__name__
    if spec is None or spec.id not in gym.registry:
        return title
    registered = gym.registry[spec.id]
    defaults = {"max_episode_steps": registered.max_episode_steps or -1, **registered.kwargs}
    given = {"max_episode_steps": _time_limit(env) or -1, **spec.kwargs}
    options = {key: np.asarray(value).tolist() for key, value in given.items() if key != "render_mode"}
    changed = {key: value for key, value in options.items() if key not in defaults or value != defaults[key]}
    text = join_options(spec.id, changed)
    try:
        with closing(_make(*split_options(text))) as again:
            starts = (_attribute(one, "initial_state_distrib") for one in (env, again))
            same = np.array_equal(*starts) and all(
                _attribute(again, rules) == _attribute(env, rules) for rules in ("P", "natural", "sab")
            )
    except ValueError:
        return title
    return f"gym:{text}" if same else title
