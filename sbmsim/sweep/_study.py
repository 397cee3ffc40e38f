from __future__ import annotations

import itertools
import json
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import whole
from .._base.progress import progress_bar
from ._batch import RESERVED, Trial
from ._identity import NUMERICS, cell_id, identify, trial_seed
from ._results import Results
from ._store import Outcome, Store, Ticket, connect
from ._workers import Workers

Grid = Mapping[str, Any] | Iterable[Mapping[str, Any]]
StorePath = str | PathLike[str] | None


class Study:
    """A trial, `trial(rng, **cell) -> dict`, and the grid of cells to run it on.

    The grid is a dict of lists, which gives every combination (a lone number or string is held
    fixed), or a list of cells.
    """

    trial: Trial
    cells: list[dict[str, Any]]

    def __init__(self, trial: Trial, grid: Grid) -> None:
        if not callable(trial):
            raise TypeError(f"trial must be a function trial(rng, **cell), not {trial!r}")
        self.trial, self.cells = trial, _cells(grid)

    def run(
        self,
        replicates: int,
        seed: int = 0,
        store: StorePath = None,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: bool = True,
    ) -> Results:
        """Run each cell `replicates` times, reusing what `store`, a SQLite file, already holds.

        A trial's seed follows from `seed`, its cell's content and its replicate number alone.
        Stored trials are reused while the trial's code and this package's are unchanged.
        `jobs` is the number of processes, by default one a core; `scheduler` is the address of a
        Dask cluster to use in their place.
        """
        name = getattr(self.trial, "__name__", type(self.trial).__name__)
        with Workers(jobs, scheduler) as workers:
            results = run_study(self, name, replicates, seed, store, workers, progress)
        for message, count in results.warnings.items():
            warnings.warn(f"{count} of {len(results.frame)} trials warned: {message}", stacklevel=2)
        return results

    def __repr__(self) -> str:
        return f"<Study of {self.trial!r} on {len(self.cells):,} cells>"


def trial_key(trial: Trial) -> str:
    """What a trial's results are stored under."""
    return identify([trial, NUMERICS])


def run_study(
    study: Study,
    name: str,
    replicates: int,
    seed: int,
    store: StorePath,
    workers: Workers,
    progress: bool,
    watch: Callable[[Ticket], None] = lambda ticket: None,
    key: str | None = None,
) -> Results:
    """`watch` sees each ticket as it is found in the store, or finishes. `key` is `trial_key`'s."""
    replicates, seed = whole("replicates", replicates), whole("seed", seed, 0)
    ids = [cell_id(cell) for cell in study.cells]
    tickets = [
        Ticket(own, trial_seed(seed, own, replicate), replicate, cell)
        for own, cell in zip(ids, study.cells, strict=True)
        for replicate in range(replicates)
    ]
    with connect(store) as connection:
        rows = Store(connection, key or trial_key(study.trial))
        finished = rows.finished()
        if rescued := rows.rescued(store, [t for t in tickets if t[:2] not in finished]):
            rows.begin(name, seed)
            rows.add(rescued)
            finished = rows.finished()
        reused = [ticket[:2] in finished for ticket in tickets]
        for ticket in itertools.compress(tickets, reused):
            watch(ticket)
        # One replicate of every cell at a time: the pace stays even, so the time left is right.
        waiting = sorted((t for t in tickets if t[:2] not in finished), key=lambda t: t.replicate)
        if waiting:
            rows.begin(name, seed)
            with progress_bar(name, len(tickets) - len(waiting), len(tickets), progress) as advance:

                def keep(done: list[tuple[Ticket, Outcome]]) -> None:
                    rows.add(done)
                    finished.update((ticket[:2], outcome) for ticket, outcome in done)
                    advance(len(done))
                    for ticket, _ in done:
                        watch(ticket)

                workers.run(study.trial, waiting, keep)
    outcomes = [finished[ticket[:2]] for ticket in tickets]
    frame = pd.DataFrame(
        {
            **ticket.cell,
            "replicate": ticket.replicate,
            "seed": ticket.seed,
            **json.loads(outcome.result),
        }
        for ticket, outcome in zip(tickets, outcomes, strict=True)
    )
    said = Counter(line for outcome in outcomes for line in outcome.warnings.splitlines())
    return Results(frame, dict(said), reused)


def _cells(grid: Grid) -> list[dict[str, Any]]:
    if isinstance(grid, Mapping):
        axes = [
            values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
            for values in grid.values()
        ]
        grid = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    cells: dict[str, dict[str, Any]] = {}
    for given in grid:
        if not isinstance(given, Mapping):
            raise TypeError(f"a grid is a dict of lists or a list of dicts, but it holds {given!r}")
        cell = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        for name in set(cell) & {"rng", *RESERVED}:
            raise ValueError(f"a grid cannot have a parameter named {name!r}")
        # A repeated cell would repeat its seeds, and count the same trials twice.
        if cells.setdefault(cell_id(cell), cell) is not cell:
            raise ValueError(f"the grid holds the cell {cell!r} twice")
    if not cells:
        raise ValueError("the grid has no cells")
    return list(cells.values())
