from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._base import intervals
from .._base.checks import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import QuadMesh

NAMED = "named"  # the id of axes whose x stands for its nearest tick's label
_MARKERS = "osD^vPX<>"


def measured(
    ax: Axes,
    frame: pd.DataFrame,
    x: str,
    y: str,
    by: str | None = None,
    *,
    label: str | None = None,
    **style: Any,
) -> None:
    """The mean of column y at each x, with a 95% interval, and a series for each value of `by`.

    With `by`, `label` is a format such as "n = {:,}". A y of 0s and 1s gets a binomial interval.
    """
    if label is None:
        label = y if by is None else f"{by} = {{}}"
    for key, rows in [(None, frame)] if by is None else frame.groupby(by, sort=False):
        points = {at: intervals.mean(values, false_alarm=0.05) for at, values in rows.groupby(x)[y]}
        mean, low, high = np.array(list(points.values())).T
        bars = np.nan_to_num([mean - low, high - mean], posinf=0)
        look: dict[str, Any] = {
            "marker": _MARKERS[len(ax.containers) % len(_MARKERS)],
            "linestyle": "none",
        }
        look |= {"markersize": 4, "elinewidth": 1, "capsize": 2} | _spelled_out(style)
        ax.errorbar(list(points), mean, bars, label=label.format(key) if by else label, **look)
    ax.set(xlabel=ax.get_xlabel() or x, ylabel=ax.get_ylabel() or y)


def groups(ax: Axes, frame: pd.DataFrame, x: str, y: str, by: str | None = None) -> None:
    """As `measured`, for an x of names. They keep their order, and series stand side by side."""
    codes, names = pd.factorize(frame[x])
    series = np.zeros(len(frame)) if by is None else pd.factorize(frame[by])[0]
    places = codes + (series - series.max() / 2) * min(0.2, 0.7 / (series.max() + 1))
    measured(ax, frame.assign(**{x: places}), x, y, by, label="{}" if by else None)
    ax.set_xticks(range(len(names)), map(str, names), parse_math=False)
    longest = max(len(line) for name in names for line in f"{name} ".splitlines())
    if longest * len(names) > 0.15 * ax.bbox.width * 100 / ax.figure.dpi:  # 15 letters an inch
        for label in ax.get_xticklabels():
            label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    ax.set(xlim=(-0.5, len(names) - 0.5), gid=NAMED)


def curve(ax: Axes, x: ArrayLike, y: ArrayLike, label: str, **style: Any) -> None:
    """A prediction: a thin line over the data. A label that starts with _ is not in the legend."""
    look: dict[str, Any] = {"color": "black", "linewidth": 1.1, "zorder": 3}
    ax.plot(x, y, label=label, **look | _spelled_out(style))


def heat(ax: Axes, frame: pd.DataFrame, x: str, y: str, value: str, **style: Any) -> QuadMesh:
    """The mean of column `value` over a grid of x and y. Returns the mesh, for a colour bar."""
    table = frame.pivot_table(value, index=y, columns=x, dropna=False)
    ax.set(xlabel=x, ylabel=y)
    look: dict[str, Any] = {"shading": "nearest", "label": f"_{value}"} | style
    return ax.pcolormesh(table.columns, table.index, table.to_numpy(), **look)


def level_lines(xs: ArrayLike, ys: ArrayLike, heights: Array, level: float) -> list[Array]:
    """Where heights[y, x] crosses the level: lines of (x, y) points. They avoid any NaN."""
    from contourpy import contour_generator

    lines: Any = contour_generator(xs, ys, np.ma.masked_invalid(heights)).lines(level)
    return list(lines)


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _spelled_out(style: dict[str, Any]) -> dict[str, Any]:
    """With `ms` as `markersize` and so on, so that the caller's style replaces ours."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return normalize_kwargs(style, Line2D)
