import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from reference import design_example, graphs, models, vote_array
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

import sbmsim as sbm
from sbmsim._base.random import streams
from sbmsim._base.threads import thread_limit
from sbmsim.mixing._scores import as_pairs
from sbmsim.partition import _spectral, _tiles
from sbmsim.partition._bethe import bethe_operator
from sbmsim.partition._eigen import eigenpairs_and_lowest, top_eigenpairs

METHODS = [sbm.spectral, sbm.adjacency_spectral, partial(sbm.adjacency_spectral, normalize=True)]
each_method = pytest.mark.parametrize("method", METHODS, ids=["bethe", "adjacency", "normalised"])
HALVES = np.repeat([0, 1], 3)
TRIANGLES = np.where(HALVES[:, None] == HALVES, 1.0, -1.0)


@each_method
@pytest.mark.parametrize("r", [2, None])
@pytest.mark.parametrize("scale", [1, 1e-3, 1e-200, 1e200])
def test_two_triangles(method, r, scale):
    assert sbm.ari(method(TRIANGLES * scale, r, 0), HALVES) == 1


@each_method
def test_bad_matrices_are_refused_by_pair(method):
    scores = TRIANGLES.copy()
    scores[4, 1] = np.nan
    with pytest.raises(ValueError, match=r"pair \(4, 1\) is NaN"):
        method(scores, 2)
    scores[4, 1] = 3
    with pytest.raises(ValueError, match=r"symmetric, but \(1, 4\) is -1 and \(4, 1\) is 3"):
        method(sparse.coo_array(scores), 2)
    with pytest.raises(ValueError, match="square"):
        method(np.ones((2, 3)), 2)
    with pytest.raises(ValueError, match="r = 7 classes"):
        method(TRIANGLES, 7)


@each_method
def test_two_cliques_and_a_stray_pair(method):
    scores = linalg.block_diag(np.ones((10, 10)), np.ones((10, 10)), np.ones((2, 2)))
    scores[9, 10] = scores[10, 9] = 1
    assert sbm.ari(method(scores, 2, 0)[:20], np.repeat([0, 1], 10)) == 1


@each_method
def test_degenerate_inputs_get_labels(method):
    for n, r in itertools.product([2, 5, 300], [2, None]):
        assert method(np.zeros((n, n)), r, 0).tolist() == [-1] * n
        assert set(method(np.ones((n, n)), r, 0)) <= {0, 1}
    assert set(method(TRIANGLES, 6, 0)) <= set(range(6))
    assert method(TRIANGLES, 1, 0).tolist() == [0] * 6


@each_method
def test_the_storage_of_a_matrix_changes_nothing(method):
    scores = sbm.mix(sbm.graph_model(400, 3, 16, 5).sample(0)[0])
    wide = scores.matrix.copy()
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    forms = [wide, sparse.csc_matrix(wide), wide.toarray() > 0, scores.toarray()]
    for form in forms:
        np.testing.assert_array_equal(method(form, 3, 0), method(scores, 3, 0))


