from typing import Any


class SweepError(RuntimeError):
    """A sweep cannot go on. Whatever it had finished is in the store."""


class TrialError(SweepError):
    """A trial raised. `trial(numpy.random.default_rng(error.seed), **error.cell)` repeats it."""

    cell: dict[str, Any]
    seed: int

    def __init__(self, cell: dict[str, Any], seed: int, trace: str) -> None:
        super().__init__(cell, seed, trace)
        self.cell, self.seed = cell, seed

    def __str__(self) -> str:
        return (
            f"a trial failed in cell {self.cell!r} with seed {self.seed}. Repeat it with "
            f"trial(numpy.random.default_rng({self.seed}), **cell).\n{self.args[2].rstrip()}"
        )
