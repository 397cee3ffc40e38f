"""The SQLite file that holds finished trials. docs/formats.md describes it."""

import json
import platform
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._base.version import __version__
from ._errors import SweepError
from ._identity import NUMERICS

FORMAT = 1
_APPLICATION = int.from_bytes(b"sbms")

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, study TEXT NOT NULL, name TEXT NOT NULL, provenance TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS trials (
    study TEXT NOT NULL, cell_id TEXT NOT NULL, seed INTEGER NOT NULL, replicate INTEGER NOT NULL,
    cell TEXT NOT NULL, result TEXT NOT NULL, warnings TEXT NOT NULL, seconds REAL NOT NULL,
    run INTEGER NOT NULL REFERENCES runs,
    PRIMARY KEY (study, cell_id, seed)
) WITHOUT ROWID;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Task(NamedTuple):
    cell_id: str
    seed: int
    replicate: int
    cell: dict[str, Any]


class Outcome(NamedTuple):
    result: str  # JSON, which keeps NaN and large integers as SQLite would not
    warnings: str  # one a line
    seconds: float


class Store:
    """One study's rows."""

    def __init__(self, connection: sqlite3.Connection, study: str) -> None:
        self._db, self._study, self._run = connection, study, 0

    def finished(self) -> dict[tuple[str, int], Outcome]:
        query = "SELECT cell_id, seed, result, warnings, seconds FROM trials WHERE study = ?"
        return {row[:2]: Outcome(*row[2:]) for row in self._db.execute(query, [self._study])}

    def begin(self, name: str, seed: int) -> None:
        """Record where the rows added from now on come from."""
        with self._db:
            row = self._study, name, json.dumps({"seed": seed, **provenance()})
            self._run = self._db.execute("INSERT INTO runs VALUES (NULL,?,?,?)", row).lastrowid or 0

    def add(self, done: Iterable[tuple[Task, Outcome]]) -> None:
        rows = [
            (self._study, *task[:3], json.dumps(task.cell, default=repr), *outcome, self._run)
            for task, outcome in done
        ]
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO trials VALUES (?,?,?,?,?,?,?,?,?)", rows)


def provenance() -> dict[str, str]:
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "sbmsim": __version__,
        "source": NUMERICS,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        **{library: version(library) for library in ("numpy", "scipy", "numba")},
    }


@contextmanager
def connect(path: str | PathLike[str] | None) -> Iterator[sqlite3.Connection]:
    """Open or make a store; None is one in memory. Any other kind of file is left untouched."""
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(":memory:" if path is None else path, timeout=60)) as db:
            query = """SELECT *, (SELECT count(*) FROM sqlite_master)
                       FROM pragma_application_id, pragma_user_version"""
            application, found, tables = db.execute(query).fetchone()
            if not (application or found or tables):
                db.executescript(_SCHEMA)
            elif found > FORMAT:
                raise SweepError(
                    f"the store {path} has format {found}, from a newer version; sbmsim "
                    f"{__version__} reads up to {FORMAT}. Upgrade sbmsim, or use another store"
                )
            elif application != _APPLICATION:
                raise SweepError(f"{path} is a database, but not an sbmsim store")
            yield db
    except sqlite3.Error as error:
        raise SweepError(f"cannot use the store {path}: {error}") from None


def read_store(path: str | PathLike[str]) -> pd.DataFrame:
    """Every trial in a store, whichever study or version ran it. Nothing is simulated.

    The columns `cell`, `result` and `provenance` hold dicts; `pandas.json_normalize` opens them.
    """
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no store at {path}")
    with connect(path) as db:
        rows = db.execute(
            """SELECT name, trials.study AS study, cell, replicate, seed, result, warnings,
                      seconds, provenance
               FROM trials JOIN runs ON run = id ORDER BY name, study, cell, replicate"""
        )
        frame = pd.DataFrame(rows.fetchall(), columns=[column[0] for column in rows.description])
    for column in ("cell", "result", "provenance"):
        frame[column] = frame[column].map(json.loads)
    return frame
