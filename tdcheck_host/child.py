"""The child's main program: confine this process, do the task, and leave the result in the scratch folder."""

from __future__ import annotations

import faulthandler
import importlib
import importlib.util
import os
import pickle
import sys
import threading
from pathlib import Path
from typing import Any


def load_package(name: str, folder: Path) -> None:
    """Import one folder, and not its neighbours: they may be another Python's packages."""
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def _limit_memory(limit: int) -> None:
    if sys.platform == "linux":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        resource.setrlimit(resource.RLIMIT_DATA, (limit if most < 0 else min(limit, most), most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _end_with_parent() -> None:
    """The parent holds the other end of standard input, so its end closes it. The code reads nothing."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait() -> None:
        os.read(lifeline, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def main(scratch: Path) -> None:
    del sys.path[0]  # this folder
    load_package("tdcheck_host", Path(__file__).parent)
    from tdcheck_host import inside
    from tdcheck_host.guard import Guard
    from tdcheck_host.mirror import Mirror

    task: dict[str, Any] = pickle.loads((scratch / "task").read_bytes())
    sys.path[:] = task["search_path"] or sys.path
    module, _, function = task["entry"].partition(":")
    if task["package"]:
        load_package(module.partition(".")[0], Path(task["package"]))
    entry = getattr(importlib.import_module(module), function)

    mirror = Mirror(scratch)
    inside.begin(scratch, mirror, Path(task["launched_in"]))
    mirror.copy_ahead(*map(Path, task["folders"]))
    mirror.fetch_when_asked_for()
    os.chdir(mirror.copy_of(Path(task["folders"][0])))
    faulthandler.enable((scratch / "crash").open("w"), all_threads=False)
    _end_with_parent()
    if task["memory"]:
        _limit_memory(task["memory"])
    sys.dont_write_bytecode = True
    writable = [scratch, *map(Path, task["writable"])]
    Guard(writable, mirror, workers=task["workers"]).confine_process()
    inside.finish(entry(task["argument"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
