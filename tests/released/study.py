"""The study whose results each release keeps."""

import warnings

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Evidence, mean


def trial(rng, x, kind):
    if x == 2:
        warnings.warn("x is 2", stacklevel=1)
    return {"y": x + rng.normal(0, 0.01), "table": [x, None, "τ"], "large": 2**70}


def checks(data, preset):
    gap = mean(data["line"].eval("y - x"))
    return Evidence([Check.at_least("y − x", gap, 1)], [Check.near("y − x", gap, 0, 0.1)])


CLAIM = Claim(
    "line",
    says="y is x + 1.",
    correction="y is x.",
    method="Noise is added.",
    sweeps=lambda preset: {"line": (sbm.Study(trial, {"x": [1, 2], "kind": "plain"}), 8)},
    checks=checks,
    figure=lambda data, fig: sbm.plot.measured(fig.subplots(), data["line"], "x", "y"),
)
