"""Diagrams, thresholds and the explorer."""

import math
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit, lambertw, ndtr

import sbmsim as sbm
from sbmsim.phase import Explorer, diagram, prediction, threshold
from sbmsim.phase._allocate import interval
from sbmsim.phase._crossing import Span, crossing
from sbmsim.phase._diagram import _measure
from sbmsim.plot._export import plotted

GRID = {"degree": np.linspace(1, 12, 8), "p": np.linspace(0.65, 0.95, 7)}


def voter(degree, p, n=400):
    """τ = degree × (2p − 1)²."""
    return sbm.Model(n, 2, [sbm.Annotator(p, 1 - p, degree / n)])


def pair(w, degree):
    crowd = [sbm.Annotator(0.9, 0.1, degree / 400), sbm.Annotator(0.5, 0.5, degree / 400)]
    return sbm.Model(400, 2, crowd), [w, 1 - w]


def drawn(found, *arguments):
    figure = Figure()
    found.plot(figure.subplots(), *arguments)
    return plotted(figure)


@pytest.fixture(scope="module")
def found():
    return diagram(voter, GRID, trials=12, jobs=1)


def test_the_boundary_lies_at_the_threshold_and_gets_the_trials(found):
    """Over 30 seeds the boundary's mean τ was 0.866 ± 0.014, so a false alarm is below 1e-6."""
    boundary, frame = found.boundary, found.frame
    assert np.mean(boundary.degree * (2 * boundary.p - 1) ** 2) == pytest.approx(0.9, abs=0.12)
    near = (frame.degree * (2 * frame.p - 1) ** 2).between(0.5, 1.6)
    assert frame.trials[near].mean() > 4 * frame.trials[~near].mean()
    assert frame.trials.sum() == found.trials_run <= 12 * len(frame)
    assert (frame.low <= frame.overlap).all()
    assert (frame.overlap <= frame.high).all()


def test_the_plot_holds_the_means_and_the_predicted_line(found):
    points = drawn(found)
    line = points[points.series == "threshold, τ = 1"]
    assert len(line) > 5
    np.testing.assert_allclose(line.x * (2 * line.y - 1) ** 2, 1, atol=0.03)
    cells = points[points.series == "overlap"].sort_values(["y", "x"])
    np.testing.assert_allclose(cells.value, found.frame.overlap)
    assert drawn(found, "trials").value.sum() == found.trials_run


def test_weights_move_the_boundary_and_have_their_own_prediction():
    """At w = 0 the votes are noise, with a mean overlap of 0.04 ± 0.015: false alarms < 1e-6."""
    grid = {"w": [0, 0.5, 1], "degree": [1, 2.5, 8]}
    found = diagram(pair, grid, trials=4, adaptive=False, jobs=1)
    overlap = found.frame.set_index(["w", "degree"]).overlap
    assert overlap[0, 8] < 0.2 < 0.8 < overlap[1, 8]
    assert {"threshold, τ(w) = 1", "the same, at the best w"} <= set(drawn(found).series)


def test_a_stopped_diagram_resumes_with_the_same_result_on_other_workers(tmp_path, monkeypatch):
    def method(votes, r, rng):
        return sbm.spectral(sbm.mix(votes), r, rng)

    def run(**options):
        return diagram(voter, {"degree": [1, 3, 9], "p": [0.7, 0.9]}, method, **options)

    def failing(*arguments):
        if len(calls) == 20:
            raise KeyboardInterrupt
        calls.append(1)
        return spectral(*arguments)

    calls, spectral, store = [], sbm.spectral, tmp_path / "store.sqlite"
    with monkeypatch.context() as patch:
        patch.setattr(sbm, "spectral", failing)
        with pytest.raises(KeyboardInterrupt):
            run(store=store, jobs=1)
    resumed, whole = run(store=store, jobs=2), run(jobs=1)
    pd.testing.assert_frame_equal(resumed.frame, whole.frame)
    assert 12 <= resumed.trials_reused <= 20
    assert run(store=store).trials_run == 0
    assert not run(seed=1, jobs=1).frame.equals(whole.frame)


