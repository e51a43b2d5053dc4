"""An object that accepts anything and does nothing, in place of a plot, a window or a logger."""

from __future__ import annotations

import dis
import sys
from types import FrameType
from typing import Any, Iterator


def names_unpacked(frame: FrameType) -> int:
    """How many names the frame is unpacking a value into at this moment, or 0."""
    code = frame.f_code.co_code
    return code[frame.f_lasti + 1] if dis.opname[code[frame.f_lasti]] == "UNPACK_SEQUENCE" else 0


class InertBase:
    """What a class gets when it derives from an inert one."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return INERT


class Inert(InertBase):
    def __call__(self, *_: Any, **__: Any) -> Inert:
        return self

    def __iter__(self) -> Iterator[Inert]:
        return iter([self] * names_unpacked(sys._getframe(1)))  # as in `figure, axes = plt.subplots()`

    def __mro_entries__(self, _: Any) -> tuple[type]:
        return (InertBase,)

    def __len__(self) -> int:
        return 0

    def __format__(self, _: str) -> str:
        return ""

    def __repr__(self) -> str:
        return "<nothing: tdcheck does not draw or log>"

    def _nothing(self, *_: Any) -> None:
        pass

    def _false(self, *_: Any) -> bool:
        return False

    __getitem__ = __enter__ = __or__ = __ror__ = __and__ = __rand__ = __neg__ = __call__
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __call__
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __call__
    __setitem__ = __delitem__ = __setattr__ = __exit__ = _nothing
    __lt__ = __le__ = __gt__ = __ge__ = __instancecheck__ = __subclasscheck__ = _false


INERT = Inert()
