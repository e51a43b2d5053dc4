"""One block of memory that holds a copy of the core objects for every seed."""

from collections.abc import Callable, Iterator
from dataclasses import Field, fields
from functools import cache
from itertools import accumulate
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from harness.core.arrays import Shape
from harness.core.draws import Stream
from harness.engines.compiled.numba_types import Members, Place, Struct, reader, struct_type
from harness.engines.lists import is_core
from mdps.arrays import Ints
from mdps.errors import InputError
from mdps.kernel_cache import cached_jit

WORD, LINE = 8, 64  # bytes of a field, and of a line of the processor's cache
MAX_BYTES = 8 * 2**30  # over all seeds


def _kernel(first: int, stop: int, stride: int, steps: int) -> None:
    # Seeds take turns, so the processor works on one while another waits for memory.
    for _ in range(steps):
        address = first
        while address < stop:
            object_at(address).step()  # type: ignore[name-defined]  # noqa: F821
            address += stride


@cache
def _compile(struct: Struct) -> Callable[[int, int, int, int], None]:
    kernel = FunctionType(_kernel.__code__, {"__name__": __name__, "object_at": reader(struct)})
    kernel.__qualname__ = struct.name  # which names its file in Numba's cache
    dispatcher = cached_jit(kernel, nogil=True, _nrt=False)
    return dispatcher.compile("void(i8, i8, i8, i8)")  # type: ignore[no-any-return]


class Arena:
    """Copies of `root`, an object with a `step` method, each with its own stream keys.

    Every field takes one word. The tables that a run changes follow the objects; the others are not copied.
    """

    def __init__(self, root: Any, keys: Ints) -> None:
        self._root = root  # keeps the shared tables alive
        objects = list({id(value): value for value in _objects(root)}.values())
        tables = {id(member): member for value in objects for _, member in _members(value) if _is_own(member)}
        sizes = [WORD * len(fields(value)) for value in objects] + [table.nbytes for table in tables.values()]
        *offsets, size = accumulate((-(-size // WORD) * WORD for size in sizes), initial=0)
        self._offsets = dict(zip([*map(id, objects), *tables], offsets, strict=True))
        # Whole cache lines keep threads apart; an odd number of them spreads the seeds over the cache's sets.
        self._stride = LINE * (-(-size // LINE) + 1 | 1)
        if (needed := len(keys) * self._stride) > MAX_BYTES:
            raise InputError(
                f"{len(keys):,} seeds need {needed / 2**30:.0f} GB, over the limit of {MAX_BYTES // 2**30} GB"
            )
        self._memory = np.zeros((len(keys), self._stride), dtype=np.uint8)
        self._kernels: dict[bool, Callable[[int, int, int, int], None]] = {}
        self._shaped = False

        for table in tables.values():
            self.table(table)[:] = table
        rows = self._memory.ctypes.data + self._stride * np.arange(len(keys))
        for value in objects:
            for field, member in _members(value):
                if isinstance(member, np.ndarray):
                    address = rows + self._offsets[id(member)] if _is_own(member) else member.ctypes.data
                    self._word(value, field.name, rows.dtype)[:] = address
                elif not (is_core(member) or _is_constant(member)):
                    self.field(value, field.name)[:] = member
            if isinstance(value, Stream):
                self.field(value, "position")[:] = keys[:, value.purpose]

    def specialise(self) -> None:
        """Switch to a kernel that has this problem's shape built in: faster, but compiled for each shape."""
        self._shaped = True

    def compile(self) -> Callable[[int, int, int, int], None]:
        """The kernel in use, compiled or loaded on first demand."""
        if self._shaped not in self._kernels:
            self._kernels[self._shaped] = _compile(self._type(self._root, self._shaped))
        return self._kernels[self._shaped]

    def _type(self, value: Any, shaped: bool) -> Struct:
        members: Members = {}
        for word, (field, member) in enumerate(_members(value)):
            kind: Any
            if is_core(member):
                kind = self._type(member, shaped)
            elif isinstance(member, np.ndarray):
                kind = numba.types.CPointer(numba.from_dtype(member.dtype))
            else:
                kind = None if callable(member) else numba.from_dtype(np.asarray(member).dtype)
            if is_core(member) or (shaped and _is_own(member)):
                members[field.name] = kind, Place.INLINE, self._offsets[id(member)] - self._offsets[id(value)]
            elif _is_constant(member) or (shaped and field.type is Shape):
                members[field.name] = kind, Place.CONSTANT, member
            else:
                members[field.name] = kind, Place.STORED, WORD * word
        return struct_type(type(value), members)

    def _word(self, value: Any, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
        offset = self._offsets[id(value)] + WORD * [field.name for field in fields(value)].index(name)
        return self._memory[:, offset : offset + dtype.itemsize].view(dtype)[:, 0]

    def field(self, value: Any, name: str) -> NDArray[Any]:
        """[seed]: a live view of every seed's copy of one number."""
        return self._word(value, name, np.asarray(getattr(value, name)).dtype)

    def table(self, table: Any) -> NDArray[Any]:
        """[seed, entry]: a live view of every seed's copy of one of the root's tables."""
        offset = self._offsets[id(table)]
        return np.asarray(self._memory[:, offset : offset + table.nbytes].view(table.dtype))

    def step(self, seeds: range, steps: int) -> None:
        """Call `step` on consecutive seeds, without the GIL."""
        first, stop = (self._memory.ctypes.data + seed * self._stride for seed in (seeds.start, seeds.stop))
        self.compile()(first, stop, self._stride, steps)


def _members(value: Any) -> list[tuple[Field[Any], Any]]:
    return [(field, getattr(value, field.name)) for field in fields(value)]


def _objects(value: Any) -> Iterator[Any]:
    yield value
    for _, member in _members(value):
        if is_core(member):
            yield from _objects(member)


def _is_own(member: object) -> bool:
    return isinstance(member, np.ndarray) and member.flags.writeable


def _is_constant(member: object) -> bool:
    return isinstance(member, bool) or callable(member)
