"""Does the outer loss train the gate, though gradients stop at the partitioner? (§4)"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Interval, Preset, Sweeps, mean

LITERAL, WEIGHTED = "γ constant", "γ = w"
SOFT, LEFT_OUT, DEFAULT = "soft partitioner", "leave-one-out", "default gate"
ARMS = [LITERAL, WEIGHTED, SOFT, LEFT_OUT, DEFAULT]
SHAPE: dict[str, Any] = {"n": 48, "r": (2, 4), "rate": 0.22}


def recipe(arm: str) -> Any:
    """But for the default gate, each differs from the literal recipe in one thing."""
    meta, paper = sbm.meta, sbm.meta.PAPER
    weighted = {
        part: replace(getattr(paper, part), loss="weighted-edge") for part in ("gate", "backbone")
    }
    changes: dict[str, Any] = {
        WEIGHTED: weighted,
        SOFT: {"partitioner": replace(paper.partitioner, method="soft")},
        LEFT_OUT: {"gate": replace(paper.gate, loss="leave-one-out")},
        DEFAULT: {"gate": meta.Gate(), "backbone": None},
    }
    return replace(paper, **changes.get(arm, {}))


def gain(learner: Any, domains: Any, tests: int, rng: np.random.Generator) -> float:
    """Over uniform weights. Every arm is scored with the same partitioner."""
    found = [
        [
            sbm.ari(
                sbm.spectral(learner.scores(task, w), truth.labels.max() + 1, rng), truth.labels
            )
            for w in (None, np.ones(5))
        ]
        for task, truth in zip(*sbm.meta.synthetic_tasks(tests, domains, rng, **SHAPE), strict=True)
    ]
    return float(np.subtract(*np.mean(found, 0)))


def trial(rng: np.random.Generator, arm: str, steps: int, tests: int) -> dict[str, Any]:
    meta = sbm.meta
    tasks, _ = meta.synthetic_tasks(300, rng=rng, **SHAPE)
    learner = meta.fit(tasks, recipe(arm), rng, steps=steps, progress=False)
    return {
        "gradient": list(learner.history.gate_gradient),
        "seen": gain(learner, meta.TRAINING, tests, rng),
        "unseen": gain(learner, meta.UNSEEN, tests, rng),
    }


def sweeps(preset: Preset) -> Sweeps:
    grid = {"arm": ARMS, "steps": preset.pick(120, 400), "tests": 120}
    return {"runs": (sbm.Study(trial, grid), 8)}


def checks(data: Data, preset: Preset) -> Evidence:
    runs = dict(list(data["runs"].groupby("arm")))
    least, most = (
        runs[WEIGHTED].gradient.map(np.median).min(),
        runs[LITERAL].gradient.map(max).max(),
    )

    def gained(arm: str, domains: str) -> tuple[str, Interval]:
        return f"ARI above uniform, {domains} domains: {arm}", mean(runs[arm][domains])

    return Evidence(
        [
            Check.at_least(
                f"Median norm of the gate's gradient, least run: {WEIGHTED}", least, 1e-6
            ),
            Check.at_least(*gained(WEIGHTED, "seen"), 0.05),
        ],
        beyond=[
            Check.at_most(f"Largest norm of the gate's gradient: {LITERAL}", most, 0),
            Check.at_least(*gained(SOFT, "seen"), 0.05),
            Check.at_least(*gained(DEFAULT, "unseen"), 0.2),
        ],
    )


def figure(data: Data, fig: Figure) -> None:
    runs = data["runs"].set_index("arm").loc[ARMS].reset_index()
    left, right = fig.subplots(1, 2)
    for arm, rows in runs.groupby("arm", sort=False):
        norms = pd.Series(np.mean(rows.gradient.tolist(), 0))
        left.plot(norms.index + 1, norms.rolling(10, min_periods=1).mean(), label=arm)
    left.set(title="(a) The gate's gradient", xlabel="step", ylabel="norm, mean of ten steps")
    left.legend(ncols=2)
    sbm.plot.groups(right, runs.melt("arm", ["seen", "unseen"]), "arm", "value", "variable")
    right.axhline(0, color="0.7", linewidth=0.8)
    right.set(title="(b) What the gate learned", xlabel="recipe", ylabel="ARI above uniform")
    right.legend(title="domains", loc="upper left")


CLAIM = Claim(
    "gate-gets-gradient",
    section="§4",
    says=(
        "The outer loss trains the gate, though gradients stop at the partitioner, because w "
        "enters the terms for held-out votes."
    ),
    assumes=(
        "that those terms depend on w. The paper weights them by numbers γ_k that it leaves open, "
        "so we take γ = w."
    ),
    method=(
        "The paper's recipe trains on synthetic tasks of 48 items, whose five annotators differ "
        "between six domains. It is then changed in one thing at a time: γ = w, a partitioner "
        "that passes gradients, or a loss that leaves each annotator out of the partition that "
        "scores it. The default gate changes several things. All are set against uniform weights "
        "under the spectral method, with r given, on new tasks of those domains and of three "
        "unseen ones. Intervals are over training runs."
    ),
    beyond=(
        "If γ is a constant, w reaches the loss only through the partition, and its gradient is "
        "exactly zero. A partitioner that passes gradients also trains it. The default gate, "
        "which treats all annotators alike and reads triangles of votes, carries over to the "
        "unseen domains."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
