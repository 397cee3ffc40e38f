"""Three views of small grey images, which fail in different ways."""

import numpy as np
from scipy import ndimage

from .._base.checks import Array

_DIRECTIONS, _CELLS, _SIDE = 8, 4, 14


def image_views(images: Array) -> dict[str, Array]:
    """Blurred pixels, 14 by 14; histograms of edge directions; and sums of rows and columns."""
    pixels = _pooled(np.asarray(images, np.float32), _SIDE, 0.7)
    return pixel_views(pixels - pixels.min((1, 2), keepdims=True))


def pixel_views(pixels: Array) -> dict[str, Array]:
    down, across = np.gradient(pixels, axis=(1, 2))
    angle, size = np.arctan2(down, across), np.hypot(down, across)
    turns = np.arange(_DIRECTIONS, dtype=np.float32) * 2 * np.pi / _DIRECTIONS
    edges = [_pooled(size * np.maximum(np.cos(angle - t), 0) ** 4, _CELLS, 0.5) for t in turns]
    return {
        "pixels": pixels.reshape(len(pixels), -1),
        "edges": np.stack(edges, 1).reshape(len(pixels), -1),
        "profile": np.hstack([pixels.sum(1), pixels.sum(2)]),
    }


def jiggled(images: Array, rng: np.random.Generator, turn: float, shift: float) -> Array:
    """Each turned about its centre and moved, by normal amounts: in radians, and of its side."""
    count, *shape = images.shape
    centre = (np.array(shape)[:, None, None] - 1) / 2
    y, x = np.indices(shape) - centre
    angle = rng.normal(0, turn, (count, 1, 1))
    down, across = centre[:, None] + rng.normal(0, shift * shape[0], (2, count, 1, 1))
    rows, columns = np.cos(angle) * y - np.sin(angle) * x, np.sin(angle) * y + np.cos(angle) * x
    which = np.broadcast_to(np.arange(count)[:, None, None], rows.shape)
    return ndimage.map_coordinates(images, [which, rows + down, columns + across], order=1)


def _pooled(images: Array, side: int, blur: float) -> Array:
    """Gaussian averages round the centres of side × side cells. `blur` is in cells."""

    def weights(length: int) -> Array:
        gaps = (np.arange(length) + 0.5) * side / length - (np.arange(side)[:, None] + 0.5)
        bumps = np.exp(-((gaps / max(blur, 0.5 * side / length)) ** 2) / 2)
        return (bumps / bumps.sum(1, keepdims=True)).astype(np.float32)

    return weights(images.shape[1]) @ images @ weights(images.shape[2]).T
