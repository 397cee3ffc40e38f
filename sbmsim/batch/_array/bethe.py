"""The operator of `partition._bethe`, for each trial of a batch."""

from typing import Any, NamedTuple

from ...partition._bethe import CLIPS, HEADROOM
from .backend import Backend, over_items
from .graph import Graph


class Operators(NamedTuple):
    graph: Graph
    weight: Any
    u: Any  # [trial, item, 1]
    strength: Any  # [trial, 1, 1]


def bethe_operators(device: Backend, graph: Graph) -> Operators:
    xp, n, trial = device.xp, graph.n, graph.row // graph.n
    size = xp.abs(graph.excess)
    # One batch's extremes serve as the limits of the search; each trial finds its own level.
    top = float(size.max()) if len(size) else 0.0
    least = float(xp.where(size > 0, size, top).min()) if top else 1.0
    level = xp.full(len(graph.voted), top or 1.0)

    def per_item(values: Any) -> Any:
        return device.row_sums(graph.start, values).reshape(-1, n)

    def per_entry(values: Any) -> Any:
        return values.astype(xp.float32)[trial]

    unlisted = n - 1 - xp.diff(graph.start).reshape(-1, n)
    for _ in range(CLIPS):
        s = xp.clip(graph.excess / per_entry(level), -1, 1)
        mean = per_item(s).sum(axis=1) / (n * (n - 1))
        s = s - per_entry(mean)
        explained = (per_item(s) - unlisted * mean[:, None]) ** 2 / (n - 1)
        degree = per_item(s * s) + unlisted * mean[:, None] ** 2 - explained
        fourth = per_item(s * s * s * s) + unlisted * mean[:, None] ** 4
        growth = (degree**2 - fourth).sum(axis=1) / xp.maximum(degree.sum(axis=1), 1e-300)
        x = xp.sqrt(xp.maximum(growth, 0))
        reach = xp.maximum(_greatest(xp, xp.abs(s), graph).astype(xp.float64), xp.abs(mean))
        open_ = (reach > (HEADROOM + 0.01) * x) & (level > least)
        if not bool(open_.any()):
            break
        factor = xp.maximum(HEADROOM * x / xp.maximum(reach, 1e-300), 0.25)
        level = xp.where(open_, xp.maximum(level * factor, least), level)
    x = xp.maximum(xp.maximum(x, reach / HEADROOM), 1e-6)

    idle_w, idle_d = -x * mean / (x**2 - mean**2), mean**2 / (x**2 - mean**2)
    ratio = s / (per_entry(x**2) - s * s)
    diagonal = 1 + per_item(s * ratio) + unlisted * idle_d[:, None] - explained / x[:, None] ** 2
    u = (diagonal**-0.5).astype(xp.float32)
    weight = (per_entry(x) * ratio - per_entry(idle_w)) * u.ravel()[graph.row]
    weight = weight * u.ravel()[graph.column]
    return Operators(graph, weight, u[:, :, None], idle_w.astype(xp.float32)[:, None, None])


def multiply(device: Backend, operators: Operators, x: Any) -> Any:
    """N x, for x[trial, item, vector]."""
    graph, weight, u, strength = operators
    flat = x.reshape(-1, x.shape[2])
    listed = device.product(graph.start, graph.column, weight, flat).reshape(x.shape)
    along = u * x
    return listed + strength * u * (over_items(device.xp, along) - along)


def _greatest(xp: Any, values: Any, graph: Graph) -> Any:
    """Of each trial's non-negative values. Item by item first, so that few threads meet."""
    out = xp.zeros(graph.voted.size, xp.float32)
    xp.maximum.at(out, graph.row, values)
    return out.reshape(-1, graph.n).max(axis=1)
