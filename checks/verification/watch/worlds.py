"""Hears every call to a world: any class with `step` and `reset`, and any `step(state, action)` function.

Worlds wrap one another. The innermost may be tampered with, so that its wrappers see a consistent story.
The outermost is recorded, since that is what the program sees.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import re
import sys
from itertools import accumulate
from types import FrameType, FunctionType
from typing import Any, Callable, NamedTuple

from . import old_gym
from .labels import label
from .lines import names_receiving
from .outcomes import Layout, layout_of
from .scope import is_watched

_STEP_NAME = re.compile(
    r"(?i)(env|take|do|make|one|next)?_?step|(take|do|perform|execute)_?action|move|transition"
)
_ACTION_NAME = re.compile(r"(?i)a|.*act.*|.*move.*|.*direction.*")
_LEARNERS_PARAMETER = re.compile(r"(?i)r|.*reward.*|env.*|q.*|.*table.*|policy|agent")
_MOST_JUMPS = 6
_BUILD_CLASS = builtins.__build_class__


class Call(NamedTuple):
    """One call of `step`. `state` is the label of the state that was passed to it, if any."""

    world: Any
    step: Callable[..., Any]
    state: Any
    action: Any
    layout: Layout


class Listener:
    """Whoever reads the program's values. Each method may raise `Cut`."""

    def before(self, frame: FrameType, *, resetting: bool) -> None:
        """The program is about to call its world."""

    def retract(self) -> None:
        """The function whose calls were last reported has turned out to be no world."""

    def reset_options(self, world: Any, options: dict[str, Any]) -> dict[str, Any]:
        """The keywords for the outermost reset."""
        return options

    def tamper_with_reset(self, world: Any, result: Any) -> Any:
        """What the innermost reset is to return."""
        return result

    def tamper_with_step(self, call: Call, result: Any) -> Any:
        """What the innermost step is to return."""
        return result

    def reset(self, frame: FrameType, world: Any, options: dict[str, Any], result: Any) -> Any:
        """The outermost reset has returned. Gives what the program gets."""
        return result

    def step(self, frame: FrameType, call: Call, result: Any) -> Any:
        """The outermost step has returned. Gives what the program gets."""
        return result


