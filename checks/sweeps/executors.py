"""Where the work runs: on local processes, or on a Dask cluster."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, cast

from mdps.errors import InputError

CONNECT_SECONDS = 10.0
IDLE_SECONDS = 30
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class WorkerLost(RuntimeError):
    pass


class LocalProcesses(ThreadPoolExecutor):
    """Each thread drives one fresh interpreter.

    `ProcessPoolExecutor` will not do: it either forks, which is unsafe after threads, or reruns the caller's
    script; one lost worker breaks the whole pool; and its workers outlive a parent that is killed.
    """

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._own = threading.local()
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._lock, self._closed = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return super().submit(self._call, pickle.dumps((function, arguments, options)))

    def _process(self) -> "subprocess.Popen[bytes]":
        if (last := getattr(self._own, "process", None)) and last.poll() is not None:
            self._end(last)
        with self._lock:
            if self._closed:
                raise WorkerLost("the sweep has ended")
            if last not in self._processes:
                self._own.process = subprocess.Popen(
                    [sys.executable, "-c", _START, *sys.path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=_ONE_THREAD | dict(os.environ),
                    start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers
                )
                self._processes.add(self._own.process)
        return cast("subprocess.Popen[bytes]", self._own.process)

    def _call(self, request: bytes) -> Any:
        process = self._process()
        try:
            _send(request, cast(IO[bytes], process.stdin))
            result, error = pickle.load(cast(IO[bytes], process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            self._end(process)
            raise WorkerLost(f"the worker process ended with status {process.returncode}") from None
        if error:
            raise error
        return result

    def _end(self, process: "subprocess.Popen[bytes]") -> None:
        with self._lock:
            self._processes.discard(process)
        with suppress(OSError), process:
            process.kill()
        process.wait()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Work that is still running is lost."""
        with self._lock:
            self._closed = True
            for process in self._processes:
                process.kill()
        super().shutdown(cancel_futures=True)
        for process in list(self._processes):
            self._end(process)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def serve() -> None:
    """A worker's whole life. It ends when left idle, and as soon as its parent does, even in mid-cell."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for number in (0, 1):  # users' code must not read or write the pipes
        os.dup2(os.open(os.devnull, os.O_RDWR), number)
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    reply: tuple[object, Exception | None]
    while True:
        try:
            function, arguments, options = pickle.loads(inbox.get(timeout=IDLE_SECONDS))
        except Empty:
            os._exit(0)
        try:
            reply = function(*arguments, **options), None
        except Exception as error:
            reply = None, error
        try:
            _send(reply, replies)
        except BrokenPipeError:
            os._exit(0)


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'tdcheck[dask]'") from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty; it looks like tcp://HOST:8786")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            print(f"waiting for a worker to join {address}", file=sys.stderr)
        yield client.get_executor(pure=False)
