"""If two models cannot be told apart, must a learner pay for it on one of them? (§5)"""

from dataclasses import replace
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, mean

DEGREE, TRAINING_ITEMS, TEST_ITEMS = 4, 200, 4000
CONSTANT = 0.02  # the least excess risk that counts as one


@cache
def model(n: int, name: str) -> sbm.Model:
    """Two annotators; their witness, with the same law of a pair's votes; or two exact copies."""
    good, poor = sbm.Annotator(0.9, 0.1, DEGREE / n), sbm.Annotator(0.6, 0.4, DEGREE / n)
    original = sbm.Model(n, 2, [good, poor])
    if name == "copies":
        return replace(original, annotators=[good, good], correlation=1, shared_pairs=True)
    return original if name == "original" else sbm.witness(original).model or original


def excess(rng: np.random.Generator, name: str, weights: ArrayLike) -> dict[str, float]:
    """Misclustering on a new task, beyond that of an oracle who knows the best weights."""
    true = model(TEST_ITEMS, name)
    votes, truth = true.sample(rng)
    ours, oracle = (
        sbm.misclustering(sbm.spectral(sbm.mix(votes, w), 2, rng), truth)
        for w in (weights, sbm.theory.optimal_weights(true))
    )
    return {"excess": ours - oracle}


def fixed(rng: np.random.Generator, name: str, weight: float) -> dict[str, float]:
    return excess(rng, name, [weight, 1 - weight])


def learned(rng: np.random.Generator, name: str, tasks: int) -> dict[str, float]:
    training = [model(TRAINING_ITEMS, name).sample(rng)[0] for _ in range(tasks)]
    found = sbm.estimate(training, 2, "cycles")
    return excess(rng, name, found.weights.weight if found.model else [0.5, 0.5])


def sweeps(preset: Preset) -> Sweeps:
    weights = np.linspace(0, 1, preset.pick(7, 21)).round(3)
    tasks = preset.pick([1, 4, 16, 32], [1, 2, 4, 8, 16, 32, 64])
    learners = {"name": ["original", "witness"], "tasks": tasks}
    every = {"name": ["original", "witness", "copies"], "weight": weights}
    return {
        "fixed": (sbm.Study(fixed, every), preset.pick(16, 48)),
        "learned": (sbm.Study(learned, learners), preset.pick(16, 48)),
    }


def checks(data: Data, preset: Preset) -> Evidence:
    rows, learners = data["fixed"], data["learned"]
    last = learners[learners.tasks == learners.tasks.max()]
    # The mean over the twins bounds the worse of them from below.
    twins = rows[rows.name != "copies"].groupby(["weight", "replicate"]).excess.mean().reset_index()
    cycles = mean(last.groupby("replicate").excess.mean())
    name, copies = "Excess risk of {}, over both twins", mean(rows[rows.name == "copies"].excess)
    floor, ceiling = {"below": 0, "above": 1}, {"below": 1, "above": 0}
    return Evidence(
        [Check.at_least(name.format("the learner from cycles"), cycles, CONSTANT)],
        [
            Check.curve(
                name.format("fixed weights"), twins, "excess", ["weight"], CONSTANT, **floor
            ),
            Check.curve("Excess risk from cycles", last, "excess", ["name"], CONSTANT, **ceiling),
            Check.near("Excess risk of any weights on exact copies", copies, 0, CONSTANT / 4),
        ],
    )


def figure(data: Data, fig: Figure) -> None:
    fig.set_size_inches(9, 3.6)
    weights, tasks = fig.subplots(1, 2)
    sbm.plot.measured(weights, data["fixed"], "weight", "excess", "name", label="{}", linestyle=":")
    weights.set(title="(a) No weights suit both twins", xlabel="weight of the first annotator")
    rows = data["learned"]
    sbm.plot.measured(tasks, rows, "tasks", "excess", "name", label="{}", linestyle=":")
    least = data["fixed"].query("name != 'copies'").groupby("weight").excess.mean().min()
    sbm.plot.curve(tasks, [1, rows.tasks.max()], [least] * 2, "best from single pairs", ls="--")
    tasks.set(title="(b) Weights learned from cycles", xlabel="training tasks", xscale="log")
    tasks.set_ylim(top=1.4 * tasks.get_ylim()[1])
    for ax in (weights, tasks):
        ax.axhline(0, color="black", linewidth=1.1)
        ax.set(ylabel="misclustering beyond the oracle's")
        ax.legend(loc="upper center")


CLAIM = Claim(
    "impossibility-costs-risk",
    says="With K ≤ 2 or perfect correlation, every learner has a constant excess risk.",
    method=(
        f"Annotators (0.9, 0.1) and (0.6, 0.4) each see {DEGREE} pairs an item, with r = 2; "
        "`witness` gives their twin. Single pairs cannot tell the two apart, so a learner from "
        "them does no better on both than the best fixed weights. The learner from cycles sees "
        f"unlabelled tasks of {TRAINING_ITEMS} items, and uses equal weights until it has an "
        "estimate. Risk is the spectral method's misclustering on a new task."
    ),
    correction=(
        "A learner that sees only single pairs has a constant excess risk on one of the twins. One "
        "that uses cycles of votes has none in the limit. For exact copies the bound is empty, as "
        "all weights give the same scores."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
