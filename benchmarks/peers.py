"""What a researcher would write with NumPy, SciPy and scikit-learn. Nothing here calls sbmsim."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

Crowd = Sequence[tuple[float, float, float]]  # p, q, rate


def _pairs(
    truth: np.ndarray, within: float, across: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw pairs at the greater chance, drop repeats, and thin them."""
    n, most = len(truth), max(within, across)
    i, j = rng.integers(n, size=(2, rng.poisson(-np.log1p(-most) * n * n / 2)))
    i, j = np.divmod(np.unique((np.minimum(i, j) * n + np.maximum(i, j))[i != j]), n)
    keep = rng.random(len(i)) * most < np.where(truth[i] == truth[j], within, across)
    return i[keep], j[keep]


def sample(
    n: int, r: int, crowd: Crowd, rng: np.random.Generator
) -> tuple[sparse.csr_array, np.ndarray]:
    """One graph's adjacency matrix, or abstaining annotators' best scores; and the truth."""
    truth = rng.permutation(n) % r
    if crowd[0][2] == 1:
        i, j = _pairs(truth, *crowd[0][:2], rng)
        upper = sparse.csr_array((np.ones(len(i)), (i, j)), shape=(n, n))
        return upper + upper.T, truth
    parts = []
    for p, q, rate in crowd:
        i, j = _pairs(truth, rate, rate, rng)
        yes = rng.random(len(i)) < np.where(truth[i] == truth[j], p, q)
        parts.append((np.where(yes, np.log(p / q), np.log((1 - p) / (1 - q))), i, j))
    ratio, i, j = map(np.concatenate, zip(*parts, strict=True))
    upper = sparse.csr_array((ratio, (i, j)), shape=(n, n))
    upper.data = np.expm1(upper.data) / (np.expm1(upper.data) + r)
    return upper + upper.T, truth


def bethe_hessian(scores: sparse.csr_array, r: int, rng: np.random.Generator) -> np.ndarray:
    n = scores.shape[0]
    x = np.sqrt(np.sum(scores.data**2) / n)
    weight = scores.copy()
    weight.data = scores.data / (x**2 - scores.data**2)
    hessian = sparse.diags_array(1 + (weight * scores).sum(axis=1)) - x * weight
    # Centred scores have r − 1 negative directions. A graph also has its degrees'.
    wanted = r - 1 if scores.data.min() < 0 else r
    values, vectors = eigsh(hessian, wanted, which="SA", v0=rng.normal(size=n))
    return _kmeans(vectors[:, np.argsort(values)[1 - r :]], r, rng)


def regularised_laplacian(graph: sparse.csr_array, r: int, rng: np.random.Generator) -> np.ndarray:
    degree = graph.sum(axis=1)
    scale = sparse.diags_array(1 / np.sqrt(degree + degree.mean()))
    matrix = (scale @ graph @ scale).astype(np.float32)
    start = rng.normal(size=len(degree)).astype(np.float32)
    values, vectors = eigsh(matrix, r, which="LA", tol=1e-3, v0=start)
    return _kmeans(scale @ vectors[:, np.argsort(values)[:-1]], r, rng)


def _kmeans(points: np.ndarray, r: int, rng: np.random.Generator) -> np.ndarray:
    return KMeans(r, n_init=3, random_state=rng.integers(2**31)).fit_predict(points)


def trial(n: int, r: int, crowd: Crowd, rng: np.random.Generator) -> float:
    scores, truth = sample(n, r, crowd, rng)
    return adjusted_rand_score(truth, bethe_hessian(scores, r, rng))
