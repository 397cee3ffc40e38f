from __future__ import annotations

import html
import math
import numbers
import textwrap
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .._base.checks import Array
from ..planted import Model
from ..votes import Votes
from ._strength import more_votes


@dataclass(frozen=True, eq=False, repr=False)
class Fusion:
    """What `fuse` found. The classes mean something only if `found_structure`.

    labels: in the order of `votes.items`, from 0 for the largest class. −1 marks an item with no
        votes.
    confidence: the chance, under the fitted model, that each label is right.
    annotators: by name, p, q, rate, p_se, q_se, the number of votes, and a note on any that is
        inverted, repeats another, or cannot be told from guessing.
    model: those as a Model. A copy has p = q in it, so that it is not counted twice. Other
        dependence is left out, so its τ can be above `ks_ratio`.
    ks_ratio: τ, from how well one pair's votes predict the classes. Above 1, they can be found.
    warnings: what to know before relying on the result.
    """

    labels: Array
    confidence: Array
    annotators: pd.DataFrame
    model: Model
    ks_ratio: float
    found_structure: bool
    warnings: tuple[str, ...]
    _votes: Votes = field(kw_only=True)
    _exponent: float = field(kw_only=True)

    def to_frame(self) -> pd.DataFrame:
        """Columns item, label and confidence."""
        columns = {"item": self._votes.items, "label": self.labels, "confidence": self.confidence}
        return pd.DataFrame(columns)

    def votes_needed(self, accuracy: float = 0.99) -> float:
        """About how many more votes like these would put this share of the voted items right.

        It is 0 if the mean confidence is there already, and infinite if no structure was found.
        """
        if not (isinstance(accuracy, numbers.Real) and 0 < float(accuracy) < 1):
            raise ValueError(f"accuracy must be above 0 and below 1, not {accuracy!r}")
        if not self.found_structure:
            return math.inf
        multiple = more_votes(self.confidence[self.labels >= 0], self._exponent, accuracy)
        return float(np.ceil(multiple * len(self._votes)))

    def _headline(self) -> str:
        if not self.found_structure:
            return "Found no structure."
        return (
            f"{self.model.r:,} classes of {len(self.labels):,} items; mean confidence "
            f"{self.confidence[self.labels >= 0].mean():.3f}; τ = {self.ks_ratio:.3g}."
        )

    def _summary(self) -> list[str]:
        return [self._headline()] * self.found_structure + list(self.warnings)

    def __repr__(self) -> str:
        lines = [textwrap.fill(line, 100) for line in self._summary()]
        return "\n".join([*lines, str(self.annotators)])

    def _repr_html_(self) -> str:
        lines = [f"<p>{html.escape(line)}</p>" for line in self._summary()]
        return "".join(lines) + self.annotators._repr_html_()
