"""Do `estimate`'s intervals cover, and do its tests keep their level?"""

import numpy as np
import pandas as pd
import pytest

import sbmsim as sbm
from sbmsim import Annotator as A

CROWD = [A(0.85, 0.15, 0.7), A(0.7, 0.3, 0.7), A(0.25, 0.7, 0.7)]


def trial(rng, model, r, method, tasks):
    found = sbm.estimate([model.sample(rng)[0] for _ in range(tasks)], r, method)
    rows = found.annotators
    miss = np.abs(rows[["p", "q"]].to_numpy() - [(a.p, a.q) for a in model.annotators])
    alarm = not found.identifiable or len(found.dependence) or "contradict" in found.reason
    return {
        "covered": np.mean(miss < 1.96 * rows[["p_se", "q_se"]].to_numpy()),
        "alarm": bool(alarm),
    }


@pytest.mark.parametrize(
    ("model", "r", "method", "tasks"),
    [
        *[(sbm.Model(70, 3, CROWD), 3, method, 1) for method in ("moments", "likelihood", "auto")],
        *[(sbm.Model(100, 3, CROWD), None, m, 1) for m in ("moments", "likelihood", "cycles")],
        (sbm.Model(20, 4, CROWD), 4, "cycles", 10),
        (sbm.Model(80, 2, [A(0.8, 0.2)]), 2, "cycles", 1),
    ],
)
def test_intervals_cover_and_false_alarms_are_rare(model, r, method, tasks):
    """Over 500 runs. At 95% coverage and 0.2% alarms, a case fails with a chance below 2e-3."""
    cell = {"model": model, "r": r, "method": method, "tasks": tasks}
    frame = sbm.Study(trial, [cell]).run(500, jobs=1, progress=False).frame
    assert 0.92 <= frame.covered.mean() <= 0.98
    assert frame.alarm.mean() <= 0.01


def test_intervals_for_the_weights_and_tau_cover():
    """Over 150 runs at 95%, the bounds are 4 standard errors off: false alarms 1e-3."""
    model, hits = sbm.Model(70, 3, CROWD), []
    best, tau = sbm.theory.optimal_weights(model), sbm.theory.ks_ratio(model)
    for seed in range(150):
        found = sbm.estimate(model.sample(seed)[0], 3)
        low, high = found.ks_ratio_interval
        inside = (found.weights.low < best) & (best < found.weights.high)
        hits.append([inside.mean(), low < tau < high])
    assert np.min(np.mean(hits, axis=0)) > 0.88
    assert np.mean(hits) < 0.995


@pytest.mark.parametrize("method", ["moments", "likelihood", "cycles"])
def test_errors_allow_for_pairs_that_share_an_item(method):
    """Each item is hard or easy for the first annotator, which widens that one's errors.

    Over 150 runs the ratio has a standard error of 0.06: false alarms below 1e-3.
    """
    rng, model, rows = np.random.default_rng(0), sbm.Model(150, 2, CROWD), []
    for _ in range(150):
        votes, hard = model.sample(rng)[0].to_frame(), rng.random(150) < 0.5
        chance = 0.15 * (votes.annotator == "a0") * (1.0 * hard[votes.i] + hard[votes.j])
        votes["vote"] ^= rng.random(len(votes)) < chance
        rows.append(sbm.estimate(sbm.Votes.from_frame(votes), 2, method).annotators.loc["a0"])
    found = pd.DataFrame(rows)
    assert 0.78 < found.p.std() / found.p_se.mean() < 1.25