class Worlds:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.is_deaf = False
        """Set while we step a copy of a world ourselves."""
        self._depth = self._steps = self._resets = 0
        self._modules = set(sys.modules)
        self._classes: dict[int, type] = {}
        self._not_worlds: set[Callable[..., Any]] = set()

    def hear_new_classes(self, *, as_they_are_made: bool) -> None:
        """Some libraries inspect the frames around a class statement, so theirs are heard after import."""
        builtins.__build_class__ = self._build_and_hear if as_they_are_made else _BUILD_CLASS
        for name in sys.modules.keys() - self._modules:
            self._modules.add(name)
            for kind in list(getattr(sys.modules[name], "__dict__", {}).values()):
                is_own = issubclass(type(kind), type) and vars(kind).get("__module__") == name
                if is_own and {"step", "reset"} & vars(kind).keys():
                    self.hear_class(kind)

    def _build_and_hear(self, *arguments: Any, **options: Any) -> Any:
        made = _BUILD_CLASS(*arguments, **options)
        if isinstance(made, type):
            self.hear_class(made)
        return made

    def hear_class(self, kind: type) -> None:
        if id(kind) in self._classes:
            return
        self._classes[id(kind)] = kind
        old_gym.restore_method_names(kind)
        methods = {name: method for name, method in vars(kind).items() if type(method) is FunctionType}
        has_reset = callable(getattr(kind, "reset", None))
        for name, method in methods.items():
            if name == "reset" and any(map(_STEP_NAME.fullmatch, dir(kind))):
                if _is_gyms(method) or _is_programs(method):
                    setattr(kind, name, self._heard_reset(method))
            elif (name == "step" and has_reset and _is_gyms(method)) or _may_step(method, skipped=1):
                setattr(kind, name, self._heard_step(method, skipped=1))

    def hear_function(self, function: Any) -> Any:
        is_world = type(function) is FunctionType and _may_step(function, skipped=0)
        return self._heard_step(function, skipped=0) if is_world else function

    def _heard_step(self, step: Any, skipped: int) -> Any:
        names = step.__code__.co_varnames[skipped : step.__code__.co_argcount]
        action_name = next(
            (name for name in names if _ACTION_NAME.fullmatch(name)), names[-1] if names else ""
        )
        required = names[: len(names) - len(step.__defaults__ or ())]
        state_names = [name for name in required if name != action_name]

        jumps, was_heard = 0, False
        last_result: Any = None

        @functools.wraps(step)
        def heard(*arguments: Any, **options: Any) -> Any:
            nonlocal jumps, was_heard, last_result
            if self.is_deaf or step in self._not_worlds:
                return step(*arguments, **options)
            if _is_vector(arguments):
                return old_gym.step_result(sys._getframe(1), step, step(*arguments, **options))
            frame, is_outermost, steps_before = sys._getframe(1), self._depth == 0, self._steps
            given = {**dict(zip(names, arguments[skipped:])), **options}
            # As in step(x, y, action) or step(state, action, maze). It may change them in place, so look
            # first.
            states = list(accumulate(label(given.get(name)) for name in state_names))
            result = self._run(frame, step, arguments, options, resetting=False)
            receiving = names_receiving(frame.f_code, frame.f_lasti)
            state = next(
                (own for own in states if len(own) == len(label(result))), states[0] if states else None
            )
            layout = layout_of(result, receiving, state, given_state=bool(state_names))
            if layout and states:
                state = next(
                    (own for own in states if len(own) == len(label(layout.next_state(result)))), state
                )
            if layout == Layout():  # Only its results coming back as states show that they are states.
                jumps = 0 if state == last_result else jumps + 1
                last_result, layout = label(result), layout if jumps < _MOST_JUMPS else None
            if layout is None:
                if not _is_gyms(step):
                    self._not_worlds.add(step)
                    if was_heard and is_outermost:
                        self.listener.retract()
                return old_gym.step_result(frame, step, result)
            call = Call(arguments[0] if skipped else step, step, state, given.get(action_name), layout)
            was_heard = True
            with _Untraced():
                if self._steps == steps_before:
                    result = self.listener.tamper_with_step(call, result)
                self._steps += 1
                if is_outermost:
                    result = self.listener.step(frame, call, result)
            return old_gym.step_result(frame, step, result)

        return heard

    def _heard_reset(self, reset: Any) -> Any:
        @functools.wraps(reset)
        def heard(*arguments: Any, **options: Any) -> Any:
            if self.is_deaf or not arguments:
                return reset(*arguments, **options)
            if _is_vector(arguments):
                return old_gym.reset_result(sys._getframe(1), reset, reset(*arguments, **options))
            frame, is_outermost, resets_before = sys._getframe(1), self._depth == 0, self._resets
            world, asked = arguments[0], options
            if is_outermost:
                options = self.listener.reset_options(world, options)
            result = self._run(frame, reset, arguments, options, resetting=True)
            with _Untraced():
                if self._resets == resets_before and result is not None:
                    result = self.listener.tamper_with_reset(world, result)
                self._resets += result is not None  # Gymnasium's base class resets too, and returns nothing.
                if is_outermost:
                    result = self.listener.reset(frame, world, asked, result)
            return old_gym.reset_result(frame, reset, result)

        return heard

    def _run(self, frame: FrameType, method: Any, arguments: Any, options: Any, *, resetting: bool) -> Any:
        with _Untraced():
            if self._depth == 0:
                self.listener.before(frame, resetting=resetting)
            self._depth += 1
            try:
                return method(*arguments, **options)
            finally:
                self._depth -= 1


class _Untraced:
    def __enter__(self) -> None:
        self._tracer = sys.gettrace()
        sys.settrace(None)

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._tracer)


def _is_vector(arguments: tuple[Any, ...]) -> bool:
    """Several worlds that step together. Each of them is heard by itself."""
    kinds = type(arguments[0]).__mro__ if arguments else ()
    return any(kind.__name__ in ("VectorEnv", "VecEnv") for kind in kinds)


def _is_gyms(method: FunctionType) -> bool:
    return (method.__module__ or "").partition(".")[0] in ("gym", "gymnasium", "tdcheck_watch")


def _is_programs(method: FunctionType) -> bool:
    return is_watched(method.__code__.co_filename, method.__module__ or "")


def _may_step(function: FunctionType, skipped: int) -> bool:
    """An agent may have a `step` too, but it is told the reward, or is handed the world."""
    if not (_STEP_NAME.fullmatch(function.__name__) and _is_programs(function)):
        return False
    code = function.__code__
    names = code.co_varnames[skipped : code.co_argcount - len(function.__defaults__ or ())]
    if inspect.isgeneratorfunction(function) or any(map(_LEARNERS_PARAMETER.fullmatch, names)):
        return False
    if function.__name__ == "step" and skipped:
        return 1 <= len(names) <= 3 or not _steps_another(function)
    return len(names) <= 3 and any(map(_ACTION_NAME.fullmatch, names))


def _steps_another(function: FunctionType) -> bool:
    return any(map(_STEP_NAME.fullmatch, function.__code__.co_names))
