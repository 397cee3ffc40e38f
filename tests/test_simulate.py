import numpy as np
import pandas as pd
import pytest
from reference import design_example
from scipy import stats

import sbmsim as sbm
from sbmsim.batch import _cpu

MODEL = design_example(1000)
WEIGHTS = [3, 1, 1, -2]


@pytest.mark.filterwarnings("ignore::sbmsim.ConvergenceWarning")
@pytest.mark.parametrize(
    ("options", "by_hand"),
    [
        ({}, lambda votes, r, rng: sbm.spectral(sbm.mix(votes, None, "optimal", MODEL), r, rng)),
        ({"weights": WEIGHTS}, lambda votes, r, rng: sbm.spectral(sbm.mix(votes, WEIGHTS), r, rng)),
        ({"method": "bp"}, lambda votes, r, rng: sbm.belief_propagation(votes, MODEL, rng)),
    ],
)
def test_compiled_trials_have_the_law_of_the_single_sample_functions(options, by_hand):
    """False alarms: 3 × 1e-5."""
    compiled, called = sbm.simulate(MODEL, rng=0, **options), sbm.simulate(MODEL, by_hand, rng=1)
    assert list(compiled) == list(called) == ["overlap", "misclustering", "ari"]
    for column in compiled:
        assert stats.ttest_ind(compiled[column], called[column]).pvalue > 1e-5


def test_local_moves_improve_on_their_spectral_start():
    """One seed gives both methods the same samples. False alarms: below 1e-9."""
    model = sbm.Model(1000, 4, [sbm.Annotator(0.9, 0.1, 0.016)])
    moved, start = (sbm.simulate(model, method, 20, 0) for method in ("correlation", "spectral"))
    assert list(moved) == list(start)
    assert (moved.ari - start.ari).mean() > 0.04


def test_correlation_recovers_thousands_of_small_classes():
    """The errors expected are a few items in 40,000. False alarms: below 1e-9."""
    model = sbm.Model(40_000, 2000, [sbm.Annotator(0.45, 2e-5)])
    one, two = (sbm.simulate(model, "correlation", 2, 0, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert one.min().ari > 0.99
    assert one.max().misclustering < 0.01


def test_threads_and_the_number_of_trials_change_no_trial():
    one, two = (sbm.simulate(MODEL, trials=60, rng=3, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    pd.testing.assert_frame_equal(one[:7], sbm.simulate(MODEL, trials=7, rng=3), check_exact=True)
    assert one.ari.nunique() > 30


def test_a_method_cannot_resample_the_truth():
    """False alarms: below 1e-9."""
    frame = sbm.simulate(MODEL, lambda votes, r, rng: MODEL.sample(rng)[1], 5, 0)
    assert np.all(frame.overlap < 0.25)


def test_unconverged_trials_are_reported(monkeypatch):
    monkeypatch.setattr(_cpu, "SWEEPS", 1)
    with pytest.warns(sbm.ConvergenceWarning, match="3 of 3 trials"):
        assert sbm.simulate(MODEL, "bp", 3, 0).attrs["unconverged"] == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "unknown method 'magic'"),
        ({"trials": 0}, "trials must be a whole number"),
        ({"device": "tpu"}, "unknown device"),
        ({"method": "bp", "weights": WEIGHTS}, "apply only to"),
        ({"weights": [1]}, "each of 4 annotators"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        sbm.simulate(MODEL, **options)
