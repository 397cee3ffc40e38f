"""Where does detection start: at SNR ≈ 1/n, or at τ = 1? (§5)"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import minimize_scalar

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, jackknife, mean

DEGREE = {2: 3, 3: 8, 4: 16}  # for each r
TAUS = [0.5, 0.7, 0.9, 1.1, 1.3, 1.5, 2.0, 2.5, 3.0]


def limit(r: int, tau: float) -> float:
    return sbm.theory.predicted_overlap(sbm.graph_model(10**7, r, DEGREE[r], tau), population=6000)


def shards(n: int, count: int) -> sbm.Model:
    """The links of one graph with τ = 1.69, shared out among `count` annotators."""
    return sbm.Model(n, 2, [sbm.Annotator(12.9 / count / n, 5.1 / count / n)] * count)


def graph(rng: np.random.Generator, n: int, r: int, tau: float, method: str, device: str) -> dict:
    model = sbm.graph_model(n, r, DEGREE[r], tau)
    return {"overlap": sbm.simulate(model, method, 1, rng, device).overlap[0]}


def mixture(rng: np.random.Generator, n: int, K: int, device: str) -> dict[str, float]:
    overlap = sbm.simulate(shards(n, K), "bp", 1, rng, device).overlap[0]
    return {"overlap": overlap, "snr": n * sbm.theory.paper_snr(shards(n, K))}


def sweeps(preset: Preset) -> Sweeps:
    def study(n: object, r: object, tau: object, method: str) -> sbm.Study:
        grid = {"n": n, "r": r, "tau": tau, "method": method, "device": preset.device}
        return sbm.Study(graph, grid)

    sizes = preset.pick([1000, 4000, 16_000], [1000, 10_000, 100_000])
    ladder = preset.pick([2000, 8000, 32_000], [4000, 16_000, 64_000, 256_000])
    window = [0.91, 0.94, 0.97, 1.0, 1.03, 1.06, 1.09]
    classes = study(preset.pick(6000, 40_000), [3, 4], [0.5, 1.25, 1.6, 2.0, 3.0], "bp")
    split = {"n": preset.pick(10_000, 50_000), "K": [1, 2, 4, 8, 16, 32], "device": preset.device}
    return {
        "sizes": (study(sizes, 2, TAUS, "bp"), 24),
        "classes": (classes, 24),
        "scaling": (study(ladder, 2, window, "spectral"), preset.pick(48, 96)),
        "mixtures": (sbm.Study(mixture, split), 20),
    }


def threshold(rows: pd.DataFrame) -> float:
    """The τ_c for which overlap × n^(1/6) is one curve in (τ − τ_c) n^(1/3), as in mean field."""
    cells = rows.groupby(["n", "tau"], as_index=False).overlap.mean()
    height = np.log(cells.overlap.clip(lower=1e-9) * cells.n ** (1 / 6))

    def misfit(centre: float) -> float:
        z = np.arcsinh((cells.tau - centre) * cells.n ** (1 / 3))
        return np.sum((np.polynomial.Polynomial.fit(z, height, 4)(z) - height) ** 2)

    return minimize_scalar(misfit, bounds=(0.7, 1.3), options={"xatol": 1e-6}).x


def checks(data: Data, preset: Preset) -> Evidence:
    sizes, mixtures = data["sizes"], data["mixtures"]
    graphs = pd.concat([sizes[sizes.n == sizes.n.max()], data["classes"]])
    below, above = graphs[graphs.tau <= 0.7], graphs[graphs.tau >= 1.5]
    faintest = mixtures[mixtures.K == 32]
    unchanged = sbm.theory.predicted_overlap(shards(mixtures.n[0], 1))
    by, close = ["r", "tau"], {"below": 0.06, "above": 0.06}
    located, tolerance = jackknife(data["scaling"], threshold), preset.pick(0.1, 0.03)
    name = f"Overlap from 32 graphs, where n·SNR = {faintest.snr.max():.2f} for every w"
    return Evidence(
        [Check.at_most(name, mean(faintest.overlap), 0.08)],
        [
            Check.curve("Overlap for τ ≤ 0.7", below, "overlap", by, 0, below=1, above=0.08),
            Check.curve("Overlap for τ ≥ 1.5", above, "overlap", by, limit, **close),
            Check.near("Threshold in τ, by finite-size scaling", located, 1, tolerance),
            Check.curve("Overlap of K graphs", mixtures, "overlap", ["K"], unchanged, **close),
        ],
    )


def figure(data: Data, fig: Figure) -> None:
    fig.set_size_inches(9.5, 7)
    (sizes, scaling), (classes, mixtures) = fig.subplots(2, 2)
    taus = np.concatenate([[0.5, 0.999], 1 + 2 * np.linspace(0.12, 1, 13) ** 2])
    sbm.plot.measured(sizes, data["sizes"], "tau", "overlap", "n", label="n = {:,}")
    sbm.plot.measured(classes, data["classes"], "tau", "overlap", "r")
    lines = (
        (sizes, 2, "density evolution"),
        (classes, 3, "density evolution"),
        (classes, 4, "_r = 4"),
    )
    for ax, r, label in lines:
        sbm.plot.curve(ax, taus, [limit(r, tau) for tau in taus], label)
    sizes.set(title="(a) Belief propagation on one graph, r = 2", xlabel="τ")
    classes.set(title="(c) More classes", xlabel="τ")

    rows = data["scaling"]
    found = jackknife(rows, threshold, false_alarm=0.05)
    rows = rows.assign(scaled=rows.overlap * rows.n ** (1 / 6))
    sbm.plot.measured(scaling, rows, "tau", "scaled", "n", label="n = {:,}", linestyle=":")
    label = f"fit: {found.value:.3f} ± {found.high - found.value:.3f}"
    scaling.axvspan(found.low, found.high, color="0.85", label=label)
    scaling.axvline(1, color="black", linewidth=1.1, label="τ = 1")
    scaling.set(title="(b) Spectral method near τ = 1", xlabel="τ", ylabel="overlap × $n^{1/6}$")

    rows = data["mixtures"]
    sbm.plot.measured(mixtures, rows, "snr", "overlap", label="K = 32, 16, 8, 4, 2, 1 graphs")
    level = sbm.theory.predicted_overlap(shards(rows.n[0], 1))
    sbm.plot.curve(mixtures, [0.05, 3], [level, level], "density evolution, τ = 1.69")
    mixtures.axvspan(0.05, 1, color="0.92", label="impossible, by the paper")
    mixtures.set(title="(d) Mixtures", xlabel="the paper's n·SNR", xscale="log", ylim=(0, 1))
    sizes.legend()
    classes.legend()
    scaling.legend(loc="upper left", frameon=True, framealpha=1, edgecolor="white")
    mixtures.legend(loc="lower right", frameon=True, framealpha=1, edgecolor="white")


CLAIM = Claim(
    "detection-threshold",
    says="No method recovers anything when SNR(w) is below about 1/n.",
    method=(
        "Single graphs of mean degree 3, 8 and 16 for r = 2, 3 and 4, across τ and n; a scaling "
        "fit of the threshold; and one graph's links shared out among K annotators, which divides "
        "the paper's SNR by K and loses no information. That no method at all works below τ = 1 is "
        "proven for r = 2, and for r = 3 and 4 at large degree. Here two methods are seen to fail."
    ),
    correction=(
        "Efficient detection starts at τ = 1, where τ is the Kesten–Stigum ratio of the whole vote "
        "pattern. For one sparse graph with p > q that is n·SNR between 1 and r, as the paper "
        "says. For a mixture, n·SNR can be as small as you like while τ > 1."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
