"""Is the held-out-edge loss monotone in the mixture's SNR? (§4, §5)"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, jackknife, mean, unpack

N, R, RATE = 72, 3, 0.25
HONEST = [sbm.Annotator(p, 1 - p, RATE, f"a{k}") for k, p in enumerate((0.75, 0.68, 0.68))]
MODEL = sbm.Model(N, R, [*HONEST, sbm.Annotator(0.5, 0.5, RATE, "junk")])  # as the truth sees it
SHARES = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]
LOSSES = ["held-out-edge", "leave-one-out"]


def weights(path: str, share: float) -> np.ndarray:
    """`share` goes to the best annotator, or to junk, and the rest to the others. ‖w‖ is ½."""
    rest = np.array([0, 0.5, 0.5, 0] if path == "best" else [0.4, 0.3, 0.3, 0])
    w = (1 - share) * rest + share * np.eye(4)[0 if path == "best" else 3]
    return w / np.linalg.norm(w) / 2


def draw(rng: np.random.Generator, junk: bool) -> Any:
    """Junk votes (0.95, 0.05) on another partition. Its place is otherwise taken by noise."""
    fourth = sbm.Annotator(*((0.95, 0.05) if junk else (0.5, 0.5)), RATE, "junk")
    parts = [sbm.Model(N, R, crowd).sample(rng)[0] for crowd in (HONEST, [fourth])]
    return sbm.meta.Task(sbm.annotate.combine(parts))


@cache
def judge(loss: str) -> Any:
    meta = sbm.meta
    gate = meta.Gate(form="uniform", loss=loss)
    recipe = meta.Recipe(backbone=None, gate=gate, partitioner=meta.PAPER.partitioner)
    return meta.fit([draw(np.random.default_rng(0), False)], recipe, 0, steps=0, progress=False)


def trial(rng: np.random.Generator, path: str) -> dict[str, Any]:
    task, split = draw(rng, path == "junk"), int(rng.integers(2**32))
    return {"share": SHARES} | {
        loss: [judge(loss).outer_loss(task, weights(path, share), split) for share in SHARES]
        for loss in LOSSES[: 1 + (path == "junk")]
    }


def sweeps(preset: Preset) -> Sweeps:
    count = preset.pick(160, 500)
    return {path: (sbm.Study(trial, {"path": path}), count) for path in ("best", "junk")}


def tau(path: str) -> np.ndarray:
    return np.array([sbm.theory.ks_ratio(MODEL, weights(path, s), "center") for s in SHARES])


def snr(path: str) -> np.ndarray:
    mixtures = [weights(path, share) for share in SHARES]
    return np.array([N * sbm.theory.paper_snr(MODEL, w / w.sum()) for w in mixtures])


def checks(data: Data, preset: Preset) -> Evidence:
    best, junk = (np.array(data[path]["held-out-edge"].tolist()) for path in ("best", "junk"))
    left_out = np.array(data["junk"]["leave-one-out"].tolist())
    by_snr, by_tau = snr("best").argmax(), tau("best").argmax()

    def follows(rows: pd.DataFrame) -> float:
        return np.corrcoef(np.mean(rows["held-out-edge"].tolist(), 0), tau("best"))[0, 1]

    return Evidence(
        [
            Check.at_most(
                "Loss at the highest SNR less that at a lower",
                mean(best[:, by_snr] - best[:, by_tau]),
                0,
            ),
            Check.at_least(
                "Loss on junk alone less that on 40% junk", mean(junk[:, -1] - junk[:, 2]), 0
            ),
        ],
        [
            Check.at_most(
                "Correlation of the loss with τ(w)", jackknife(data["best"], follows), -0.8
            ),
            Check.at_least(
                "Left-out loss on junk alone less that on the others",
                mean(left_out[:, -1] - left_out[:, 0]),
                0,
            ),
        ],
    )


def figure(data: Data, fig: Figure) -> None:
    ratios, honest, junk = fig.subplots(1, 3)
    sbm.plot.curve(ratios, SHARES, tau("best"), "τ(w)")
    sbm.plot.curve(ratios, SHARES, snr("best"), "n × the paper's SNR", linestyle="--")
    ratios.set(
        title="(a) Two measures of a mixture", xlabel="share on the best annotator", ylabel="ratio"
    )
    ratios.legend()
    sbm.plot.measured(honest, unpack(data["best"]), "share", "held-out-edge", linestyle="-")
    honest.set(
        title="(b) The loss is least where τ is largest", xlabel="share on the best annotator"
    )
    honest.set(ylabel="held-out-edge loss")
    rows = unpack(data["junk"])
    for loss in LOSSES:
        change = rows[loss] - rows.groupby("replicate")[loss].transform("first")
        sbm.plot.measured(
            junk,
            rows.assign(change=change / change.abs().mean()),
            "share",
            "change",
            label=loss,
            linestyle="-",
        )
    junk.set(title="(c) Only one loss turns junk away", xlabel="share on the junk annotator")
    junk.set(ylabel="change in the loss, over its mean size")
    junk.legend()


CLAIM = Claim(
    "outer-loss-tracks-snr",
    says="Above the threshold, the held-out-edge loss falls as the mixture's SNR rises.",
    correction=(
        "It follows τ(w), not the paper's SNR, and only if every annotator votes on the same "
        "partition. It rewards an annotator who is consistent about an unrelated one. Leaving each "
        "annotator out of the partition that judges it does not."
    ),
    method=(
        "n = 72 and r = 3. Three annotators with p = 1 − q = 0.75, 0.68 and 0.68 each see a "
        "quarter of the pairs. Weight moves to the best of them, or to a fourth that votes "
        "(0.95, 0.05) on an unrelated partition. A fifth of the pairs is held out, and the rest "
        "are partitioned."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
