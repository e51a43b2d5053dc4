"""Makes drawing, logging, sleeping and asking do nothing, whether or not their packages are installed."""

from __future__ import annotations

import builtins
import linecache
import os
import re
import sys
import time
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Iterable, Iterator

from tdcheck_host.inert import INERT, InertBase
from tdcheck_host.windows import Canvas, Widget

# These open windows or connections, or take longer to import than a verification takes.
_ALWAYS = """
    matplotlib mpl_toolkits seaborn plotly bokeh altair pygame pyglet tkinter turtle curses pyvirtualdisplay
    IPython ipywidgets google.colab streamlit tqdm wandb mlflow comet_ml neptune clearml visdom tensorboard
    tensorboardX torch.utils.tensorboard moviepy imageio
""".split()
_IF_MISSING = """
    PIL cv2 pylab graphviz colorama termcolor colored tabulate prettytable texttable rich loguru logzero
    progressbar progress alive_progress livelossplot celluloid JSAnimation xlsxwriter openpyxl ipdb icecream
    pynput keyboard requests torchvision torchsummary torchinfo scienceplots japanize_matplotlib
""".split()

Amendment = Callable[[ModuleType], None]
_amendments: dict[str, list[Amendment]] = {}


def install() -> None:
    finders: list[Any] = sys.meta_path
    finders[:] = [_Inert(_ALWAYS), _Amender(), *finders, _Inert(_IF_MISSING)]
    setattr(time, "sleep", lambda _=0: None)  # noqa: B010
    setattr(builtins, "input", _answer)  # noqa: B010
    setattr(builtins, "breakpoint", INERT)  # noqa: B010
    after_import("torch", announce_saves)


def _answer(prompt: object = "") -> str:
    """Nobody is there to ask. Code that wants a number gets a harmless one."""
    frame = sys._getframe(1)
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    if re.search(r"\bint\(", line):
        return "1000" if re.search("(?i)episod|iterat|step", f"{prompt} {line}") else "1"
    return "0.5" if "float(" in line else ""


def after_import(name: str, amend: Amendment) -> None:
    """Call `amend` on a module once the code has imported it."""
    if name in sys.modules:
        amend(sys.modules[name])
    else:
        _amendments.setdefault(name, []).append(amend)


def announce_saves(torch: Any) -> None:
    """`torch.save` opens its file in C, where the guard does not hear it."""
    save = torch.save

    def announced(obj: Any, f: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(f, (str, os.PathLike)):
            sys.audit("open", f, "w", os.O_WRONLY)
        return save(obj, f, *arguments, **options)

    torch.save = announced


class _Progress(InertBase):
    """A progress bar must still give its items."""

    def __init__(self, iterable: Iterable[Any] = (), *_: Any, **__: Any) -> None:
        self._items, self.n = iterable, 0

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __enter__(self) -> _Progress:
        return self

    def __exit__(self, *_: Any) -> None:
        pass

    write = set_description = INERT


def _progress_range(*bounds: int, **_: Any) -> _Progress:
    return _Progress(range(*bounds))


_WORKING_PARTS: dict[str, Any] = {
    **dict.fromkeys(["tqdm", "tqdm_notebook", "track", "progressbar", "alive_it"], _Progress),
    **dict.fromkeys(["trange", "tnrange"], _progress_range),
}
_TKINTER = {"Tk": Widget, "Toplevel": Widget, "Frame": Widget, "Canvas": Canvas}


class InertModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__" and self.__name__ == "tkinter":  # It is usually imported with a star.
            return [
                *_TKINTER,
                *"Button Label Entry PhotoImage StringVar IntVar LEFT RIGHT TOP BOTTOM BOTH".split(),
            ]
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        if name in ("notebook", "auto", "autonotebook"):  # tqdm's other spellings
            return self
        if name.endswith(("Warning", "Error")):  # These are caught and filtered, so they must be classes.
            return vars(self).setdefault(name, type(name, (Warning,), {}))
        is_tkinter = self.__name__ == "tkinter"
        return _TKINTER.get(name, INERT) if is_tkinter else _WORKING_PARTS.get(name, INERT)


class _Inert:
    """Finds and loads an inert module for each of these packages, and for anything inside one."""

    def __init__(self, packages: Iterable[str]) -> None:
        self._prefixes = tuple(f"{name}." for name in packages)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not f"{name}.".startswith(self._prefixes):
            return None
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return InertModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Amender:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _amendments:
            return None
        others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_amend(module: ModuleType) -> None:
                execute(module)
                for amend in _amendments.pop(module.__name__, []):
                    amend(module)

            loader.exec_module = execute_and_amend
        return spec
