from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from .._base.checks import one_of
from ._checks import Evidence
from ._study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")

Sweeps = Mapping[str, tuple[Study, int]]  # by name: a study and its replicates
Data = Mapping[str, pd.DataFrame]  # by the same names: their frames


@dataclass(frozen=True)
class Preset:
    """How thoroughly to run ("quick" or "paper"), and the device to pass to `simulate`."""

    name: str = "quick"
    device: str = "cpu"

    def __post_init__(self) -> None:
        one_of("preset", self.name, ("quick", "paper"))

    def pick(self, quick: T, paper: T) -> T:
        return quick if self.name == "quick" else paper


@dataclass(frozen=True)
class Claim:
    """A statement and the experiment that tests it. A study file defines one, named CLAIM.

    `section` is where the paper makes the statement, and `assumes` is what it takes for granted.
    `correction` and `beyond` are the statements that the `Evidence` of those names supports.
    """

    id: str
    _: KW_ONLY
    says: str
    method: str
    sweeps: Callable[[Preset], Sweeps]
    checks: Callable[[Data, Preset], Evidence]
    figure: Callable[[Data, Figure], None]
    section: str = ""
    assumes: str = ""
    correction: str = ""
    beyond: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]*", self.id):  # it names files
            raise ValueError(f"a claim's id takes letters, digits, - and _, not {self.id!r}")
        for name in ("says", "method", "section", "assumes", "correction", "beyond"):
            if not isinstance(value := getattr(self, name), str):
                raise TypeError(f"a claim's {name} must be text, not {value!r}")
        for name in ("sweeps", "checks", "figure"):
            if not callable(value := getattr(self, name)):
                raise TypeError(f"a claim's {name} must be a function, not {value!r}")
