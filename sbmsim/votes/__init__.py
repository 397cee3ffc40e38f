"""Votes on pairs of items."""

from ._votes import Votes

__all__ = ["Votes"]