def test_an_item_with_no_votes_is_marked():
    rows = [(i, j, "a0", int(i // 3 == j // 3)) for i, j in itertools.combinations(range(6), 2)]
    frame = pd.DataFrame(rows, columns=["i", "j", "annotator", "vote"])
    votes, model = sbm.Votes.from_frame(frame, range(7)), sbm.Model(7, 2, [sbm.Annotator(0.9, 0.1)])
    found = [method(sbm.mix(votes), 2, 0) for method in METHODS]
    for labels in [*found, sbm.belief_propagation(votes, model, 0)]:
        assert labels[6] == -1
        assert sbm.ari(labels[:6], HALVES) == 1


@settings(max_examples=15)
@given(st.integers(2, 6), st.integers(0, 999), st.floats(1e-6, 1e6))
def test_relabelling_and_scaling_change_nothing_well_above_threshold(r, seed, scale):
    """Recovery is exact but for a chance below 1e-8."""
    crowd = [sbm.Annotator(0.95, 0.05, 0.8), sbm.Annotator(0.05, 0.9, 0.8)]
    model = sbm.Model(40 * r, r, crowd)
    votes, truth = model.sample(seed)
    order = np.random.default_rng(seed).permutation(model.n)
    shuffled = sbm.Votes.from_frame(votes.to_frame().iloc[::-1], items=order)
    scores = sbm.mix(shuffled, [-scale, scale])
    for method in METHODS:
        assert sbm.ari(method(scores, r, seed), truth[order]) == 1
    assert sbm.ari(sbm.belief_propagation(shuffled, model, seed), truth[order]) == 1


@pytest.mark.filterwarnings("ignore:belief propagation did not converge")
@settings(max_examples=150)
@given(models(n=st.integers(5, 150)), st.integers(0, 99))
def test_any_model_gets_valid_labels(model, seed):
    votes, _ = model.sample(seed)
    scores = sbm.mix(votes, calibration="llr", model=model)
    bp = sbm.belief_propagation(votes, model, seed, max_sweeps=30)
    for labels in (sbm.spectral(scores, model.r, seed), bp):
        assert labels.shape == (model.n,)
        assert set(labels) <= set(range(-1, model.r))


@pytest.mark.parametrize(
    ("model", "wanted"),
    [
        (sbm.graph_model(200, 4, 16, 3), 3),
        (sbm.graph_model(5000, 2, 3, 1.3), 1),
        (sbm.graph_model(40_000, 2, 6, 1.15), 1),
        (sbm.graph_model(2000, 10, 30, 4), 9),
        (sbm.Model(600, 4, [sbm.Annotator(0.9, 0.1)], sizes=[500, 60, 25, 15]), 3),
    ],
)
def test_the_eigensolver_matches_arpack(model, wanted):
    operator = bethe_operator(as_pairs(sbm.mix(model.sample(0)[0])))
    start, other, weight, u, strength = operator
    upper = sparse.csr_array((weight.astype(float), other, start), shape=(model.n, model.n))

    def times(x):
        return upper @ x + upper.T @ x + strength * u * (u @ x - u * x)

    exact = LinearOperator(upper.shape, times, dtype=float)
    expected, basis = eigsh(exact, wanted, which="LA", v0=np.arange(model.n) % 7 - 3.0)
    values, vectors, converged = top_eigenpairs(operator, wanted, streams(0))
    assert converged
    np.testing.assert_allclose(values, expected[::-1], rtol=5e-3)
    if expected[0] > 1:
        assert linalg.subspace_angles(basis, vectors.T.astype(float)).max() < 0.15


@pytest.mark.parametrize(("r", "wanted"), [(2, 1), (7, 6)])
def test_the_eigensolver_gives_the_same_bits_on_any_number_of_threads(monkeypatch, r, wanted):
    operator = bethe_operator(as_pairs(sbm.mix(sbm.graph_model(3001, r, 20, 2).sample(0)[0])))

    def solved(threads):
        with thread_limit(threads):
            return top_eigenpairs(operator, wanted, streams(0))

    plain = solved(1)
    monkeypatch.setattr(_tiles, "_LARGE", 0)
    tiled = solved(1)
    np.testing.assert_allclose(tiled[0], plain[0], rtol=1e-4)
    assert 0 < np.abs(np.abs(tiled[1]) - np.abs(plain[1])).max() < 1e-3  # by rounding alone
    for threads in (2, 5):
        np.testing.assert_equal(solved(threads), tiled)


def test_an_outlier_below_the_bulk_is_noticed_and_none_is_invented_above():
    """The top value is then inside the bulk, and may be short by a few spacings."""
    model = sbm.Model(500, 2, [sbm.Annotator(0.1, 0.9, 0.5)])
    operator = bethe_operator(as_pairs(sbm.mix(model.sample(0)[0])))
    start, other, weight, u, strength = operator
    upper = sparse.csr_array((weight.astype(float), other, start), shape=(500, 500)).toarray()
    exact = linalg.eigvalsh(upper + upper.T + strength * (np.outer(u, u) - np.diag(u**2)))
    (top,), _, converged, lowest = eigenpairs_and_lowest(operator, 1, streams(0), 0.0)
    assert converged
    assert lowest == pytest.approx(exact[0], rel=5e-3)
    assert exact[-1] - 3 * 500 ** (-2 / 3) < top < exact[-1] + 1e-5


def test_rounding_invents_no_eigenvalue_below_the_spectrum():
    """Few strong eigenvectors in a wide block make the filtered vectors nearly parallel."""
    for seed in range(40):
        scores = sbm.mix(sbm.graph_model(200, 3, 80, 20).sample(seed)[0])
        operator = bethe_operator(as_pairs(scores))
        assert eigenpairs_and_lowest(operator, 11, streams(seed), 0.0)[3] > -1.1


def test_the_operator_has_the_bethe_hessians_definition():
    scores = sbm.mix(sbm.graph_model(150, 2, 12, 3).sample(0)[0]).toarray()
    off = ~np.eye(150, dtype=bool)
    s = (scores - scores[off].mean()) * off
    explained = s.sum(axis=1) ** 2 / 149
    degree = np.sum(s**2, axis=1) - explained
    x = np.sqrt((degree @ degree - np.sum(s**4)) / degree.sum())
    diagonal = 1 + np.sum(s**2 / (x**2 - s**2), axis=1) - explained / x**2
    expected = linalg.eigvalsh(x * s / (x**2 - s**2), np.diag(diagonal))[-1]
    values = top_eigenpairs(bethe_operator(as_pairs(scores)), 1, streams(0))[0]
    assert values[0] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize("r", [2, 3, 7, 12])
def test_r_is_found_when_not_told(method, r):
    """Each eigenvalue is far from the bulk's edge: false alarms below 1e-3."""
    votes, truth = sbm.graph_model(3000, r, 40, 10).sample(0)
    labels = method(sbm.mix(votes), rng=0)
    assert labels.max() + 1 == r
    assert sbm.overlap(labels, truth) > 0.99


def test_noise_is_one_class():
    """At about 1% a sample, more than 4 of 30 has a chance of 1e-5."""
    model = sbm.Model(3000, 2, [sbm.Annotator(0.5, 0.5, 0.002)])
    assert sum(sbm.spectral(sbm.mix(model.sample(s)[0]), rng=s).max() > 0 for s in range(30)) <= 4


@pytest.mark.parametrize("offset", [50, -50, 1e6])
def test_a_few_unlisted_pairs_among_scores_far_from_zero_change_nothing(offset):
    """An item's summed score is 20 standard deviations from the other class's."""
    truth, noise = np.arange(400) % 2, np.triu(np.random.default_rng(0).normal(size=(400, 400)))
    scores = offset + 2 * (truth[:, None] == truth) + noise + noise.T
    scores[0, 1:4] = scores[1:4, 0] = 0
    scores[5, 6] = scores[6, 5] = -offset
    assert sbm.ari(sbm.spectral(scores, 2, 0), truth) == 1


def test_a_few_huge_scores_do_not_capture_the_spectrum():
    """Overlap is about 0.93 ± 0.01: false alarms below 1e-6."""
    votes, truth = sbm.graph_model(3000, 2, 8, 3.5).sample(0)
    scores = sbm.mix(votes).matrix.tolil()
    scores[0, 1] = scores[1, 0] = scores[1, 2] = scores[2, 1] = 1e6
    assert sbm.overlap(sbm.spectral(scores, 2, 0), truth) > 0.85


@pytest.mark.parametrize(
    ("model", "lag"),
    [
        (sbm.graph_model(10**5, 2, 3, 1.2), 0.06),
        (sbm.graph_model(10**5, 2, 3, 1.5), 0.06),
        (sbm.graph_model(10**5, 2, 3, 2), 0.06),
        (sbm.graph_model(10**5, 2, 3, 3), 0.06),
        (sbm.graph_model(10**5, 4, 16, 1.2), 0.12),
        (sbm.graph_model(10**5, 4, 16, 1.6), 0.12),
        (design_example(10**5), 0.06),
        (graphs(10**5, (2, 0.4), (7, 3.5), (24, 17)), 0.06),
        (graphs(10**5, (14, 4), (16, 8), (20, 10), r=4), 0.12),
    ],
)
def test_overlap_reaches_density_evolution(model, lag):
    """False alarms: about 2% at τ = 1.2, and below 1e-4 elsewhere, where samples vary far less."""
    seeds = 8 if sbm.theory.ks_ratio(model) < 1.55 else 3
    limit = sbm.theory.predicted_overlap(model, population=60_000)
    assert sbm.simulate(model, "bp", seeds, 0).overlap.mean() == pytest.approx(limit, abs=0.02)
    assert sbm.simulate(model, "spectral", seeds, 0).overlap.mean() == pytest.approx(limit, abs=lag)


@pytest.mark.parametrize(
    "model",
    [
        sbm.Model(1000, 2, [sbm.Annotator(0.525, 0.475)]),
        graphs(20_000, (1, 7)),
        sbm.Model(
            10_000, 3, [sbm.Annotator(0.7, 0.3, 2e-3)] * 4, correlation=0.5, shared_pairs=True
        ),
        sbm.graph_model(3000, 30, 30, 10),
    ],
    ids=["dense", "disassortative", "correlated", "thirty classes"],
)
def test_belief_propagation_is_bayes_optimal_elsewhere_too(model):
    """The tolerance is over four standard errors: false alarms below 1e-4."""
    expected = sbm.theory.predicted_overlap(model, population=5000)
    assert sbm.simulate(model, "bp", 10, 0).overlap.mean() == pytest.approx(expected, abs=0.025)


def test_belief_propagation_is_exact_on_a_tree():
    """With unequal priors, its labels are the modes of the posterior summed by brute force."""
    model = sbm.Model(10, 3, [sbm.Annotator(0.9, 0.2, 0.5)], sizes=[5, 3, 2])
    states = np.array(list(itertools.product(range(3), repeat=10)))
    for seed in range(5):
        rng = np.random.default_rng(seed)
        child = np.arange(1, 10)
        frame = pd.DataFrame(
            {"i": rng.integers(child), "j": child, "vote": rng.integers(2, size=9)}
        )
        votes = sbm.Votes.from_frame(frame, unlisted="abstain")
        posterior = np.array([0.5, 0.3, 0.2])[states].prod(axis=1)
        for i, j in zip(frame.i, frame.j, strict=True):
            yes = np.where(states[:, i] == states[:, j], 0.9, 0.2)
            posterior *= yes if vote_array(votes)[i, j, 0] else 1 - yes
        expected = [np.bincount(column, posterior).argmax() for column in states.T]
        assert sbm.belief_propagation(votes, model, 0).tolist() == expected


@pytest.mark.parametrize(("n", "r", "degree"), [(1000, 4, 60), (5000, 4, 16), (2000, 5, 30)])
def test_items_that_share_a_prior_get_the_beliefs_that_their_own_would_give(n, r, degree):
    """Features that say nothing make the sweep compute every item's prior afresh."""
    shared = sbm.graph_model(n, r, degree, 2)
    own = replace(shared, features=1e-18)
    votes, truth = own.sample(0)
    first, second = (sbm.posterior(votes, model, start=truth) for model in (shared, own))
    assert np.abs(first - second).max() < 1e-4


def test_unequal_classes_are_recovered():
    """Both means are many standard errors above their bounds: false alarms below 1e-6."""
    model = sbm.Model(2000, 5, [sbm.Annotator(0.9, 0.1, 0.03)], sizes=sbm.zipf_sizes(2000, 5))
    assert sbm.simulate(model, "spectral", 5, 0).overlap.mean() > 0.95
    assert sbm.simulate(model, "bp", 5, 0).overlap.mean() > 0.99


@pytest.mark.parametrize("sizes", [[500, 30, 20], [500, 60, 25, 15]])
def test_small_classes_survive_beside_a_dominant_one(sizes):
    """Splitting the large class gives an ARI under 0.4, in under one trial of five: false alarms
    below 1e-3.
    """
    model = sbm.Model(sum(sizes), len(sizes), [sbm.Annotator(0.9, 0.1)], sizes=sizes)
    assert sbm.simulate(model, "spectral", 21, 0).ari.median() > 0.98
    assert sbm.spectral(sbm.mix(model.sample(0)[0]), rng=0).max() + 1 == len(sizes)


def test_an_iteration_that_did_not_converge_says_so(monkeypatch):
    model = design_example(2000)
    votes, truth = model.sample(0)
    with pytest.warns(sbm.ConvergenceWarning, match="belief propagation did not converge"):
        sbm.belief_propagation(votes, model, 0, max_sweeps=2)
    monkeypatch.setattr(_spectral, "spectral_labels", lambda *_: (truth, False))
    with pytest.warns(sbm.ConvergenceWarning, match="eigensolver did not converge"):
        sbm.spectral(sbm.mix(votes), 2, 0)


def links_of(model, *cliques):
    votes, truth = model.sample(0)
    return sparse.block_diag([sbm.mix(votes).matrix, *(1 - np.eye(k) for k in cliques)]), truth


@pytest.mark.parametrize("cliques", [[5], [12], [7] * 30])
def test_stray_cliques_take_no_class(cliques):
    model = sbm.graph_model(5000, 2, 4, 2.5)
    (clean, truth), (links, _) = links_of(model), links_of(model, *cliques)
    expected = sbm.ari(sbm.spectral(clean, 2, 0), truth)
    assert sbm.ari(sbm.spectral(links, 2, 0)[:5000], truth) > expected - 0.02 > 0.6


@pytest.mark.parametrize("r", [2, None])
def test_classes_that_link_only_across_are_found(r):
    """The overlap is 0.83 ± 0.01: false alarms below 1e-6."""
    links, truth = links_of(graphs(10_000, (0, 4)))
    assert sbm.overlap(sbm.spectral(links, r, 0), truth) > 0.76


@pytest.mark.parametrize(
    "model",
    [
        sbm.Model(5000, 2, [sbm.Annotator(0.9, 0.1, 0.01)], sizes=[4900, 100]),
        sbm.Model(6000, 3, [sbm.Annotator(0.8, 0.2, 0.004)], sizes=[0.6, 0.3, 0.1]),
        replace(graphs(6000, (20, 4)), sizes=[0.9, 0.1]),
        replace(sbm.graph_model(6000, 3, 8, 3), degrees=np.resize([1, 1, 1, 2, 9], 6000)),
    ],
)
def test_small_classes_and_hubs_cost_spectral_little(model):
    """Against belief propagation on the same votes. False alarms: about 1e-3."""
    spectral, bayes = (sbm.simulate(model, name, 3, 0).ari.median() for name in ("spectral", "bp"))
    assert spectral > bayes - 0.05


@pytest.mark.parametrize(
    ("p", "q", "sizes"), [(0.01, 2e-4, [0.9, 0.1]), (0.05, 5e-4, [0.49, 0.49, 0.02])]
)
def test_a_small_class_with_few_links_is_counted_and_hubs_are_not(p, q, sizes):
    model = sbm.Model(3000, len(sizes), [sbm.Annotator(p, q)], sizes=sizes)
    links, truth = links_of(model)
    assert sbm.misclustering(sbm.spectral(links, rng=0), truth) < 0.012
    hubs, _ = links_of(replace(model, sizes=None, degrees=np.resize([1, 1, 4], 3000)))
    assert sbm.spectral(hubs, rng=0).max() + 1 == len(sizes)


def test_beliefs_that_circle_answer_early_and_as_they_would_have_later():
    model = sbm.graph_model(500, 4, 16, 1.15)
    votes, _ = model.sample(0)
    with pytest.warns(sbm.ConvergenceWarning):
        early = sbm.posterior(votes, model, 0, max_sweeps=100)
    with pytest.warns(sbm.ConvergenceWarning):
        unlimited = sbm.posterior(votes, model, 0, max_sweeps=10**9)
    assert np.array_equal(early, unlimited)
