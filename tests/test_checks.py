import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sbmsim.sweep import Check, Evidence, Interval, jackknife, mean, proportion


def test_intervals_match_scipy():
    values = np.random.default_rng(0).normal(size=20)
    student = stats.ttest_1samp(values, 0).confidence_interval(1 - 1e-4)
    assert mean(values)[1:] == pytest.approx(student)
    frame = pd.DataFrame({"replicate": range(20), "y": values})
    assert jackknife(frame, lambda rows: rows.y.mean())[1:] == pytest.approx(student)
    for hits in (0, 7, 50):
        exact = stats.binomtest(hits, 50).proportion_ci(1 - 1e-4)
        assert proportion(np.arange(50) < hits)[1:] == pytest.approx(exact, abs=1e-9)


def test_jackknife_intervals_cover_a_slope():
    """Unequal noise, 300 runs at 90%. The bounds are 4 standard errors: false alarms 1e-4."""
    rng, x = np.random.default_rng(0), np.tile([0.0, 1.0, 3.0], 10)

    def covers():
        frame = pd.DataFrame(
            {"replicate": np.arange(30) // 3, "x": x, "y": rng.normal(2 * x, 1 + x)}
        )
        _, low, high = jackknife(
            frame, lambda rows: np.polyfit(rows.x, rows.y, 1)[0], false_alarm=0.1
        )
        return low <= 2 <= high

    assert 0.83 <= np.mean([covers() for _ in range(300)]) <= 0.97


@pytest.mark.parametrize(
    ("measured", "passed"),
    [
        (Interval(1, 0.95, 1.05), True),
        (Interval(1, 0.8, 1.2), None),
        (Interval(1.15, 1.05, 1.25), None),
        (Interval(1.3, 1.2, 1.4), False),
        (mean([1.01, 1.01, 1.01]), None),
        (mean([1.01] * 8), None),
        (mean([1] * 20), None),
        (mean([1] * 100), True),
        (mean([1.0] * 9 + [math.nan]), None),
        (1.0, True),
    ],
)
def test_a_check_needs_its_whole_interval_on_one_side(measured, passed):
    assert Check.near("x", measured, 1, 0.1).passed is passed


def test_a_curve_reports_its_worst_cell():
    frame = pd.DataFrame({"x": np.repeat([1, 2, 3], 10), "y": np.repeat([1, 4, 10], 10)})
    frame["y"] += np.tile([-0.01, 0.01], 15)
    check = Check.curve("y", frame, "y", ["x"], lambda x: x**2, below=0.5, above=0.5)
    assert (check.passed, check.predicted, check.name) == (False, 9, "y (worst of 3: x = 3)")


YES, NO = Check.at_least("", 1, 0), Check.at_most("", 1, 0)
OPEN = Check.at_most("", Interval(0, -1, 1), 0)


@pytest.mark.parametrize(
    ("paper", "correction", "verdict"),
    [
        ([YES, YES], [], "holds"),
        ([YES, NO], [YES], "corrected"),
        ([OPEN, NO], [], "refuted"),
        ([NO], [YES, OPEN, NO], "refuted"),
        ([NO], [YES, OPEN], "inconclusive"),
        ([YES, OPEN], [YES], "inconclusive"),
        ([], [], "inconclusive"),
    ],
)
def test_verdicts(paper, correction, verdict):
    assert Evidence(paper, correction).verdict == verdict


def test_a_bound_predicts_no_value_and_a_curve_must_be_able_to_fail():
    frame = pd.DataFrame({"x": 0, "y": np.linspace(0.4, 0.6, 20)})
    bounds = Check.at_most("a", 0, 1), Check.curve("b", frame, "y", "x", 0.1, below=0)
    assert [np.isnan(check.predicted) and check.passed for check in bounds] == [True, True]
    assert Check.curve("c", frame, "y", "x", 0.5, above=0.2).predicted == 0.5
    with pytest.raises(ValueError, match="could not fail"):
        Check.curve("d", frame, "y", "x", 0.5)


def test_checks_beyond_the_claim_leave_its_verdict_alone():
    passing, failing = Check.at_most("a", 0, 1), Check.at_most("b", 2, 1)
    assert Evidence([passing], beyond=[failing]).verdict == "holds"
    assert Evidence([failing], beyond=[passing]).verdict == "refuted"
