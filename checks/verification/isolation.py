"""Run the user's code in its own process: silent, seeded, away from their files, and with a time limit."""

import faulthandler
import multiprocessing
import os
import random
import re
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar, cast
from unittest.mock import patch

import numpy as np

from mdps.errors import InputError
from mdps.oldcode import silenced, users_line

T = TypeVar("T")
_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_WRITING = os.O_WRONLY | os.O_RDWR


def isolated(work: Callable[[], T], timeout: float) -> T:
    """The result of `work()`, computed in a child process. Where there is no fork, `work` must pickle."""
    context: Any = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="tdcheck-", ignore_cleanup_errors=True) as scratch, receiver:
        stack = Path(scratch, "stack")
        child = context.Process(target=_serve, args=(work, sender, stack, timeout))
        with sender, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about forking beside BLAS's idle threads
            child.start()
        try:
            if not receiver.poll(timeout):
                child.terminate()
                child.join(2)
                raise InputError(f"the code did not finish in {timeout:g} s (see --timeout){_where(stack)}")
            answer = receiver.recv()
        except EOFError:
            child.join(2)
            raise InputError(
                f"the code ended its process with status {child.exitcode}{_where(stack)}"
            ) from None
        finally:
            if hasattr(os, "killpg"):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)  # whatever the code itself started
            child.kill()
            child.join()
    if isinstance(answer, BaseException):
        raise answer
    return cast(T, answer)


def _where(stack: Path) -> str:
    """The user's line in the stack that the child wrote as it died."""
    found = _FRAME.findall(stack.read_text(errors="replace")) if stack.exists() else []
    line = users_line([traceback.FrameSummary(file, int(number), name) for file, number, name in found[::-1]])
    return f"\n  at {line}" if line else ""


def _serve(work: Callable[[], object], sender: Connection, stack: Path, timeout: float) -> None:
    with stack.open("w") as dump, silenced(), np.errstate(all="ignore"):
        faulthandler.enable(dump, all_threads=False)
        if hasattr(os, "setpgrp"):
            os.setpgrp()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            faulthandler.register(signal.SIGTERM, dump, all_threads=False, chain=True)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(int(timeout) + 10)  # in case the parent is killed first
        warnings.simplefilter("ignore")
        sys.stdin = Path(os.devnull).open()  # noqa: SIM115
        tempfile.tempdir = str(stack.parent)
        sys.addaudithook(_SANDBOX.audit)
        try:
            sender.send(work())
        except InputError as error:
            sender.send(InputError(str(error)))
        except Exception:
            sender.send(RuntimeError(traceback.format_exc()))


class _Sandbox:
    """Training code saves its table, and a probe's must not take the place of the user's real one.

    The code runs in an empty folder, where the files that it reads and the folders that it writes to are
    made on demand. By an absolute path it can change only a file that it has itself made.
    """

    home: Path | None = None
    _folder: Path | None = None
    _made: frozenset[Path] = frozenset()

    @contextmanager
    def entered(self) -> Iterator[None]:
        if self._folder is None or any(self._folder.iterdir()):
            self._folder = Path(tempfile.mkdtemp())  # inside the scratch folder, which the parent removes
        home = Path.cwd()
        with chdir(self._folder):
            self.home = home
            try:
                yield
            finally:
                self.home = None

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or self.home is None or isinstance(arguments[0], int):
            return
        home, self.home = self.home, None  # our own opens are not audited
        try:
            self._prepare(home, Path(os.fsdecode(arguments[0])), bool(arguments[2] & _WRITING))
        finally:
            self.home = home

    def _prepare(self, home: Path, path: Path, writing: bool) -> None:
        if path.is_absolute() or ".." in path.parts:
            ours = path.resolve().is_relative_to(Path(tempfile.gettempdir()).resolve())
            if writing and not ours and not path.is_relative_to("/dev"):
                if path.is_file() and path not in self._made:
                    raise PermissionError(
                        f"tdcheck will not let a trial run overwrite {path}; use a relative path"
                    )
                self._made |= {path}
        elif (home / path).parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not writing and (home / path).is_file() and not path.exists():
                shutil.copyfile(home / path, path)


_SANDBOX = _Sandbox()
sandboxed = _SANDBOX.entered


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Fix the global generators, and those that the code makes without a seed."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    entropy, plain = random.Random(f"entropy {seed}").getrandbits, random.Random.seed

    def reseed(self: random.Random, a: Any = None, version: int = 2) -> None:
        plain(self, entropy(64) if a is None else a, version)

    with patch("numpy.random.bit_generator.randbits", entropy), patch.object(random.Random, "seed", reseed):
        yield


class Stalled(BaseException):
    """The code used up its CPU time. The argument is the user's line."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raise Stalled after this much CPU time. Without such timers, only the overall time limit applies."""
    if not hasattr(signal, "setitimer"):
        yield
        return

    def stop(_: int, frame: Any) -> None:
        raise Stalled(users_line(traceback.extract_stack(frame)))

    previous = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
