"""Runs a whole command in the host when it names a user's code, so that the code can change no file."""

import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from checks.kernel_caches import kernel_caches
from mdps.errors import InputError
from mdps.files import replacing
from tdcheck_host import inside, launch
from tdcheck_host.errors import CannotRun

_FILE_AND_NAME = re.compile(r"(?:--[\w-]+=)?(.+\.(?:py|ipynb)):[\w.]+", re.IGNORECASE)
_HOST_THEIR_OWN = ("verify", "sweep")  # These start one host for each program or batch.


def needs_host(arguments: Sequence[str]) -> bool:
    if inside.is_hosted() or not arguments or arguments[0] in _HOST_THEIR_OWN or "--help" in arguments:
        return False
    # `module:NAME` looks like a built-in name with options, but it comes with --as.
    return any(_FILE_AND_NAME.fullmatch(word) or word.partition("=")[0] == "--as" for word in arguments)


def run_hosted(arguments: Sequence[str]) -> int:
    files = [Path(found[1]).expanduser() for found in map(_FILE_AND_NAME.fullmatch, arguments) if found]
    task = launch.Task(
        f"{__name__}:command_in_host",
        list(arguments),
        folders=[Path.cwd(), *(file.parent for file in files if file.is_file())],
        writable=kernel_caches(),
        workers=True,
        speaks=True,
    )
    try:
        return int(launch.run(task, _deliver))
    except CannotRun as error:
        raise InputError(str(error)) from None


def command_in_host(arguments: list[str]) -> bytes:
    from tdcheck.cli import main

    for argument in arguments:  # A command asks whether its files exist before it opens them.
        word = argument.rpartition("=")[2] if argument.startswith("--") else argument
        inside.copy_of(word)
        inside.copy_of(word.rpartition(":")[0])
    try:
        return str(main(arguments)).encode()
    finally:
        if processes := sys.modules.get("harness.processes"):
            processes.close_pools()


def _deliver(written: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with replacing(destination) as scratch:
        shutil.copyfile(written, scratch)
