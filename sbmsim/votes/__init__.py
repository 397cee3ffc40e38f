"""Votes on pairs of items."""

from . import annotate
from ._read import read_votes
from ._votes import Votes

__all__ = ["Votes", "annotate", "read_votes"]
