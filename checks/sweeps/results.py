"""What a sweep found, and the tidy tables of it."""

import csv
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from checks.sweeps.measures import BY_EPISODE, Measures, Status
from checks.sweeps.plot_request import PlotRequest
from mdps.arrays import Floats, Ints
from mdps.errors import InputError, look_up
from mdps.files import replacing, require_destination
from mdps.formats.cells import escaped

# How our tables begin, and so how they are told from any other file.
RUNS_HEADER = "cell,run,status,"
EPISODES_HEADER = "cell,run,episode,block,"

Row = dict[str, object]


@dataclass(frozen=True, eq=False)
class Curves:
    """A cell's runs, episode by episode. In a long run, each entry is the mean over a block of episodes."""

    episode: Ints
    """The last episode of each block, counting from 1."""
    values: Floats
    """[run, measure, block]"""

    def __getitem__(self, measure: str) -> Floats:
        """[run, block], for a name in `BY_EPISODE`."""
        return self.values[:, look_up("measure", measure, {name: n for n, name in enumerate(BY_EPISODE)})]


@dataclass(frozen=True)
class Cell:
    """One combination of settings, under their command-line names, with a result for each seed."""

    settings: dict[str, object]
    inputs: str
    """A digest of the MDP, the policy files and the file of code that the settings name."""
    runs: tuple[Measures, ...]
    curves: Curves | None = field(default=None, repr=False, compare=False)
    """None unless it is counted in episodes, and every run is done."""

    @property
    def shown(self) -> Measures:
        """The run that speaks for the cell: the first that is not done, or else the first."""
        return next((run for run in self.runs if run.status != Status.DONE), self.runs[0])

    @property
    def status(self) -> Status:
        return Status(self.shown.status)

    def samples(self, measure: str) -> Floats:
        """[run], for a field of `Measures`."""
        return np.array([getattr(run, measure) for run in self.runs], dtype=float)

    def mean(self, measure: str) -> float:
        """Over the seeds. NaN if any of them lacks it, since the rest would be a biased sample."""
        return sum(self.samples(measure).tolist(), 0.0) / len(self.runs)


@dataclass(frozen=True, repr=False)
class Sweep:
    """Every cell of a grid, in the order of the experiment file: its last list varies fastest."""

    name: str
    summary: str
    varied: tuple[str, ...]
    """The settings that the experiment gives more than one value."""
    cells: tuple[Cell, ...]
    versions: dict[str, str]
    computed: int
    reused: int
    """Runs that an earlier sweep had finished."""
    plot: PlotRequest | None = None

    @property
    def failed(self) -> tuple[Cell, ...]:
        return tuple(cell for cell in self.cells if cell.status is Status.FAILED)

    @property
    def has_episodes(self) -> bool:
        return any(cell.curves for cell in self.cells)

    def rows(self) -> Iterator[Row]:
        """A row for each cell and seed, ready for `pandas.DataFrame`."""
        return self._rows(lambda value: value)

    def episode_rows(self) -> Iterator[Row]:
        """A row for each cell, seed and episode, with the settings that vary."""
        return self._episode_rows(lambda value: value)

    def write(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `rows` as CSV. Without `overwrite`, it replaces only an earlier sweep's table."""
        require_writable(Path(path), RUNS_HEADER, overwrite)
        _write(path, self._rows(_as_text))

    def write_episodes(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """The same for `episode_rows`."""
        if not self.has_episodes:
            raise InputError("no cell has rows by episode; give the experiment episodes in place of steps")
        require_writable(Path(path), EPISODES_HEADER, overwrite)
        _write(path, self._episode_rows(_as_text))

    def _rows(self, written: Callable[[object], object]) -> Iterator[Row]:
        for number, cell in enumerate(self.cells):
            settings = {name: written(value) for name, value in cell.settings.items()}
            origin = {"inputs": cell.inputs, **self.versions}
            for run, measures in enumerate(cell.runs):
                found = dict(zip(measures._fields, map(written, measures), strict=True))
                if found["episodes"] is None and "episodes" in settings:
                    del found["episodes"]  # so that a run that was not made still shows its setting
                leading = {"cell": number, "run": run, "status": str(found.pop("status"))}
                yield leading | settings | found | origin

    def _episode_rows(self, written: Callable[[object], object]) -> Iterator[Row]:
        columns = [name.replace("-", "_") for name in BY_EPISODE]
        for number, cell in enumerate(self.cells):
            if cell.curves is None:
                continue
            settings = {name: written(cell.settings[name]) for name in self.varied if name != "block"}
            ends, sizes = cell.curves.episode.tolist(), np.diff(cell.curves.episode, prepend=0).tolist()
            for run, curves in enumerate(cell.curves.values):
                for episode, block, values in zip(ends, sizes, curves.T.tolist(), strict=True):
                    row: Row = {"cell": number, "run": run, "episode": episode, "block": block, **settings}
                    row.update(zip(columns, map(written, values), strict=True))
                    yield row

    def __repr__(self) -> str:
        return f"{self.name}: {self.summary}"


def _as_text(value: object) -> object:
    if isinstance(value, str):
        return escaped(value.strip()) if value.strip() else None
    return None if value != value else value  # only NaN differs from itself


def _write(path: str | os.PathLike[str], rows: Iterable[Row]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        for number, row in enumerate(rows):
            if number == 0:
                writer.writerow(row)
            writer.writerow(row.values())


def require_writable(path: Path, header: str, overwrite: bool) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"cannot write {path}: the name of a sweep's table must end in .csv")
    require_destination(path)
    if overwrite or not path.exists():
        return
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            beginning = file.read(len(header))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if beginning not in (header, ""):
        raise InputError(
            f"{path} exists and is not a sweep's table; choose another name, or pass --overwrite"
        )