def test_cells_without_a_model_stay_blank():
    def family(a, b):
        return sbm.Model(200, 2, [sbm.Annotator(a / 200, b / 200)]) if a > b else None

    found = diagram(family, {"a": [2, 6, 20], "b": [1, 4, 30]}, metric="exact", level=0.5, jobs=1)
    assert list(zip(found.frame.a, found.frame.b, strict=True)) == [
        (2, 1),
        (6, 1),
        (20, 1),
        (6, 4),
        (20, 4),
    ]
    assert drawn(found).value.notna().sum() == 5


def test_intervals_hold_though_the_data_chose_the_trials():
    """About 2,000 intervals that each miss with chance at most 5%: false alarms below 1e-4."""
    means, rng, missed = np.tile(np.linspace(0, 0.5, 12), 12), np.random.default_rng(0), []

    def run(title, blocks):
        return [rng.normal(means[block.point - 1], 0.15, block.trials) for block in blocks]

    for _ in range(30):
        cells = _measure(run, range(1, 145), (12, 12), 12, 0.2)
        found = [interval(values, True) for values in cells]
        pairs = zip(means, found, strict=True)
        missed += [not x.low <= mean <= x.high for mean, x in pairs if x.high < math.inf]
    assert len(missed) > 1500
    assert np.mean(missed) < 0.07


@pytest.mark.parametrize(
    ("draw", "span", "level", "true"),
    [
        (lambda x, k, g: g.normal(expit(8 * x), 0.1, k), Span(-1, 2), 0.2, math.log(0.25) / 8),
        (lambda x, k, g: 1.0 * (g.random(k) < expit(8 * x)), Span(-1, 2), 0.5, 0),
        (lambda x, k, g: g.normal(max(x, 0) ** 0.5, 0.03, k), Span(-1, 1), 0.1, 0.01),
        (lambda x, k, g: g.normal(1 / (1 + x), 0.1, k), Span(0, 100), 0.2, 4),
        (lambda x, k, g: g.normal(x / 20, 0.02, k), Span(1, 20, 1), 0.33, 6.6),
        (lambda x, k, g: 0.9 * (g.random(k) < ndtr(50 * x)), Span(-1, 2), 0.45, 0),
    ],
    ids=["smooth", "binary", "square root", "falling", "whole numbers", "jump"],
)
def test_a_crossings_interval_covers_a_known_one(draw, span, level, true):
    """At a coverage of 94%, fewer than 128 of 150 has a chance below 1e-4."""
    rng = np.random.default_rng(0)
    found = [
        crossing(lambda _, xs, count: [draw(x, count, rng) for x in xs], span, level, 200)[0]
        for _ in range(150)
    ]
    assert sum(one.low <= true <= one.high for one in found) >= 128
    assert np.median([one.high - one.low for one in found]) <= (
        span.step or (span.high - span.low) / 20
    )


def test_a_window_that_leaves_the_interval_open_is_extended_on_that_side():
    """The pilots put the crossing at 0.5, and later trials at 0.6, beyond the first two windows."""
    rng = np.random.default_rng(0)

    def measure(name, xs, count):
        at = 0.5 if name.startswith("pilot") else 0.6
        return [x - at + 0.1 * stats.zscore(rng.normal(size=count)) for x in xs]

    found = crossing(measure, Span(0, 1), 0, 28)[0]
    assert 0.5 < found.low < 0.6 < found.high < 0.7


def test_the_threshold_extrapolates_to_the_known_one_and_resumes(tmp_path):
    """Over 40 seeds the limit was 4.08 ± 0.09, so a false alarm is below 1e-3."""

    def run():
        options = {"n": [400, 1600, 6400], "store": tmp_path / "store", "jobs": 1}
        return threshold(lambda degree, n: voter(degree, 0.75, n), {"degree": (1, 10)}, **options)

    found, again = run(), run()
    assert found.value == pytest.approx(4, abs=0.6)
    assert found.value - 0.8 < found.low < found.value < found.high < found.value + 0.8
    assert (again.trials_run, again.trials_reused, again.low) == (0, found.trials_run, found.low)
    points = drawn(found)
    assert points.y[points.series.str.startswith("limit")].tolist() == [found.value]


