"""Running a trial over a grid, storing the results, and judging a claim from them."""

from .._base.intervals import Interval, jackknife, mean, proportion
from ._checks import Check, Evidence
from ._claim import Claim, Data, Preset, Sweeps
from ._errors import SweepError, TrialError
from ._results import Results, unpack
from ._store import read_store
from ._study import Study

__all__ = [
    "Check",
    "Claim",
    "Data",
    "Evidence",
    "Interval",
    "Preset",
    "Results",
    "Study",
    "SweepError",
    "Sweeps",
    "TrialError",
    "jackknife",
    "mean",
    "proportion",
    "read_store",
    "unpack",
]
