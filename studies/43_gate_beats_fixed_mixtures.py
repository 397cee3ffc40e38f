"""Does a learned gate beat fixed mixtures, on unseen domains? And where does it lose? (§7)"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, mean, unpack

FIXED = ["uniform", "global", "best-single"]
ORDER = [*FIXED, "untrained", "dawid-skene", "triangles", "fuse", "gate", "learner", "oracle"]
NAMES = {"gate": "gate alone", "learner": "gate, refined", "backbone": "gate and backbone"}
RIVALS = ["triangles", "triangles-refined", "gate", "learner", "oracle"]


def junk(domains: Any) -> list[str]:
    return [domain.replace("U", "J", 1) for domain in domains]


def duplicates(domains: Any) -> list[str]:
    return ["D".join(domain.rsplit("U", 1)) for domain in domains]


def trial(rng: np.random.Generator, part: str, steps: int, tests: int) -> dict[str, Any]:
    meta = sbm.meta
    seen, unseen = meta.TRAINING, meta.UNSEEN
    tasks, _ = meta.synthetic_tasks(600, [*seen, *junk(seen), *duplicates(seen)], rng)
    fit = partial(meta.fit, tasks, rng=rng, steps=steps, progress=False)
    frames = []

    def score(case: str, learner: Any, drawn: Any, methods: Any, given: bool = True) -> Any:
        labels = [truth.labels for truth in drawn[1]]
        frame = meta.evaluate(learner, drawn[0], labels, methods, rng, r_given=given)
        frames.append(frame.assign(case=case))
        return frames[-1]

    if part == "variants":
        gate = fit(meta.Recipe(backbone=None))
        cases: dict[str, dict[str, Any]] = {
            "junk": {"domains": junk(unseen)},
            "duplicates": {"domains": duplicates(unseen)},
            "n = 24": {"domains": unseen, "n": 24, "r": (3, 4), "rate": 0.3},
            "rate 0.09": {"domains": unseen, "rate": 0.09},
        }
        for case, options in cases.items():
            score(case, gate, meta.synthetic_tasks(tests // 2, rng=rng, **options), RIVALS)
    else:
        drawn = meta.synthetic_tasks(tests, unseen, rng)
        others = (
            {"backbone": fit()}
            if part == "backbone"
            else {
                "global": fit(meta.Recipe(backbone=None, gate=meta.Gate(form="global", flips=0))),
                "untrained": fit(meta.Recipe(backbone=None), steps=0),
            }
        )
        gate = fit(meta.Recipe(backbone=None)) if part == "votes" else None
        for case, given in (("r given", True), ("r not given", False)):
            for name, other in others.items():
                score(case, other, drawn, "learner" if name == "backbone" else "gate", given)[
                    "method"
                ] = name
            if gate:
                score(case, gate, drawn, [m for m in ORDER if m not in (*others, "fuse")], given)
            else:
                few = [half[: tests // 4] for half in drawn]  # it is slow on tasks this small
                score(case, others["backbone"], few, "fuse", given)
    return pd.concat(frames)[["case", "method", "task", "ari"]].to_dict("list")


def sweeps(preset: Preset) -> Sweeps:
    grid = {"part": ["votes", "backbone", "variants"], "steps": preset.pick(250, 400)}
    return {"runs": (sbm.Study(trial, grid | {"tests": preset.pick(144, 450)}), preset.pick(1, 3))}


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
    plain = rows[rows.part != "variants"].set_index("method").loc[[*ORDER, "backbone"]]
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
