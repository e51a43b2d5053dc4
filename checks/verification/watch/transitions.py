"""Turns the calls to a tabular program's worlds into the watcher's events."""

from __future__ import annotations

from contextlib import suppress
from random import Random
from types import FrameType, FunctionType
from typing import Any

from tdcheck_host.inert import INERT

from . import old_gym
from .labels import as_number, label
from .lines import names_receiving
from .tampering import Tampering
from .watcher import Watcher
from .worlds import Call, Listener, Worlds


class _Info(dict):  # type: ignore[type-arg]
    """Notes whether the code looks at the action mask."""

    facts: dict[str, Any]

    def __getitem__(self, key: Any) -> Any:
        self.facts["mask_was_read"] |= key == "action_mask"
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        self.facts["mask_was_read"] |= key == "action_mask"
        return super().get(key, default)


class Transitions(Listener):
    def __init__(self, watcher: Watcher, seed: int, *, tamper: bool) -> None:
        self.worlds = Worlds(self)
        self._watcher, self._random, self._tamper = watcher, Random(seed), tamper
        self._tamperings: dict[Any, Tampering] = {}
        self._facts: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._latest: Tampering | None = None
        self.has_tampered = False
        self._ended_by_us: dict[int, Tampering] = {}

    def before(self, frame: FrameType, *, resetting: bool) -> None:
        self._watcher.before_world(frame, resetting=resetting)

    def retract(self) -> None:
        self._watcher.drop_stretch()

    def reset_options(self, world: Any, options: dict[str, Any]) -> dict[str, Any]:
        if not self._tamper or "seed" in options or not type(world).__module__.startswith("gymnasium"):
            return options
        return {**options, "seed": self._tampering(world.unwrapped).start_seed()}

    def tamper_with_reset(self, world: Any, result: Any) -> Any:
        self._tampering(world).begin_episode()
        return result

    def tamper_with_step(self, call: Call, result: Any) -> Any:
        if not self._tamper or _is_probe(call.world):
            self._latest = None
            return result
        self._latest, self.has_tampered = self._tampering(call.world), True
        return self._latest.step(call, result)

    def _tampering(self, world: Any) -> Tampering:
        """Worlds of one kind share it, since some programs make a new one for each episode."""
        kind = world if callable(world) else (type(world), str(getattr(world, "spec", "")))
        if kind not in self._tamperings:
            self._tamperings[kind] = Tampering(self.worlds, self._random)
        return self._tamperings[kind]

    def reset(self, frame: FrameType, world: Any, options: dict[str, Any], result: Any) -> Any:
        facts, observation, mask = self._facts_of(world), result, None
        self._ended_by_us.pop(id(world), None)
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict):
            observation, (info, mask) = result[0], _with_mask(result[1], facts)
            result = observation, info
        seed = as_number(options.get("seed"))
        state = None if observation is None else label(observation)
        self._watcher.after_reset(frame, facts, state=state, seed=seed, mask=mask)
        return result

    def step(self, frame: FrameType, call: Call, result: Any) -> Any:
        layout, facts, mask = call.layout, self._facts_of(call.world), None
        done = dict(self._latest.last) if self._latest else getattr(call.world, "tampered", {})
        ignored = self._ended_by_us.pop(id(call.world), None)
        if ignored and call.state is None:
            ignored.may_end = False  # The code goes by something other than the flag.
        terminated = None if layout.terminated is None else bool(result[layout.terminated])
        if self._latest and "ending" in done and terminated:
            self._ended_by_us[id(call.world)] = self._latest
        truncated = None if layout.truncated is None else bool(result[layout.truncated])
        if layout.info is not None:
            if result[layout.info].get("TimeLimit.truncated"):
                terminated, truncated = False, True
            if "action_mask" in result[layout.info] and type(result) is tuple:
                info, mask = _with_mask(result[layout.info], facts)
                result = (*result[:-1], info)
        is_made_old = facts["is_gym"] and old_gym.interface.is_old
        facts["has_flags"] = terminated is not None
        facts["tells_time_limits"] = layout.truncated is not None and not is_made_old
        self._watcher.after_step(
            frame,
            facts,
            _name_given_to(frame, layout.reward),
            state=call.state,
            action=label(call.action),
            reward=None if layout.reward is None else as_number(result[layout.reward]),
            next_state=label(layout.next_state(result)),
            terminated=terminated,
            truncated=truncated,
            tampered=done,
            mask=mask,
        )
        return result

    def _facts_of(self, world: Any) -> dict[str, Any]:
        if id(world) not in self._facts:
            self._facts[id(world)] = world, {"number": len(self._facts), **_described(world)}
        return self._facts[id(world)][1]


def _name_given_to(frame: FrameType, place: int | None) -> str:
    names = names_receiving(frame.f_code, frame.f_lasti)
    return names[place] if place is not None and place < len(names) and names[place] != "_" else ""


def _is_probe(world: Any) -> bool:
    return type(getattr(world, "unwrapped", world)).__name__ == "Probe" and hasattr(world, "tampered")


def _field(world: Any, name: str) -> Any:
    """A world that is also a window has every attribute, but most are inert."""
    value = getattr(world, name, None)
    return None if value is INERT else value


def _described(world: Any) -> dict[str, Any]:
    spec, limits, layer = _field(world, "spec"), [], world
    while layer is not None and hasattr(layer, "__dict__"):
        limits.append(vars(layer).get("_max_episode_steps"))
        layer = vars(layer).get("env")
    inner = _field(world, "unwrapped") or world
    count = getattr(getattr(world, "action_space", None), "n", None)
    return {
        "name": getattr(spec, "id", None)
        or (f"the world of {inner.__name__}()" if isinstance(inner, FunctionType) else type(inner).__name__),
        "is_probe": _is_probe(world),
        "is_gym": type(inner).__module__.startswith(("gym.", "gymnasium.")) or _is_probe(world),
        "time_limit": min(filter(None, limits), default=None),
        "actions": int(as_number(count) or 0) or None,
        "has_flags": True,
        "tells_time_limits": False,
        "mask_was_read": False,
        **_chances(inner),
    }


def _chances(world: Any) -> dict[str, bool]:
    """Whether its moves and its starts are random, as far as its model says."""
    fields = getattr(world, "__dict__", {})
    starts = fields.get("initial_state_distrib", fields.get("isd"))
    with suppress(Exception):
        outcomes = [row[action] for row in dict.values(fields["P"]) for action in row]
        is_random = any(len({tuple(outcome[1:]) for outcome in own if outcome[0]}) > 1 for own in outcomes)
        return {
            "moves_by_chance": is_random,
            "starts_by_chance": starts is not None and bool(max(starts) < 1),
        }
    return {"starts_by_chance": type(world).__module__.startswith(("gym.", "gymnasium."))}


def _with_mask(info: dict[str, Any], facts: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    if "action_mask" not in info:
        return info, None
    noting = _Info(info)
    noting.facts = facts
    return noting, label(info["action_mask"])
