"""Saying when a number is not exact."""

import math
import warnings
from typing import Self

from ..planted import Model
from ..planted._model import check_model, sizes_of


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
    sizes = sizes_of(model)
    if max(sizes) - min(sizes) <= 1:
        return value
    reason = "the model's classes are unequal, and this is the value for equal ones"
    warnings.warn(reason, ApproximationWarning, stacklevel=3)
    return Approximation(value, reason=reason)


def need_classes(model: Model) -> None:
    check_model(model)
    if model.r < 2:
        raise ValueError("with r = 1 there is nothing to recover: the model needs r ≥ 2")
