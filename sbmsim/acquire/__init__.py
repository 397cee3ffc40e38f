"""Which votes to pay for: rates within a budget, and the next pairs to ask about."""

from ._budget import Purchase, best_rates, least_budget
from ._query import next_pairs
from ._refit import refit

__all__ = ["Purchase", "best_rates", "least_budget", "next_pairs", "refit"]
