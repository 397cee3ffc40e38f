"""The inequalities that the studies state, on models that Hypothesis draws."""

import math

import numpy as np
import pytest
from hypothesis import strategies as st

import sbmsim as sbm
from sbmsim import theory
from sbmsim.testing import Counterexample, check_inequality, models, random_model


def graphs(least, most):
    """Sparse, with 2 to 5 classes and τ in this range."""

    def graph(r, tau, share):
        return sbm.graph_model(10**7, r, tau / share, tau)

    return st.builds(graph, st.integers(2, 5), st.floats(least, most), st.floats(0.05, 1))


def snr(graph):
    return graph.n * theory.paper_snr(graph)


def test_no_mixture_has_more_snr_than_its_best_annotator():
    def best_of(mixtures):
        return lambda model: max(theory.paper_snr(model, w) for w in mixtures(len(model.names)))

    mixed = best_of(lambda K: np.random.default_rng(0).dirichlet(np.ones(K), 5))
    check_inequality(mixed, best_of(np.eye), models(inverted=False))


def test_on_one_graph_the_snr_is_between_tau_and_r_tau():
    check_inequality(theory.ks_ratio, snr, graphs(0.1, 9), tolerance=1e-4)
    check_inequality(snr, lambda graph: graph.r * theory.ks_ratio(graph), graphs(0.1, 9))


def test_no_calibration_has_more_tau_than_the_best_score():
    def rivals(model):
        return max(theory.ks_ratio(model, None, how) for how in ("llr", "sign", "center"))

    crowds = st.builds(random_model, st.just(1000), st.floats(0.1, 4), st.integers(0, 10**6))
    check_inequality(rivals, theory.ks_ratio, crowds)


def test_the_exponential_bound_holds_from_twice_the_threshold_and_not_below_it():
    def error(graph):
        return (1 - theory.predicted_overlap(graph, population=2000)) * (1 - 1 / graph.r)

    def bound(graph):
        (one,) = graph.annotators
        return (graph.r - 1) * math.exp(-snr(graph) / (1 + math.sqrt(one.q / one.p)) ** 2)

    check_inequality(error, bound, graphs(2, 4), examples=25)
    with pytest.raises(Counterexample):
        check_inequality(error, bound, graphs(0.5, 0.99))


@pytest.mark.parametrize("seed", range(20))
def test_a_random_model_has_the_ratio_asked_for(seed):
    model = random_model(10**7, 1.7, seed, r=(2, 5), K=(1, 3))
    assert theory.ks_ratio(model) == pytest.approx(1.7, rel=1e-3)
    assert all(0.3 <= one.p - one.q <= 0.8 for one in model.annotators)
    assert model.r <= 5
    assert len(model.annotators) <= 3
