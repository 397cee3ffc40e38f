"""Drawing tables of trials on the caller's Matplotlib axes."""

from ._draw import curve, heat, measured

__all__ = ["curve", "heat", "measured"]
