"""Correlation clustering against greedy additive edge contraction, on planted signed graphs."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

import sbmsim as sbm

from .rows import Row, Timing, alternate, race, timed

N, DEGREE, FLIPPED = 10**5, 16, 0.1
LEAST_ARI = 0.88


def planted(size: int, inside: float, seed: int) -> tuple[sparse.csr_array, np.ndarray]:
    """±1 scores on classes of `size` items. About a share `inside` of the pairs is drawn within
    classes, and the rest uniformly.
    """
    rng, count = np.random.default_rng(seed), N * DEGREE // 2
    if size > 1000:  # repeats are rare
        i = rng.integers(N, size=int(inside * count))
        j = i - i % size + rng.integers(size, size=len(i))
    else:
        lower, upper = np.triu_indices(size, 1)
        drawn = rng.choice(N // size * len(lower), int(inside * count), replace=False)
        group, pair = np.divmod(drawn, len(lower))
        i, j = group * size + lower[pair], group * size + upper[pair]
    ends = np.hstack([[i, j], rng.integers(N, size=(2, count - len(i)))])
    name = rng.permutation(N)
    truth = np.argsort(name) // size
    low, high = np.sort(name[ends], axis=0)
    i, j = np.divmod(np.unique((low * N + high)[low < high]), N)
    sign = np.where((truth[i] == truth[j]) ^ (rng.random(len(i)) < FLIPPED), 1.0, -1.0)
    half = sparse.csr_array((sign, (i, j)), shape=(N, N))
    return half + half.T, truth


def edge_contraction() -> Iterator[Row]:
    yield _race("4 classes, pairs drawn uniformly", N // 4, 0, 3)
    yield _race("classes of 20, half the pairs inside", 20, 0.5, 3)


def class_sizes() -> Iterator[Row]:
    for size in (10, 50, 100, 1000, 5000, N // 4):
        yield _race(f"classes of {size:,}, half the pairs inside", size, 0.5, None)


def _race(regime: str, size: int, inside: float, target: float | None) -> Row:
    """Both are given the same SciPy matrix, and timed from there to their labels."""
    samples = [planted(size, inside, seed) for seed in range(3)]
    sbm.correlation_clustering(samples[0][0], 0)  # compile, or load from the cache

    def runner(method: Callable[..., np.ndarray]) -> Callable[[int], Timing]:
        def run(seed: int) -> Timing:
            scores, truth = samples[seed]
            seconds, labels = timed(method, scores, seed)
            return Timing(seconds, sbm.ari(labels, truth))

        return run

    mine, peer = alternate(3, runner(sbm.correlation_clustering), runner(_greedy))
    row = race(f"Correlation clustering, n = 10⁵, {regime}", mine, "bioimage-cpp", peer, target)
    if target is None:
        return row
    goal = f"{row.target}, ARI {LEAST_ARI}"
    return row._replace(target=goal, met=row.met and (mine.ari or 0) >= LEAST_ARI)


def _greedy(scores: sparse.csr_array, seed: int) -> np.ndarray:
    from bioimage_cpp.graph import UndirectedGraph, multicut

    half = sparse.triu(scores, format="coo")
    graph = UndirectedGraph.from_unique_edges(N, np.column_stack(half.coords).astype(np.uint64))
    solver = multicut.GreedyAdditiveMulticut(seed=seed)
    return solver.optimize(multicut.MulticutObjective(graph, half.data))
