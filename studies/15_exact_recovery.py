"""When is every item placed correctly? (§5)"""

import math
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import brentq

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, proportion

RATIOS = [0.4, 0.55, 0.7, 0.85, 1.0, 1.2, 1.5]  # nI / (r log n)


@cache
def model(source: str, n: int, ratio: float) -> sbm.Model:
    """The source at the strength that gives this ratio."""
    unit = math.log(n) / n

    def at(x: float) -> sbm.Model:
        if source == "graph":
            return sbm.Model(n, 2, [sbm.Annotator((1 + x) * unit, unit)])
        crowd = [(0.9, 0.1, x / 2), (0.75, 0.3, x), (0.2, 0.8, x / 2)]
        return sbm.Model(n, 3, [sbm.Annotator(p, q, d * unit) for p, q, d in crowd])

    return at(brentq(lambda x: sbm.theory.error_exponent(at(x)) / math.log(n) - ratio, 0.1, 20))


@cache
def chance(source: str, n: int, ratio: float) -> float:
    return math.exp(-n * sbm.theory.oracle_error(model(source, n, ratio)))


def trial(rng: np.random.Generator, source: str, n: int, ratio: float, device: str) -> dict:
    error = sbm.simulate(model(source, n, ratio), "bp", 1, rng, device).misclustering[0]
    return {"exact": error == 0}


def sweeps(preset: Preset) -> Sweeps:
    sizes = {
        "graph": preset.pick([200, 2000], [200, 2000, 20_000]),
        "crowd": preset.pick([600], [600, 6000]),
    }
    return {
        source: (
            sbm.Study(trial, {"source": source, "n": n, "ratio": RATIOS, "device": preset.device}),
            preset.pick(200, 400),
        )
        for source, n in sizes.items()
    }


def checks(data: Data, preset: Preset) -> Evidence:
    found = []
    for source, frame in data.items():
        n = frame.n.max()
        rows = frame[frame.n == n]
        high, low = (proportion(rows[rows.ratio == RATIOS[end]].exact) for end in (-1, 0))
        snr = n * sbm.theory.paper_snr(model(source, n, RATIOS[-1])) / math.log(n)
        expected = float(np.mean([chance(source, n, ratio) for ratio in RATIOS]))
        name = f"P(exact), {source} of {n:,} items,"
        found += [
            Check.at_least(f"{name} at ratio 1.5 (SNR = {snr:.2g} log n / n)", high, 0.85),
            Check.at_most(f"{name} at ratio 0.4", low, 0.15),
            Check.near(f"{name} over all ratios", proportion(rows.exact), expected, 0.12),
        ]
    return Evidence(found)


def figure(data: Data, fig: Figure) -> None:
    fig.set_size_inches(9, 3.6)
    titles = ["(a) One graph, r = 2", "(b) Three annotators, r = 3"]
    ratios = np.linspace(0.35, 1.55, 37)
    for ax, title, (source, frame) in zip(fig.subplots(1, 2), titles, data.items(), strict=True):
        sbm.plot.measured(ax, frame, "ratio", "exact", "n", label="n = {:,}")
        for k, n in enumerate(frame.n.unique()):
            chances = [chance(source, n, ratio) for ratio in ratios]
            sbm.plot.curve(ax, ratios, chances, f"exp(−ng), n = {n:,}", color=f"C{k}")
        ax.axvline(1, color="0.5", linestyle=":", label="threshold as n → ∞")
        ax.set(title=title, xlabel="nI / (r log n)", ylabel="P(exact recovery)")
        ax.legend(loc="lower right")


CLAIM = Claim(
    "exact-recovery",
    says="An SNR of order log n / n is enough to recover the partition.",
    method=(
        "Belief propagation on one graph with q = log n / n, and on three abstaining annotators of "
        "whom one is anti-correlated. The ratio nI / (r log n) is swept through its sharp "
        "threshold at 1. At finite n the prediction is exp(−ng), with g the error of an item whose "
        "neighbours' classes are known; it reaches the threshold from below, and slowly. On one "
        "graph belief propagation does a little better than that: g counts a tie as a coin toss, "
        "where it leans to the class that is short of a member."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
