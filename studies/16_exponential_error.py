"""Does the error fall exponentially in n·SNR? (§5)"""

import math
from functools import cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, jackknife, mean

CASES = {  # r and q/p
    "r = 2, q/p = 0.1": (2, 0.1),
    "r = 2, q/p = 0.4": (2, 0.4),
    "r = 4, q/p = 0.2": (4, 0.2),
}


def constant(case: str) -> float:
    """c = 1 / (1 + √(q/p))², for which c·n·SNR is the error exponent nI/r of a sparse graph."""
    return (1 + math.sqrt(CASES[case][1])) ** -2


def model(case: str, n: int, exponent: float) -> sbm.Model:
    r, ratio = CASES[case]
    p = r * exponent / (1 - math.sqrt(ratio)) ** 2 / n
    return sbm.Model(n, r, [sbm.Annotator(p, ratio * p)])


@cache
def floor(case: str, n: int, exponent: float) -> float:
    return sbm.theory.oracle_error(model(case, n, exponent))


def trial(rng: np.random.Generator, case: str, n: int, exponent: float, device: str) -> dict:
    graph = model(case, n, exponent)
    error = sbm.simulate(graph, "bp", 1, rng, device).misclustering[0]
    return {"error": error, "snr": n * sbm.theory.paper_snr(graph)}


def sweeps(preset: Preset) -> Sweeps:
    exponents = preset.pick([2, 3, 4, 5], [2, 3, 4, 5, 6, 7, 8])
    grid = {"case": CASES, "n": preset.pick(4000, 20_000), "exponent": exponents}
    return {"errors": (sbm.Study(trial, {**grid, "device": preset.device}), preset.pick(48, 96))}


def checks(data: Data, preset: Preset) -> Evidence:
    frame = data["errors"]
    rivals = frame.case.map(lambda case: CASES[case][0] - 1)
    frame = frame.assign(
        bound=frame.error / (rivals * np.exp(-frame.case.map(constant) * frame.snr)),
        oracle=frame.error / list(map(floor, frame.case, frame.n, frame.exponent)),
    )
    tail = frame[frame.exponent >= 3]

    def rate(rows: pd.DataFrame) -> float:
        errors = rows.groupby(["case", "exponent"]).error.mean().clip(lower=1e-12)
        return -np.polyfit(errors.index.get_level_values("exponent"), np.log(errors), 1)[0]

    name, by = "Error over (r − 1) exp(−c n SNR)", ["case", "exponent"]
    close = mean(frame[frame.exponent >= 4].oracle)
    return Evidence(
        [
            Check.curve(name, frame, "bound", by, 1, below=math.inf, above=0),
            Check.at_least(
                "Fall in log error for each unit of c n SNR", jackknife(tail, rate), 0.9
            ),
            Check.near("Error over the oracle's, for c n SNR ≥ 4", close, 1, 0.35),
        ]
    )


def figure(data: Data, fig: Figure) -> None:
    frame = data["errors"]
    axes = fig.subplots(1, 3, sharey=True)
    exponents = np.linspace(frame.exponent.min() - 0.3, frame.exponent.max() + 0.3, 20)
    for ax, letter, (case, rows) in zip(axes, "abc", frame.groupby("case"), strict=True):
        snr, c, r = exponents / constant(case), constant(case), CASES[case][0]
        sbm.plot.measured(ax, rows, "snr", "error", label="belief propagation")
        oracle = [floor(case, frame.n[0], exponent) for exponent in exponents]
        sbm.plot.curve(ax, snr, oracle, "oracle, g")
        bound = (r - 1) * np.exp(-exponents)
        sbm.plot.curve(ax, snr, bound, f"(r − 1) exp(−{c:.2f} n·SNR)", linestyle="--")
        ax.set(title=f"({letter}) {case}", xlabel="n·SNR", ylabel="misclustering", yscale="log")
        ax.legend(loc="lower left")


CLAIM = Claim(
    "exponential-error",
    says="The share of misplaced items is at most C exp(−c n SNR).",
    method=(
        "Belief propagation on single graphs, against the bound with C = r − 1 and "
        "c = 1 / (1 + √(q/p))², which is at least ¼. The oracle's error g, that of an item whose "
        "neighbours' classes are known, shows that c cannot be raised."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
