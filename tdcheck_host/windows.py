"""As much of tkinter as a program needs that keeps its state on a canvas, and starts from a timer."""

from __future__ import annotations

from typing import Any, Callable

from tdcheck_host.inert import InertBase

_timers: list[tuple[Callable[..., Any], tuple[Any, ...]]] = []
_MOST_TIMERS = 100_000  # A timer may set itself again for ever.


class Widget(InertBase):
    def after(self, _: int, callback: Callable[..., Any] | None = None, *arguments: Any) -> None:
        if callback:
            _timers.append((callback, arguments))

    def mainloop(self) -> None:
        for _ in range(_MOST_TIMERS):
            if _timers:
                callback, arguments = _timers.pop(0)
                callback(*arguments)


class Canvas(Widget):
    """Remembers where its shapes are, and draws nothing."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self._shapes: dict[int, tuple[float, ...]] = {}
        self._made = 0

    def _create(self, *corners: Any, **_: Any) -> int:
        self._made += 1
        self._shapes[self._made] = tuple(_numbers(corners))
        return self._made

    create_rectangle = create_oval = create_image = create_line = create_text = create_polygon = _create

    def coords(self, shape: int, *corners: Any) -> list[float]:
        if corners:
            self._shapes[shape] = tuple(_numbers(corners))
        return list(self._shapes.get(shape, ()))

    def move(self, shape: int, right: float, down: float) -> None:
        self.coords(shape, [n + (down if place % 2 else right) for place, n in enumerate(self.coords(shape))])

    def delete(self, *shapes: int) -> None:
        for shape in shapes:
            self._shapes.pop(shape, None)


def _numbers(parts: Any) -> list[float]:
    return [
        number for part in parts for number in (_numbers(part) if hasattr(part, "__len__") else [float(part)])
    ]
