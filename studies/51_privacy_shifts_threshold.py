"""At what level of privacy is recovery lost? Do counts alone give the reliabilities? (§9)"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim import privacy
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, jackknife, unpack

CROWDS = {  # p, q and the pairs shown for each item
    "one annotator": [(0.9, 0.1, 6)],
    "three": [(0.95, 0.05, 4), (0.6, 0.1, 6), (0.2, 0.8, 6)],
}
SHARED = [sbm.Annotator(p, q, 0.5) for p, q in ((0.9, 0.1), (0.7, 0.2), (0.85, 0.25))]


def model(n: int, crowd: str) -> sbm.Model:
    return sbm.Model(n, 2, [sbm.Annotator(p, q, degree / n) for p, q, degree in CROWDS[crowd]])


def least(crowd: str) -> float:
    return privacy.least_epsilon(model(10**8, crowd))


def recover(rng: np.random.Generator, n: int, crowd: str, epsilon: float) -> dict[str, float]:
    votes, truth = model(n, crowd).sample(rng)
    known = privacy.randomized_model(model(n, crowd), epsilon)
    scores = sbm.mix(privacy.randomize(votes, epsilon, rng), None, "optimal", known)
    return {"overlap": sbm.overlap(sbm.spectral(scores, 2, rng), truth)}


def federate(rng: np.random.Generator, holders: int, epsilon: float) -> dict[str, list]:
    """Each holder randomises its own task, and hands over only the counts."""
    tasks = (sbm.Model(200, 3, SHARED).sample(rng)[0] for _ in range(holders))
    counts = [privacy.pattern_counts(privacy.randomize(task, epsilon, rng)) for task in tasks]
    found = privacy.estimate_from_counts(pd.concat(counts), 3, epsilon=epsilon).annotators
    return {"annotator": list(range(len(SHARED))), "gap": list(found.p - found.q)}


def sweeps(preset: Preset) -> Sweeps:
    cells = [
        {"n": preset.pick(16_000, 100_000), "crowd": crowd, "epsilon": round(x * least(crowd), 2)}
        for crowd in CROWDS
        for x in (0.8, 1.12, 1.2, 1.3, 1.45, 1.6)
    ]
    return {
        "recovery": (sbm.Study(recover, cells), 32),
        "counts": (sbm.Study(federate, {"holders": 4, "epsilon": [1, 2, 4]}), preset.pick(16, 48)),
    }


def lost_at(rows: pd.DataFrame) -> float:
    """The overlap rises as a square root, so a parabola through its squares is followed to 0."""
    means = rows.groupby("epsilon").overlap.mean()
    found = means[means > 0.15]
    return float(np.polyfit(found**2, found.index, 2)[-1]) if len(found) > 3 else np.nan


def gap(epsilon: float, k: int) -> float:
    return SHARED[k].p - SHARED[k].q


def checks(data: Data, preset: Preset) -> Evidence:
    rows, counts, by = data["recovery"], unpack(data["counts"]), ["epsilon", "annotator"]
    below = rows[rows.epsilon < rows.crowd.map({crowd: least(crowd) for crowd in CROWDS})]
    found = [
        Check.near(f"ε at which recovery is lost: {crowd}", jackknife(own, lost_at), x, 0.05 * x)
        for crowd, own in rows.groupby("crowd")
        for x in [least(crowd)]
    ]
    return Evidence(
        [
            *found,
            Check.curve("Overlap below it", below, "overlap", ["crowd"], 0, below=1, above=0.06),
            Check.curve("p − q from counts", counts, "gap", by, gap, below=0.12, above=0.12),
        ]
    )


def figure(data: Data, fig: Figure) -> None:
    left, right = fig.subplots(1, 2)
    sbm.plot.measured(left, data["recovery"], "epsilon", "overlap", "crowd", label="{}")
    for k, (crowd, rows) in enumerate(data["recovery"].groupby("crowd", sort=False)):
        means = rows.groupby("epsilon").overlap.mean().iloc[1:]
        heights, hide = np.linspace(0, means.max()), "_" * bool(k)
        fit = np.polyval(np.polyfit(means**2, means.index, 2), heights**2)
        sbm.plot.curve(left, fit, heights, f"{hide}fit", color="0.5", linestyle=":")
        sbm.plot.curve(left, [least(crowd)] * 2, [0, 0.75], f"{hide}predicted: τ = 1")
    left.set(title="(a) Recovery from randomised votes", xlabel="ε", ylim=(0, 0.75))
    counts = unpack(data["counts"])
    sbm.plot.measured(right, counts, "epsilon", "gap", "annotator", label="annotator {}")
    for k in range(len(SHARED)):
        sbm.plot.curve(right, [0.8, 4.2], [gap(0, k)] * 2, "_" * bool(k) + "true")
    right.set(title="(b) Reliabilities from four holders' counts", xlabel="ε", ylabel="p − q")
    right.set_ylim(0.3, 0.9)
    left.legend(loc="lower right")
    right.legend(ncols=2, loc="lower right")


CLAIM = Claim(
    "privacy-shifts-threshold",
    says="Privacy changes p and q, and so what can be recovered. Shared moments can stand in for votes.",
    method=(
        "Each answer is flipped with chance f = 1/(1 + e^ε), which turns p into f + (1 − 2f) p, and "
        "q alike. Recovery should end where those give τ = 1. The spectral method runs on the "
        "flipped votes of two classes, and its overlap is followed down to 0 without use of the "
        "theory. For reliabilities, four holders of a task each share only their counts of flipped "
        "vote patterns. Which pairs were shown is not protected."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
