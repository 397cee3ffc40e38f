"""The impossible, hard and easy phases, as the cavity method predicts them."""

from collections.abc import Callable
from typing import NamedTuple

from ..planted import Model
from ._approximation import Approximation, for_equal_classes
from ._evolution import POPULATION, FixedPoint, fixed_point
from ._ratios import ks_ratio

_CLOSE = 0.01  # a second fixed point is looked for from this far below τ = 1
_HALVINGS = 9


class Transitions(NamedTuple):
    """Values of a parameter, in the order met as the votes improve."""

    second_fixed_point: float  # belief propagation started at the truth stays near it
    possible: float  # that fixed point has the lower free energy, so a long search would find it
    easy: float  # τ = 1: belief propagation finds the classes from a random start


def free_energy(model: Model, *, population: int = POPULATION) -> float:
    """The Bethe free energy for each item of the fixed point reached from the truth, less that of
    the fixed point that knows nothing: ½ Σ_j E log Z_ij − E log Z_i.

    Recovery is possible where it is negative. It is 0 where the two fixed points are one.
    """
    return for_equal_classes(fixed_point(model, "truth", population).free_energy, model)


def difficulty(model: Model, *, population: int = POPULATION) -> str:
    """As n grows, beating a guess is "easy" if τ > 1, "hard" if τ ≤ 1 but `free_energy` is
    negative, and otherwise "impossible". In the hard phase no efficient method is known.
    """
    if ks_ratio(model) > 1 + 1e-9:
        return "easy"
    return "hard" if fixed_point(model, "truth", population).free_energy < 0 else "impossible"


def transitions(
    family: Callable[[float], Model], low: float, high: float, *, population: int = POPULATION
) -> Transitions:
    """Where the phases of `family(x)` change, for x from low to high.

    The votes must improve steadily with x, or worsen steadily, between the easy phase and one with
    no second fixed point. If there is none at τ = 0.99, the three values are the same.
    """
    from scipy.optimize import brentq

    def informed(x: float) -> FixedPoint:
        return fixed_point(family(x), "truth", population)

    def where(tau: float) -> float:
        return float(brentq(lambda x: ks_ratio(family(x)) - tau, low, high, xtol=1e-15))

    (least, weak), (most, _) = sorted((ks_ratio(family(x)), x) for x in (low, high))
    if not least < 1 - _CLOSE < 1 < most:
        raise ValueError(
            f"τ runs from {least:.3g} to {most:.3g} between {low!r} and {high!r}: "
            f"widen the range until it runs from below {1 - _CLOSE} to above 1"
        )
    easy, strong = where(1), where(1 - _CLOSE)
    if not informed(strong).overlap:
        return Transitions(easy, easy, easy)
    if informed(weak).overlap:
        raise ValueError(f"there is a second fixed point even at {weak!r}: widen the range")
    before, after = _narrow(lambda x: informed(x).overlap > 0, weak, strong)
    second = Approximation((before + after) / 2, abs(after - before), "density evolution")
    return Transitions(second, _balance(informed, after, strong), easy)


def _narrow(passed: Callable[[float], bool], before: float, after: float) -> tuple[float, float]:
    for _ in range(_HALVINGS):
        middle = (before + after) / 2
        before, after = (before, middle) if passed(middle) else (middle, after)
    return before, after


def _balance(informed: Callable[[float], FixedPoint], first: float, last: float) -> Approximation:
    """Where the free energy is 0, by false position: it is nearly linear."""
    above, below = informed(first).free_energy, informed(last).free_energy
    if not above > 0 > below:  # the transitions are too close together for this population
        return Approximation(first if above <= 0 else last, abs(last - first), "density evolution")
    slope, x, energy = (below - above) / (last - first), first, above
    for _ in range(3):
        x = min(max(x - energy / slope, min(first, last)), max(first, last))
        energy = informed(x).free_energy
    error = getattr(energy, "error", 0.0) / abs(slope)
    return Approximation(x - energy / slope, error, "density evolution")
