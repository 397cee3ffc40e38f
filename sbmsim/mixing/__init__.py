"""Calibrating votes and mixing them into one score for each pair."""

from ._mix import mix
from ._scores import Scores

__all__ = ["Scores", "mix"]
