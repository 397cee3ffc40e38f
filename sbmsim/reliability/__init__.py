"""Annotators' reliabilities from votes alone, and proofs of when they cannot be had."""

from ._estimate import estimate
from ._result import Estimate
from ._tracker import Tracker
from ._witness import Witness, witness

__all__ = ["Estimate", "Tracker", "Witness", "estimate", "witness"]
