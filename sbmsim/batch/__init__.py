"""Many trials of one model at once."""

from ._array.backend import DeviceError
from ._simulate import simulate

__all__ = ["DeviceError", "simulate"]
