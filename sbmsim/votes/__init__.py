"""Votes on pairs of items."""

from ._read import read_votes
from ._votes import Votes

__all__ = ["Votes", "read_votes"]
