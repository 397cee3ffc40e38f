"""Drawing tables of trials on the caller's Matplotlib axes."""

from ._draw import curve, groups, heat, measured

__all__ = ["curve", "groups", "heat", "measured"]
