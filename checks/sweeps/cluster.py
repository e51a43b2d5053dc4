"""A Dask cluster as an executor."""

import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from mdps.errors import InputError

CONNECT_SECONDS = 10.0  # Dask's own default is 30, which is long to wait after a mistyped address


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
