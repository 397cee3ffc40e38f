"""Is the mixed matrix S itself a weighted block model? (§5, §6)"""

import numpy as np
from matplotlib.figure import Figure
from scipy.sparse.linalg import LinearOperator, eigsh

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps

N = 480
P, Q, RATE = np.array([[0.9, 0.1, 0.2], [0.4, 0.2, 1.0], [0.7, 0.4, 0.5]]).T


def weights(share: float) -> np.ndarray:
    return np.array([share, (1 - share) / 2, (1 - share) / 2])


def predict(share: float, r: int) -> dict[str, float]:
    """Entry means p_w and q_w, their variance σ², and where the r − 1 class eigenvalues lie."""
    w = weights(share)
    p_w, q_w = w @ (RATE * P), w @ (RATE * Q)
    spread = [w**2 @ (RATE * x * (1 - RATE * x)) for x in (P, Q)]
    variance = (spread[0] + (r - 1) * spread[1]) / r
    signal = N * (p_w - q_w) / r
    eigenvalue = signal - p_w + N * variance / signal  # noise pushes an outlier outwards
    return {"within": p_w, "across": q_w, "variance": variance, "eigenvalue": eigenvalue}


def trial(rng: np.random.Generator, share: float, r: int) -> dict[str, float]:
    votes, truth = sbm.Model(N, r, list(map(sbm.Annotator, P, Q, RATE))).sample(rng)
    scores = sbm.mix(votes, weights(share), "identity").toarray()
    same, upper = truth[:, None] == truth, ~np.tri(N, dtype=bool)
    within, across = scores[same & upper], scores[~same & upper]
    centred = scores - scores.mean()
    operator = LinearOperator((N, N), centred.dot, dtype=float)
    outliers = eigsh(operator, r - 1, which="LA", v0=rng.normal(size=N), tol=1e-6)[0]
    return {
        "within": within.mean(),
        "across": across.mean(),
        "variance": (within.var() + (r - 1) * across.var()) / r,
        "eigenvalue": outliers.mean(),
    }


def sweeps(preset: Preset) -> Sweeps:
    grid = {"share": [0.0, 0.25, 0.5, 0.75, 1.0], "r": [2, 4]}
    return {"moments": (sbm.Study(trial, grid), preset.pick(48, 128))}


def checks(data: Data, preset: Preset) -> Evidence:
    frame = data["moments"]
    expected = [predict(share, r) for share, r in zip(frame.share, frame.r, strict=True)]

    def ratio(name: str, quantity: str, tolerance: float) -> Check:
        rows = frame.assign(ratio=frame[quantity] / [row[quantity] for row in expected])
        by = ["share", "r"]
        return Check.curve(name, rows, "ratio", by, 1, below=tolerance, above=tolerance)

    return Evidence(
        [
            ratio("Mean score within classes, over p_w", "within", 0.05),
            ratio("Mean score across classes, over q_w", "across", 0.05),
            ratio("Variance of a score, over that of independent votes", "variance", 0.05),
            ratio("Top r − 1 eigenvalues, over a rank-r mean's plus noise", "eigenvalue", 0.05),
        ]
    )


def figure(data: Data, fig: Figure) -> None:
    frame, shares = data["moments"], np.linspace(0, 1, 41)
    means, variances, eigenvalues = fig.subplots(1, 3)
    for side in ("within", "across"):
        sbm.plot.measured(means, frame[frame.r == 2], "share", side, label=f"{side} classes")
        name = r"$p_w$ and $q_w$" if side == "within" else "_q_w"
        sbm.plot.curve(means, shares, [predict(share, 2)[side] for share in shares], name)
    for ax, quantity in ((variances, "variance"), (eigenvalues, "eigenvalue")):
        sbm.plot.measured(ax, frame, "share", quantity, "r")
        for r, name in ((2, "block model"), (4, "_block model, r = 4")):
            sbm.plot.curve(ax, shares, [predict(share, r)[quantity] for share in shares], name)
    means.set(title="(a) Entries, r = 2", ylabel="mean score")
    variances.set(title="(b) Noise", ylabel="variance of a score, given the truth")
    eigenvalues.set(title="(c) Spectrum", ylabel="top r − 1 eigenvalues, mean")
    for ax in fig.axes:
        ax.set(xlabel="weight of the first annotator", ylim=(0, None))
        ax.legend()


CLAIM = Claim(
    "mixture-is-planted",
    section="§5, §6",
    says="The mixed matrix S is a weighted block model with means p_w and q_w.",
    assumes=(
        "equal classes, and annotators who each have one p and one q and are independent given "
        "the classes."
    ),
    method=(
        f"Three annotators, (p, q, rate) = (0.9, 0.1, 0.2), (0.4, 0.2, 1) and (0.7, 0.4, 0.5), on "
        f"{N} items. The first one's weight runs from 0 to 1 and the others share the rest. The "
        "entries and top eigenvalues of the uncalibrated S are set against those of a block model "
        "with independent entries."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
