"""Does a learned gate beat fixed mixtures, on unseen domains? And where does it lose? (§7)"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, mean, unpack

QUICK = 120  # test tasks
FIXED = ["uniform", "global", "best-single"]
ORDER = [*FIXED, "untrained", "dawid-skene", "fuse"]
NAMES = {"gate": "gate alone", "learner": "gate, refined", "backbone": "gate and backbone"}
RIVALS = ["triangles", "triangles-refined", "gate", "learner", "oracle"]


def junk(domains: Any) -> list[str]:
    return [domain.replace("U", "J", 1) for domain in domains]


def duplicates(domains: Any) -> list[str]:
    return ["D".join(domain.rsplit("U", 1)) for domain in domains]


VARIANTS: dict[str, dict[str, Any]] = {
    "junk": {"alter": junk},
    "duplicates": {"alter": duplicates},
    "n = 24": {"n": 24, "r": (3, 4), "rate": 0.3},
    "rate 0.09": {"rate": 0.09},
}


def scored(learner: Any, drawn: Any, methods: Any, rng: np.random.Generator) -> pd.DataFrame:
    """With r given, and not."""
    tasks, truths = drawn
    return pd.concat(
        sbm.meta.evaluate(learner, tasks, truths, methods, rng, r_given=given).assign(case=case)
        for case, given in (("r given", True), ("r not given", False))
    )


def unseen(count: int, rng: np.random.Generator, alter: Any = list, **options: Any) -> Any:
    tasks, truths = sbm.meta.synthetic_tasks(count, alter(sbm.meta.UNSEEN), rng, **options)
    return tasks, [truth.labels for truth in truths]


def votes(fit: Any, tests: int, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    meta, drawn = sbm.meta, unseen(tests, rng)
    recipe = meta.Recipe(backbone=None)
    yield scored(fit(recipe), drawn, ["uniform", "best-single", "dawid-skene", *RIVALS], rng)
    yield scored(fit(recipe, steps=0), drawn, "gate", rng).assign(method="untrained")
    one_w = meta.Recipe(backbone=None, gate=meta.Gate(form="global", flips=0))
    yield scored(fit(one_w), drawn, "gate", rng).assign(method="global")


def backbone(fit: Any, tests: int, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    learner = fit()
    yield scored(learner, unseen(tests, rng), "learner", rng).assign(method="backbone")
    if tests > QUICK:  # fuse is slow on small tasks, and no check needs it
        yield scored(learner, unseen(tests // 4, rng), "fuse", rng)


def variants(fit: Any, tests: int, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    gate = fit(sbm.meta.Recipe(backbone=None))
    for case, options in VARIANTS.items():
        tasks, truths = unseen(tests // 2, rng, **options)
        yield sbm.meta.evaluate(gate, tasks, truths, RIVALS, rng, r_given=True).assign(case=case)


def trial(rng: np.random.Generator, part: str, steps: int, tests: int) -> dict[str, Any]:
    seen = sbm.meta.TRAINING
    tasks, _ = sbm.meta.synthetic_tasks(600, [*seen, *junk(seen), *duplicates(seen)], rng)
    fit = partial(sbm.meta.fit, tasks, rng=rng, steps=steps, progress=False)
    frames = {"votes": votes, "backbone": backbone, "variants": variants}[part](fit, tests, rng)
    return pd.concat(frames)[["case", "method", "task", "ari"]].to_dict("list")


def sweeps(preset: Preset) -> Sweeps:
    grid = {"part": ["votes", "backbone", "variants"], "steps": preset.pick(250, 400)}
    return {
        "runs": (sbm.Study(trial, grid | {"tests": preset.pick(QUICK, 210)}), preset.pick(1, 3))
    }


def checks(data: Data, preset: Preset) -> Evidence:
    rows = unpack(data["runs"]).query("part == 'votes'")
    ari = rows.pivot(index=["case", "replicate", "task"], columns="method", values="ari")
    return Evidence(
        [
            Check.at_least(f"ARI above {rival}, {case}", mean(one.gate - one[rival]), 0.02)
            for case, one in ari.groupby("case")
            for rival in FIXED
        ]
    )


def figure(data: Data, fig: Figure) -> None:
    rows = unpack(data["runs"])
    left, right = fig.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    fig.set_figheight(4)
    plain = rows[rows.part != "variants"].set_index("method")
    plain = plain.loc[[name for name in (*ORDER, *RIVALS, "backbone") if name in plain.index]]
    sbm.plot.groups(left, plain.reset_index().replace(NAMES), "method", "ari", "case")
    left.set(title="(a) Unseen domains", ylabel="ARI", ylim=(-0.05, 1))
    sbm.plot.groups(right, rows[rows.part == "variants"].replace(NAMES), "case", "ari", "method")
    right.set(title="(b) Harder variants, r given", xlabel="variant", ylabel="ARI")
    left.legend(loc="upper left")
    right.legend(loc="lower left", ncols=2)


CLAIM = Claim(
    "gate-beats-fixed-mixtures",
    says="A learned gate beats uniform, global and best-single weights, on unseen domains too.",
    method=(
        "The synthetic benchmark, with the default gate: the paper's own stays uniform. It trains "
        "on six domains, with and without a junk or a duplicate annotator, and is tested on three "
        "others. All methods but fuse and the oracle share one partitioner. Weights estimated on "
        "each task are no fixed mixture, and are shown for what they are: close rivals. Intervals "
        "are over test tasks."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
