"""The scratch copy of the user's files. Each has the same path under the scratch folder as under the root."""

from __future__ import annotations

import os
import shutil
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

# What is copied ahead takes about a tenth of a second. Any other file is copied when it is opened.
_FILES_AHEAD, _BYTES_AHEAD, _LARGE_FILE = 1000, 50_000_000, 5_000_000
_NOT_PROJECT_FILES = {"__pycache__", "node_modules", "site-packages", "venv", "wandb"}
_ROOT_MARKS = (".git", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "README.md", "LICENSE")
_LEVELS_UP = 4


def project_root(folder: Path) -> Path:
    """The outermost folder, from this one up to its repository's, that looks like the top of a project."""
    root = folder
    for candidate in [folder, *folder.parents][: _LEVELS_UP + 1]:
        if candidate == Path.home() or candidate == candidate.parent:
            break
        if any((candidate / mark).exists() for mark in _ROOT_MARKS):
            root = candidate
        if (candidate / ".git").exists():
            break
    return root


class Mirror:
    """Real copies and never links, so that no write can reach an original."""

    def __init__(self, scratch: Path) -> None:
        self.root = scratch / "files"
        self._listed: set[Path] = set()
        self._fetched: set[Path] = set()  # What the code has removed since must not come back.

    def copy_of(self, original: Path) -> Path:
        if self.holds(original):
            return original
        drive, *names = Path(os.path.abspath(original)).parts
        return self.root.joinpath(drive.strip(":/\\").replace("\\", "+"), *names)

    def original_of(self, copy: Path) -> Path:
        names = copy.relative_to(self.root).parts
        if os.name == "nt" and names:
            return Path(names[0] + ":\\", *names[1:])
        return Path("/", *names)

    def holds(self, path: Path) -> bool:
        return self.root in path.parents

    def copy_ahead(self, *folders: Path) -> None:
        """Copy the nearest files under these originals, for code that looks before it opens."""
        files = size = 0
        waiting = deque(map(self.copy_of, folders))
        for folder in waiting:
            folder.mkdir(parents=True, exist_ok=True)
        while waiting and files < _FILES_AHEAD and size < _BYTES_AHEAD:
            for copy in self.fill(waiting.popleft()):
                files += 1
                if not copy.is_dir():
                    size += copy.stat().st_size
                elif not (copy.name.startswith(".") or copy.name in _NOT_PROJECT_FILES):
                    waiting.append(copy)

    def fill(self, folder: Path) -> list[Path]:
        """Fill one folder of the copy with its small files and its subfolders. Returns what was added."""
        if folder in self._listed:
            return []
        self._listed.add(folder)
        added: list[Path] = []
        size = 0
        with suppress(OSError), os.scandir(self.original_of(folder)) as entries:
            folder.mkdir(parents=True, exist_ok=True)
            for entry in sorted(entries, key=lambda entry: not entry.name.endswith(".py")):
                with suppress(OSError):
                    length = entry.stat().st_size if entry.is_file() else 0
                    is_cheap = length <= _LARGE_FILE and size < _BYTES_AHEAD and len(added) < _FILES_AHEAD
                    if (is_cheap or entry.name.endswith(".py")) and self.fetch(folder / entry.name):
                        added.append(folder / entry.name)
                        size += length
        return added

    def fetch_when_asked_for(self) -> None:
        """Python has no audit event for asking whether a file exists."""
        stat = os.stat

        def stat_and_fetch(path: Any, *arguments: Any, **options: Any) -> os.stat_result:
            try:
                return stat(path, *arguments, **options)
            except FileNotFoundError:
                copy = Path(os.path.abspath(os.fsdecode(path)))
                if options.get("dir_fd") is not None or not (self.holds(copy) and self.fetch(copy)):
                    raise
            return stat(path, *arguments, **options)

        for able in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            able.update([stat_and_fetch] if stat in able else [])
        os.stat = stat_and_fetch

    def fetch(self, copy: Path) -> bool:
        """Copy one file or make one folder, if the original exists and this is the first time of asking."""
        if copy in self._fetched:
            return False
        self._fetched.add(copy)
        original = self.original_of(copy)
        if copy.exists() or original == self.root.parent:
            return False
        with suppress(OSError):
            if original.is_dir():
                copy.mkdir(parents=True)
                self.fetch(copy / "__init__.py")  # Python asks whether it exists, and does not open it.
                return True
            if original.parent.is_dir() and not copy.parent.exists():
                copy.parent.mkdir(parents=True)
            if original.is_file():
                shutil.copyfile(original, copy)
                return True
        return False
