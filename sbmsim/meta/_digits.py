"""Real images that need no download: scikit-learn's digits, under shifts."""

import numpy as np

from .._base.random import Rng
from ._domains import Domains
from ._images import jiggled


def digit_domains(rng: Rng = 0) -> Domains:
    """Alpaydin and Kaynak's 1,797 handwritten digits, dealt into five domains that share no image.

    They are "plain", "noisy", "moved", "turned", and "covered", which loses a square of pixels.
    """
    from sklearn.datasets import load_digits

    rng, digits = np.random.default_rng(rng), load_digits()
    images = digits.images
    down, across = (np.arange(8) - rng.integers(1, 6, (2, len(images), 1))) // 2 == 0
    versions = {
        "plain": images,
        "noisy": images + rng.normal(0, 4, images.shape),
        "moved": jiggled(images, rng, 0, 0.045),
        "turned": jiggled(images, rng, 0.25, 0),
        "covered": images * ~(down[:, :, None] & across[:, None]),
    }
    dealt = rng.permutation(len(images)) % len(versions)
    shown = np.stack(list(versions.values()))[dealt, np.arange(len(images))]
    return Domains({"digit": shown}, np.array(list(versions))[dealt], digits.target)
