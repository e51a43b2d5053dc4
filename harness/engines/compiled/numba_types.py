"""Let Numba compile the methods of the core objects as they stand.

An object graph becomes one flat block of memory for each seed, and an object a pointer into it. Numbers are
read and written in place, tables are raw pointers, and bools and functions become compile-time constants.
Unlike a jitclass this has no reference counts, inlines completely, and can be cached on disk.
"""

import hashlib
import inspect
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_method,
    register_jitable,
    register_model,
)

OPTIONS = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
_THIS_FILE = Path(__file__).read_bytes()


class Place(Enum):
    """Where a member is, given the number or value that goes with it."""

    CONSTANT = auto()  # the value itself
    STORED = auto()  # in the word at that offset from the object
    INLINE = auto()  # an object or a table, which begins at that offset


Members: TypeAlias = dict[str, tuple[Any, Place, Any]]


class Struct(types.Type):  # type: ignore[misc]
    """The Numba type of a core object. `members` maps a field to its type and its place.

    Its name is a digest of the layout and of all the code that its methods can reach. Kernels are cached
    under that name, so one that was compiled from other code can never be loaded.
    """

    def __init__(self, name: str, members: Members) -> None:
        self.members = members
        super().__init__(name)


def struct_type(cls: type, members: Members) -> Struct:
    reached: dict[FunctionType, str] = {}
    functions = [value for *_, value in members.values() if callable(value)]
    for function in [*_methods(cls).values(), *functions]:
        _reach(function, reached)
    layout = [
        (name, str(kind), place.name, reached[value] if callable(value) else value)
        for name, (kind, place, value) in members.items()
    ]
    digest = hashlib.sha256(_THIS_FILE + repr((layout, list(reached.values()))).encode()).hexdigest()
    return _subtype(cls)(f"{cls.__name__}_{digest[:24]}", members)


def _methods(cls: type) -> dict[str, FunctionType]:
    found = inspect.getmembers(cls, inspect.isfunction)
    return {name: method for name, method in found if not name.startswith("__")}


def _reach(function: FunctionType, reached: dict[FunctionType, str]) -> None:
    """Describe a function by its loaded code and the values that it names, and likewise its callees."""
    if function in reached:
        return
    reached[function] = ""
    _make_callable(function)
    if digest := vars(function).get("digest"):  # a user's rule, which has been described already
        reached[function] = digest
        return
    used, named = inspect.getclosurevars(function), []
    values = {**used.globals, **used.nonlocals}
    for name, module in list(values.items()):
        if isinstance(module, ModuleType) and module.__name__ not in ("math", "numpy"):
            attributes = vars(module).keys() & function.__code__.co_names
            values |= {f"{name}.{attribute}": getattr(module, attribute) for attribute in attributes}
    for name, value in sorted(values.items()):
        if isinstance(value, FunctionType):
            _reach(value, reached)
            value = reached[value]
        named.append((name, value.__name__ if isinstance(value, ModuleType) else described(value)))
    reached[function] = repr((function.__name__, described(function.__code__), function.__defaults__, named))


def described(value: Any) -> object:
    """Something whose `repr` tells this code or value from any other."""
    if isinstance(value, CodeType):
        return (
            value.co_code,
            value.co_argcount,
            value.co_names,
            value.co_freevars,
            value.co_exceptiontable,
            [*map(described, value.co_consts)],
        )
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, tuple):
        return type(value).__name__, [*map(described, value)]
    if isinstance(value, type) and issubclass(value, tuple):  # a named tuple, whose order of fields matters
        return value.__name__, getattr(value, "_fields", ())
    return repr(value)


@cache
def _make_callable(function: FunctionType) -> None:
    register_jitable(**OPTIONS)(function)


@cache
def _subtype(cls: type) -> type[Struct]:
    """Numba finds methods by the class of a type, so each core class gets its own."""
    subtype = type(cls.__name__, (Struct,), {})
    register_model(subtype)(models.OpaqueModel)
    for name, method in _methods(cls).items():
        inlined = name not in getattr(cls, "not_inlined", ())
        options = OPTIONS | {"forceinline": inlined}
        overload_method(subtype, name, jit_options=options, strict=False)(_always(method))
    return subtype


def _always(method: FunctionType) -> Callable[..., FunctionType]:
    def implementation(*_: object, **__: object) -> FunctionType:
        return method

    implementation.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    return implementation


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = Struct

    def generic_resolve(self, struct: Struct, name: str) -> Any:
        kind, _, value = struct.members.get(name, (None, None, None))
        return self.context.resolve_value_type(value) if callable(value) else kind


def _address(builder: Any, base: Any, offset: int, pointee: Any) -> Any:
    return builder.bitcast(builder.gep(base, [ir.IntType(64)(offset)]), pointee.as_pointer())


@lower_getattr_generic(Struct)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, struct: Struct, base: Any, name: str) -> Any:
    kind, place, value = struct.members[name]
    if place is Place.CONSTANT:
        return context.get_dummy_value() if callable(value) else context.get_constant(kind, value)
    if place is Place.INLINE:
        return _address(builder, base, value, context.get_value_type(kind).pointee)
    loaded = builder.load(_address(builder, base, value, context.get_value_type(kind)))
    if isinstance(kind, types.CPointer):
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loaded


@lower_setattr_generic(Struct)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (struct, given), (base, value) = signature.args, arguments
    kind, place, offset = struct.members[name]
    if place is not Place.STORED:
        raise TypeError(f"{struct}.{name} cannot be assigned")
    builder.store(
        context.cast(builder, value, given, kind),
        _address(builder, base, offset, context.get_value_type(kind)),
    )


def reader(struct: Struct) -> Any:
    """A compiled function from an address to the object that lives there."""

    @intrinsic  # type: ignore[untyped-decorator]
    def at(_: Any, address: Any) -> Any:
        def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(struct))

        return struct(address), cast

    return at
