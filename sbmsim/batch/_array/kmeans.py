"""The clustering of `partition._kmeans`, for each trial of a batch."""

import math
from typing import Any

from ...partition._kmeans import ROUNDS, SAMPLE, STARTS
from .backend import Backend
from .graph import KMEANS_DRAWS


def cluster(device: Backend, embedding: Any, voted: Any, r: int, keys: Any) -> Any:
    """Labels [trial, item] from embedding[trial, item, dimension]; −1 where not voted on."""
    xp, n = device.xp, voted.shape[1]
    mass = voted.astype(xp.float32)
    length = (embedding * embedding).sum(axis=2) * mass
    typical = length.sum(axis=1, keepdims=True) / xp.maximum(mass.sum(axis=1, keepdims=True), 1)
    points = embedding * (mass / xp.sqrt(length + typical + 1e-30))[:, :, None]

    trial, tries = xp.arange(len(keys))[:, None], 2 + int(math.log(r))
    count = SAMPLE * r + STARTS * r * tries
    draws = device.uniform(keys[:, None], KMEANS_DRAWS + xp.arange(count))
    sample = points, mass
    if n > SAMPLE * r:
        chosen = (draws[:, : SAMPLE * r] * n).astype(xp.int64)
        sample = points[trial, chosen], mass[trial, chosen]
    draws = draws[:, SAMPLE * r :].reshape(-1, STARTS, r, tries)
    runs = [_lloyd(xp, *sample, _spread(xp, *sample, draws[:, k])) for k in range(STARTS)]
    centres, _, costs = (xp.stack(part, axis=1) for part in zip(*runs, strict=True))
    labels = _lloyd(xp, points, mass, centres[trial[:, 0], costs.argmin(axis=1)])[1]
    return xp.where(voted, labels, -1)


def _distances(points: Any, centres: Any) -> Any:
    """Squared, as [trial, point, centre]."""
    squares = (points * points).sum(axis=2)[:, :, None] + (centres * centres).sum(axis=2)[:, None]
    return squares - 2 * (points @ centres.swapaxes(1, 2))


def _spread(xp: Any, points: Any, mass: Any, draws: Any) -> Any:
    """Greedy k-means++, from uniform draws[trial, centre, try]."""
    trial, nearest, centres = xp.arange(len(points)), mass * 1e3, []
    for c in range(draws.shape[1]):
        # Whole numbers add up the same in any order.
        ladder = xp.cumsum((nearest * 2**24).astype(xp.int64), axis=1)
        rung = draws[:, c, : None if c else 1] * ladder[:, -1:]
        picks = (ladder[:, :-1, None] <= rung[:, None]).sum(axis=1)
        tried = points[trial[:, None], picks]
        after = xp.minimum(xp.maximum(_distances(points, tried), 0), nearest[:, :, None])
        best = after.sum(axis=1).argmin(axis=1)
        nearest = after.swapaxes(1, 2)[trial, best]
        centres.append(tried[trial, best])
    return xp.stack(centres, axis=1)


def _lloyd(xp: Any, points: Any, mass: Any, centres: Any) -> tuple[Any, Any, Any]:
    """The centres, the labels and the summed squared distance."""
    labels, going = xp.full(mass.shape, -1), xp.ones(len(points), bool)
    for _ in range(ROUNDS):
        distance = _distances(points, centres)
        labels, before = distance.argmin(axis=2), labels
        going = going & ((labels != before).sum(axis=1) * 1000 > mass.shape[1])
        if not bool(going.any()):
            break
        member = (labels[:, None] == xp.arange(centres.shape[1])[:, None]) * mass[:, None]
        sizes = member.sum(axis=2, keepdims=True)
        moved = member @ points / xp.maximum(sizes, 1)
        centres = xp.where(going[:, None, None] & (sizes > 0), moved, centres)
    return centres, labels, (distance.min(axis=2) * mass).sum(axis=1)
