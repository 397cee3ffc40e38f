"""Votes in; a partition and the annotators' reliabilities out."""

from ._fuse import fuse
from ._result import Fusion

__all__ = ["Fusion", "fuse"]
