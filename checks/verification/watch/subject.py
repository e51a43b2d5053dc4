"""The function, method or class that the user named, as one thing to call."""

from __future__ import annotations

import inspect
from types import CodeType
from typing import Any, Collection, Mapping

from .binding import Binding, bind, parameters
from .scope import function_of


class Subject:
    """A method is called on a new instance of `owner`, the class that the user named."""

    def __init__(self, name: str, code: Any, owner: Any, request: Mapping[str, Any]) -> None:
        self.name, self.code, self._request = name, code, request
        own = parameters(code)
        is_method = next(iter(own), "") == "self" and inspect.isclass(owner)
        self.owner = owner if is_method else None
        self._own = {key: parameter for key, parameter in own.items() if not (is_method and key == "self")}
        self._constructor = parameters(owner) if is_method else {}
        self.parameters = {**self._constructor, **self._own}
        self.function = function_of(code.__init__ if inspect.isclass(code) else code)
        self.namespace: dict[str, Any] = self.function.__globals__ if self.function else {}
        self.binding = Binding({}, {})
        self.instance: Any = getattr(code, "__self__", None)
        self.arguments: dict[str, Any] = {}
        """What the last call was given, by name."""

    def names_read(self) -> set[str]:
        """The names that the code mentions, with those of the file's functions and classes that it uses."""
        names: set[str] = set()
        waiting = [self.code, self.owner]
        while waiting:
            for block in _blocks(waiting.pop(), self.namespace):
                new = set(block.co_names) - names
                names |= new
                waiting += [self.namespace[name] for name in new if name in self.namespace]
        return names

    def bind(self, roles: Mapping[str, Collection[str]]) -> Binding:
        read = sorted(self.names_read() & set(self.namespace))
        variables = {name: self.namespace[name] for name in read if _is_data(self.namespace[name])}
        plain = (int, float, str, bool, tuple)
        namesakes = {name: value for name, value in self.namespace.items() if isinstance(value, plain)}
        request = self._request
        self.binding = bind(self.parameters, variables, roles, request["bind"], request["set"], namesakes)
        return self.binding

    def call(self, settings: Mapping[str, Any]) -> Any:
        """Call it with a value for each bound role. A role's value may be a function that makes one."""
        made = {name: settings[role] for name, role in self.binding.roles.items()}
        values = {name: value() if inspect.isfunction(value) else value for name, value in made.items()}
        self.arguments = values = {**values, **self.binding.fixed}
        self.namespace.update({name: values[name] for name in self.binding.globals})
        if self.owner is None:
            return finished(invoke(self.code, self._own, values))
        self.instance = invoke(self.owner, self._constructor, values)
        return finished(invoke(self.code, self._own, values, self.instance))


def invoke(code: Any, wanted: Mapping[str, inspect.Parameter], values: Mapping[str, Any], *first: Any) -> Any:
    by_position = [values.get(name, p.default) for name, p in wanted.items() if p.kind is p.POSITIONAL_ONLY]
    by_name = {
        name: values[name] for name, p in wanted.items() if name in values and p.kind != p.POSITIONAL_ONLY
    }
    return code(*first, *by_position, **by_name)


def finished(result: Any) -> Any:
    """A generator trains only as it is read."""
    if not inspect.isgenerator(result):
        return result
    last = None
    for last in result:  # noqa: B007
        pass
    return last


def _is_data(value: Any) -> bool:
    return not (inspect.ismodule(value) or inspect.isroutine(value) or inspect.isclass(value))


def _blocks(code: Any, namespace: dict[str, Any]) -> list[CodeType]:
    members = (
        [part for base in code.__mro__ for part in vars(base).values()] if inspect.isclass(code) else [code]
    )
    functions = [
        function_of(member) for member in members if callable(member) and not inspect.isclass(member)
    ]
    blocks = [function.__code__ for function in functions if function and function.__globals__ is namespace]
    for block in blocks:
        blocks += [inner for inner in block.co_consts if isinstance(inner, CodeType)]
    return blocks
