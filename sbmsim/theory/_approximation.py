"""Saying when a number is not exact."""

import math
import warnings
from typing import Self

from ..planted import Model
from ..planted._model import has_equal_classes


class Approximation(float):
    """A float that is not exact. `error` estimates by how much, and `reason` says why."""

    error: float
    reason: str

    def __new__(cls, value: float, error: float = math.nan, reason: str = "") -> Self:
        self = super().__new__(cls, value)
        self.error, self.reason = float(error), reason
        return self

    def __repr__(self) -> str:
        error = "" if math.isnan(self.error) else f" ± {self.error:.1g}"
        return f"{float(self):.6g}{error} (approximate: {self.reason})"

    def __str__(self) -> str:
        return str(float(self))


class ApproximationWarning(UserWarning):
    """A formula was applied to a model outside its assumptions."""


def for_equal_classes(value: float, model: Model) -> float:
    """`value`, marked and with a warning if the model's classes are not equal."""
    if has_equal_classes(model):
        return value
    reason = "the model's classes are unequal, and this is the value for equal ones"
    warnings.warn(reason, ApproximationWarning, stacklevel=3)
    return Approximation(value, reason=reason)