def test_a_whole_number_is_only_given_whole_values():
    """Overlap 0.5 needs τ ≈ 1.45, so K ≈ 9. Over 30 seeds it was 9.15 ± 0.14: alarms < 1e-5."""

    def family(K):
        return sbm.Model(600, 2, [sbm.Annotator(0.7, 0.3, 1 / 600)] * K)

    found = threshold(family, {"K": range(1, 30)}, level=0.5, jobs=1)
    assert found.value == pytest.approx(9, abs=0.8)
    assert (drawn(found).x % 1 == 0).all()
    assert found.low % 1 == found.high % 1 == 0


def test_a_method_that_changes_what_it_holds_is_resumed_whole(tmp_path):
    def run():
        calls = []

        def method(votes, r, rng):
            calls.append(r)
            return sbm.spectral(sbm.mix(votes), r, rng)

        grid = {"degree": [1, 9], "p": [0.7, 0.9]}
        return diagram(voter, grid, method, store=tmp_path / "store", jobs=1)

    assert (run().trials_run, run().trials_run) == (32, 0)


def test_a_failing_method_names_the_point():
    with pytest.raises(sbm.sweep.SweepError, match=r"(?s)failed at degree = 1, p = 0.65.*ZeroDiv"):
        diagram(voter, GRID, lambda votes, r, rng: 1 / 0, jobs=1)


def test_a_geometric_axis_is_logarithmic():
    grid = {"degree": np.geomspace(1, 30, 4), "p": [0.6, 0.7, 0.8, 0.9]}
    ax = diagram(voter, grid, trials=1, jobs=1).plot(Figure().subplots())
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "linear")


