"""What each calibration makes of a single vote."""

import numpy as np

from .._base.checks import Array, one_of

CALIBRATIONS = ("identity", "sign", "center", "llr", "optimal")

LLR_CAP = 30.0  # the log-likelihood ratio of a vote that one of the two truths rules out


def check_calibration(calibration: str, weights: object) -> None:
    one_of("calibration", calibration, CALIBRATIONS)
    if calibration == "optimal" and weights is not None:
        raise ValueError("calibration 'optimal' scores the whole vote pattern and takes no weights")


def chosen_calibration(calibration: str | None, weights: object) -> str:
    """By default the best score, or "center" if there are weights."""
    if calibration is None:
        return "optimal" if weights is None else "center"
    check_calibration(calibration, weights)
    return calibration


def vote_values(
    calibration: str, links_only: Array, mean: Array, chance: Array | None
) -> tuple[Array, Array]:
    """Each annotator's score for a pair that it does not list, and [k, v]: what vote v adds to it.

    An abstention scores 0. The silence of a source that only lists links scores as its 0-vote.
    `mean` is each annotator's mean vote, and `chance` its (p, q), which only "llr" reads.
    """
    value = np.tile([0.0, 1.0], (len(links_only), 1))
    if calibration == "sign":
        value = 2 * value - 1
    elif calibration == "center":
        value -= mean[:, None]
    elif calibration == "llr":
        assert chance is not None
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.stack([np.log1p(-chance), np.log(chance)], axis=-1)
            value = np.nan_to_num(logs[:, 0] - logs[:, 1], posinf=LLR_CAP, neginf=-LLR_CAP)
    silent = value[:, 0] * links_only
    return silent, value - silent[:, None]
