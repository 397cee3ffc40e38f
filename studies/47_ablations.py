"""Does each part of the learner matter? Can the backbone's own votes make it collapse? (§7, §1)"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Interval, Preset, Sweeps, mean, unpack

MATTERS = 0.05  # accuracy
WHOLE, DIVERSE = "whole", "two good of five"
PARTS = ["no gate", "no calibration", "shared head", "components"]
# A domain and a rate. The three have as many good votes, so the oracle would do as well on each.
SOURCES = {
    DIVERSE: ("GGUUU", 0.16),
    "one good of two": ("GU", 0.32),
    "one, and its copy": ("GDUUU", 0.32),
}
LOOPS = ["own votes alone", "own and useless", "own and informative"]


def ablated(name: str) -> Any:
    """The backbone does not vote and nothing is refined, as either would hide what is removed."""
    meta = sbm.meta
    whole = meta.Recipe(backbone=meta.Backbone(neighbors=0), partitioner=meta.Partitioner(refine=0))
    changes: dict[str, Any] = {
        "no gate": {"gate": meta.Gate(form="uniform", flips=0)},
        "no calibration": {"gate": meta.Gate(calibration="identity")},
        "shared head": {"adapter": meta.Adapter(head="shared", steps=3)},
        "components": {"partitioner": meta.Partitioner(method="components", refine=0)},
    }
    return replace(whole, **changes.get(name, {}))


def ablation(rng: np.random.Generator, name: str, steps: int, tests: int) -> pd.DataFrame:
    meta = sbm.meta
    domain, rate = SOURCES.get(name, ("", 0.16))
    tasks, _ = meta.synthetic_tasks(300, domain or meta.TRAINING, rng, rate=rate)
    learner = meta.fit(tasks, ablated(name), rng, steps=steps, progress=False)
    unseen = meta.synthetic_tasks(tests, domain or meta.UNSEEN, rng, rate=rate)
    return meta.evaluate(learner, *unseen, rng=rng)[["misclustering", "accuracy"]]


def loop(rng: np.random.Generator, name: str, steps: int, tests: int) -> pd.DataFrame:
    """The quality of the backbone's own neighbours, and how many dimensions it uses."""
    meta, rows = sbm.meta, []
    tasks, _ = meta.synthetic_tasks(300, meta.TRAINING if name == LOOPS[2] else "UUUUU", rng)
    recipe = meta.Recipe(gate=meta.Gate(form="backbone" if name == LOOPS[0] else "equivariant"))
    drawn = list(zip(*meta.synthetic_tasks(tests // 3, rng=rng), strict=True))
    for stage, count in (("before", 0), ("after", steps)):
        learner = meta.fit(tasks, recipe, rng, steps=count, progress=False)
        for task, truth in drawn:
            spread = np.linalg.eigvalsh(np.cov(learner.embed(task.features).T))
            labels = learner.partition(task, rng=rng, weights={"backbone": 1})
            size = spread.sum() ** 2 / (spread**2).sum()
            rows.append({"stage": stage, "ari": sbm.ari(labels, truth.labels), "dimensions": size})
    return pd.DataFrame(rows)


def trial(rng: np.random.Generator, name: str, steps: int, tests: int) -> dict[str, Any]:
    if name in SOURCES:  # with few sources, one training run differs much from the next
        return pd.concat(ablation(rng, name, steps, tests // 2) for _ in range(4)).to_dict("list")
    return (loop if name in LOOPS else ablation)(rng, name, steps, tests).to_dict("list")


def sweeps(preset: Preset) -> Sweeps:
    grid = {"name": [*LOOPS[::-1], *SOURCES, *PARTS[::-1], WHOLE], "steps": preset.pick(160, 300)}
    return {"runs": (sbm.Study(trial, grid | {"tests": preset.pick(210, 240)}), preset.pick(1, 3))}


def of(data: Data, names: list[str]) -> pd.DataFrame:
    return unpack(data["runs"].set_index("name").loc[names].reset_index())


def checks(data: Data, preset: Preset) -> Evidence:
    def lost(name: str, whole: str) -> Interval:
        return mean(of(data, [whole]).accuracy - of(data, [name]).accuracy)

    def gained(name: str) -> Interval:
        ari = of(data, [name]).groupby("stage").ari.apply(np.array)
        return mean(ari["after"] - ari["before"])

    _, pair, copy = SOURCES
    costs = {name: lost(name, WHOLE) for name in PARTS} | {pair: lost(pair, DIVERSE)}
    matter = [Check.at_least(f"Accuracy lost: {name}", v, MATTERS) for name, v in costs.items()]
    return Evidence(
        [*matter, Check.at_least(f"Accuracy lost: {copy}", lost(copy, DIVERSE), MATTERS)],
        [
            Check.at_most(f"Accuracy lost: {copy}", lost(copy, DIVERSE), MATTERS),
            *matter,
            Check.at_most(f"ARI gained by the backbone: {LOOPS[0]}", gained(LOOPS[0]), 0),
            Check.at_least(f"ARI gained by the backbone: {LOOPS[2]}", gained(LOOPS[2]), 0.2),
        ],
    )


def figure(data: Data, fig: Figure) -> None:
    parts, loops = of(data, [WHOLE, *PARTS, *SOURCES]), of(data, LOOPS)
    left, middle, right = fig.subplots(1, 3, width_ratios=[2, 1, 1])
    fig.set_figheight(4)
    both = parts.melt("name", ["accuracy", "misclustering"])
    sbm.plot.groups(left, both, "name", "value", "variable")
    left.set(title="(a) Ablations", xlabel="learner", ylabel="share", ylim=(0, 1))
    sbm.plot.groups(middle, loops, "name", "ari", "stage")
    middle.set(title="(b) The backbone's votes", xlabel="trained on", ylabel="ARI", ylim=(-0.03, 1))
    sbm.plot.groups(right, loops, "name", "dimensions", "stage")
    right.set(title="(c) Its embedding", xlabel="trained on", ylabel="dimensions in use", ylim=0)
    left.legend(ncols=2)
    middle.legend(title="training")


CLAIM = Claim(
    "ablations",
    says="The gate, calibration, per-task head, partitioner and diverse sources each matter.",
    correction=(
        "The four parts matter, and so does a second informative source to vouch for the first. "
        "But it need not be diverse: a near-copy serves, as it vouches on held-out pairs. "
        "With no informative source, the backbone's own votes make it collapse."
    ),
    method=(
        "The synthetic benchmark, with r not given. One part at a time is taken from the default "
        "learner, here without refinement or the backbone's votes; the shared head takes 3 steps. "
        "For diversity, the votes of two good annotators are given to one, and four learners are "
        "pooled. Accuracy is that of a head fitted to the task's own partition. Panels (b) and (c) "
        "let the backbone vote, and show what that feedback does with and without informative "
        "annotators; the features have 6 dimensions of signal in 32. Intervals are over test tasks."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