def at_p(degree):
    return voter(degree, 0.75)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: diagram(voter, {"degree": [1, 2]}), "two parameters"),
        (lambda: diagram(voter, GRID | {"p": [0.7, 0.7]}), "all different"),
        (lambda: diagram(voter, GRID | {"p": [0.7, np.nan]}), "finite numbers"),
        (lambda: diagram(voter, GRID | {"p": [0.7, 1.5]}), "no model at degree = 1, p = 1.5: p"),
        (lambda: diagram(voter, {"degree": range(999), "p": range(999)}), "the limit is 100,000"),
        (lambda: diagram(voter, {"degree": [1, 2], "low": [1, 2]}), "names a column"),
        (lambda: diagram(voter, GRID, level=2), "between 0 and 1"),
        (lambda: diagram(voter, GRID, metric="f1"), "unknown metric"),
        (lambda: diagram(pair, {"w": [0, 1], "degree": [1, 2]}, "bp"), "weights and calibration"),
        (lambda: threshold(at_p, {"degree": (9, 12)}, jobs=1), "does not cross .* Widen"),
        (lambda: threshold(lambda p: voter(6, p), {"p": (0.1, 0.9)}, jobs=1), "more than once"),
        (lambda: threshold(lambda c, n: at_p(c), {"c": (1, 9)}, n=[5, 6, 7]), "of the n that"),
        (lambda: threshold(at_p, {"degree": (1, 2, 3)}), r"needs \(low, high\)"),
        (lambda: threshold(at_p, {"degree": (1, 9)}, n=[100, 200]), "three or more sizes"),
        (lambda: threshold(at_p, {"degree": (1, 9)}, metric="ari"), "give a level"),
        (lambda: Explorer(voter, GRID, {"q": 1}), "unknown slider 'q'"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_theory_follows_a_slider_before_any_trial_and_old_trials_are_dropped():
    """Mean overlaps are 0.10 ± 0.05 and 1.000 ± 0.001: false alarms below 1e-4."""
    go = threading.Event()

    def method(votes, r, rng):
        go.wait()
        return sbm.spectral(sbm.mix(votes), r, rng)

    explorer = Explorer(voter, GRID, {"p": 0.65}, methods=[method], trials=2)
    try:
        before = explorer._image.value
        explorer.controls["p"].value = 0.95
        theory = explorer.theory
        np.testing.assert_allclose(theory["best τ"], 0.81 * theory.degree)
        assert explorer._image.value != before
        assert explorer.measured.empty
    finally:
        go.set()
    explorer.wait()
    means = explorer.measured.groupby("degree").overlap.agg(["mean", "size"])
    assert means["size"].tolist() == [2] * 8
    assert means["mean"].iloc[0] < 0.4 < 0.95 < means["mean"].iloc[-1]


def test_methods_of_one_name_are_kept_apart():
    methods = [lambda v, r, g: np.arange(400) % r, lambda v, r, g: g.integers(r, size=400)]
    explorer = Explorer(voter, {"degree": [1, 2], "p": [0.6, 0.7]}, methods=methods, trials=2)
    explorer.wait()
    assert explorer.measured.method.nunique() == 2


def test_an_error_after_a_move_is_shown_and_raised():
    explorer = Explorer(voter, {"degree": [1, 2], "p": [0.6, 0.7, 1.5]}, methods=[], trials=2)
    explorer.controls["p"].index = 2
    assert "p must be a probability" in explorer._status.value
    with pytest.raises(ValueError, match="p must be a probability"):
        explorer.wait()
    explorer.controls["p"].index = 0
    explorer.wait()
    assert explorer.theory["best τ"].tolist() == pytest.approx([0.04, 0.08])


def test_the_threshold_of_eight_classes_is_found():
    """Over seeds it comes out at 1.02 ± 0.02: false alarms about 1%."""

    def family(tau, n):
        return sbm.graph_model(n, 8, 16, tau)

    found = threshold(family, {"tau": (0.5, 2)}, n=[500, 1000, 4000], jobs=1)
    assert found.value == pytest.approx(1, abs=0.07)


def test_a_model_with_no_threshold_needs_a_level_and_gets_no_line():
    def family(degree, p=0.8):
        return sbm.Model(400, 2, [sbm.Annotator(p, 0.2, degree / 400)], sizes=[0.8, 0.2])

    with pytest.raises(ValueError, match=r"give a level.* no threshold"):
        threshold(family, {"degree": (1, 9)}, jobs=1)
    found = diagram(family, {"degree": [1, 4, 12], "p": [0.6, 0.9]}, trials=2, jobs=1)
    assert (found.frame.low <= found.frame.overlap).all()
    assert found.frame.overlap.min() < 0
    assert "threshold, τ = 1" not in [
        line.get_label() for line in found.plot(Figure().subplots()).lines
    ]


def test_a_prediction_is_the_giant_component_when_votes_are_certain():
    """An item then knows its class if it is joined to the rest: x = 1 − exp(−degree × x)."""
    grid = {"degree": [0.5, 1.5, 3], "p": [0.6, 1.0]}
    predicted = prediction(partial(voter, n=10**6), grid)
    certain = predicted.frame.query("p == 1")
    degree = certain.degree.to_numpy()
    giant = 1 + lambertw(-degree * np.exp(-degree)).real / degree
    assert certain.overlap.tolist() == pytest.approx(giant.tolist(), abs=5e-4)
    assert predicted.frame.query("p < 1").overlap.tolist() == [0] * 3
    assert "predicted overlap = 0.2, bp" in set(drawn(predicted).series)


def test_a_measured_boundary_is_drawn_over_a_prediction(found):
    ax = prediction(voter, GRID).plot(Figure().subplots())
    found.outline(ax)
    labels = {text.get_text() for text in ax.get_legend().texts}
    assert {"predicted overlap = 0.2, bp", "measured overlap = 0.2, spectral"} <= labels


def test_a_grid_with_no_boundary_says_so():
    ax = prediction(voter, {"degree": [1, 2], "p": [0.55, 0.6]}).plot(Figure().subplots())
    assert "overlap is below 0.2 throughout" in ax.texts[0].get_text()
