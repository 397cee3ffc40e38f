"""Many trials of one model at once."""

from ._simulate import simulate

__all__ = ["simulate"]
