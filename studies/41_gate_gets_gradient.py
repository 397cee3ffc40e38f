"""Does the outer loss train the gate, though gradients stop at the partitioner? (§4)"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, mean

LITERAL, HARD, SOFT = "as in the paper", "left out, hard", "left out, soft"


def trial(rng: np.random.Generator, recipe: str, steps: int, tests: int) -> dict[str, Any]:
    meta = sbm.meta
    soft = meta.Recipe(backbone=None)
    hard = replace(soft, partitioner=meta.PAPER.partitioner)
    chosen = {LITERAL: meta.PAPER, HARD: hard, SOFT: soft}[recipe]
    tasks, _ = meta.synthetic_tasks(300, rng=rng)
    learner = meta.fit(tasks, chosen, rng, steps=steps, progress=False)
    unseen, truths = meta.synthetic_tasks(tests, meta.UNSEEN, rng)
    scores = meta.evaluate(
        learner, unseen, [truth.labels for truth in truths], ["gate", "uniform"], rng, r_given=True
    ).pivot(index="task", columns="method", values="ari")
    gradients = learner.history.filter(like="gradient").to_dict("list")
    return {"gain": list(scores.gate - scores.uniform), **gradients}


def sweeps(preset: Preset) -> Sweeps:
    grid = {"recipe": [HARD, LITERAL, SOFT], "steps": preset.pick(200, 300)}
    return {"runs": (sbm.Study(trial, grid | {"tests": 240}), preset.pick(1, 3))}


def checks(data: Data, preset: Preset) -> Evidence:
    runs = data["runs"]
    literal = runs[runs.recipe == LITERAL]
    gate, backbone = (
        np.concatenate(literal[f"{part}_gradient"].tolist()) for part in ("gate", "backbone")
    )
    gains = {
        recipe: mean(np.concatenate(rows.tolist())) for recipe, rows in runs.groupby("recipe").gain
    }
    return Evidence(
        [Check.at_least("Largest norm of the gate's gradient, as in the paper", gate.max(), 1e-12)],
        [
            Check.at_least("Median norm of the backbone's, in that run", np.median(backbone), 1e-6),
            Check.at_least("ARI above uniform: left out, hard partitioner", gains[HARD], 0.1),
            Check.at_least("ARI above uniform: left out, soft partitioner", gains[SOFT], 0.1),
        ],
    )


def figure(data: Data, fig: Figure) -> None:
    runs = data["runs"]
    left, right = fig.subplots(1, 2)
    for recipe in (LITERAL, HARD, SOFT):
        norms = pd.Series(np.mean(runs[runs.recipe == recipe].gate_gradient.tolist(), 0))
        left.plot(norms.index + 1, norms.rolling(10, min_periods=1).mean(), label=recipe)
    left.set(title="(a) The gate's gradient", xlabel="step", ylabel="norm, mean of ten steps")
    left.legend()
    gains = runs.set_index("recipe").gain[[LITERAL, HARD, SOFT]].explode().astype(float)
    sbm.plot.groups(right, gains.reset_index(), "recipe", "gain")
    right.set(title="(b) What the gate learned, on unseen domains", ylabel="ARI above uniform")


CLAIM = Claim(
    "gate-gets-gradient",
    says="The outer loss trains the gate, though gradients stop at the partitioner.",
    correction=(
        "In the paper's recipe w reaches the loss only through the partition, so its gradient is "
        "exactly zero and it stays uniform. A loss in which w appears directly does train it: "
        "score each annotator's held-out votes against a partition made without it. The "
        "partitioner may then be hard."
    ),
    method=(
        "The synthetic benchmark, with six training domains and three unseen ones, and r given at "
        "test time. Each gate is set against uniform weights under its own partitioner. Intervals "
        "are over test tasks."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
