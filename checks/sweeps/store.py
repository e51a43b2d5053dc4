"""Finished runs, in an SQLite file: a kill leaves it whole, and several sweeps can share it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from checks.sweeps.measures import BY_EPISODE, Measures, Run
from mdps.arrays import Floats
from mdps.errors import InputError

APPLICATION = int.from_bytes(b"tdck")
FORMAT = 1
PATIENCE = 120  # seconds to wait for another sweep's write
_FLOAT = "<f8"  # the same bytes on any machine


class Store:
    """A run is filed under its cell's key and its number, so a changed cell finds nothing."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def runs(self, key: str, count: int) -> dict[int, Run]:
        query = """SELECT run, measures, curves FROM runs LEFT JOIN episodes USING (cell, run)
                   WHERE cell = ? AND run < ?"""
        return {
            number: Run(Measures(*json.loads(measures)), curves and _curves(curves))
            for number, measures, curves in self._database.execute(query, (key, count))
        }

    def keep(self, runs: Sequence[tuple[str, int, Run]]) -> None:
        measures = [(key, number, json.dumps(run.measures)) for key, number, run in runs]
        curves = [
            (key, number, run.curves.astype(_FLOAT).tobytes())
            for key, number, run in runs
            if run.curves is not None
        ]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)", measures)
            self._database.executemany("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?)", curves)

    def forget(self, keys: Iterable[str]) -> None:
        cells = [(key,) for key in keys]
        with self._database:
            self._database.executemany("DELETE FROM runs WHERE cell = ?", cells)
            self._database.executemany("DELETE FROM episodes WHERE cell = ?", cells)


def _curves(stored: bytes) -> Floats:
    return np.frombuffer(stored, _FLOAT).reshape(len(BY_EPISODE), -1)


@contextmanager
def opened_store(path: Path | None) -> Iterator[Store]:
    """Without a path, nothing outlives the block."""
    try:
        with closing(sqlite3.connect(path or ":memory:", PATIENCE, isolation_level="IMMEDIATE")) as database:
            _prepare(database, path)
            yield Store(database)
    except sqlite3.Error as error:
        advice = (
            ""
            if isinstance(error, sqlite3.OperationalError)
            else "; name another store, or delete this one if it was one"
        )
        raise InputError(f"cannot keep finished cells in {path}: {error}{advice}") from None


def _prepare(database: sqlite3.Connection, path: Path | None) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.execute("CREATE TABLE runs (cell, run, measures, PRIMARY KEY (cell, run)) WITHOUT ROWID")
            database.execute(f"PRAGMA application_id = {APPLICATION}")
            database.execute(f"PRAGMA user_version = {FORMAT}")
        found = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
        if found != (APPLICATION, FORMAT):
            raise InputError(
                f"{path} is not a store of sweep cells in format {FORMAT}; delete it or name another"
            )
        database.execute("CREATE TABLE IF NOT EXISTS episodes (cell, run, curves, PRIMARY KEY (cell, run))")
