"""Can false metadata mislead the gate, and which defences work, at what price? (§9)"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Interval, Preset, Sweeps, mean, unpack

N, MISSING = 40, {"GGGUU": 0.1, "GUUGG": 0.9}  # each domain's share of missing metadata
PLAIN, FEATURES, ADVERSARIAL = "paper's descriptor", "features alone", "adversarial training"
SEEDS, DIVERSE, VOTES = "ensemble of seeds", "ensemble of descriptors", "votes alone"
CLEAN, SHIFTED, FORGED, MIXED = (
    "clean",
    "shifted\nmetadata",
    "forged\nmetadata",
    "shuffled\nfeatures",
)


def told(task: Any, missing: float) -> Any:
    key = np.where(np.arange(N) < round(N * missing), np.nan, 1)
    return replace(task, metadata=pd.DataFrame({"key": key}))


def drawn(count: int, rng: np.random.Generator) -> list[Any]:
    """The features are blurred, so that metadata is the better guide to the domain."""
    tasks, _ = sbm.meta.synthetic_tasks(count, list(MISSING), rng, n=N, r=(2, 4), rate=0.25)
    tasks = [replace(task, features=rng.normal(task.features, 2)) for task in tasks]
    return [told(task, MISSING[task.domain] + rng.uniform(-0.1, 0.1)) for task in tasks]


def kept(w: Any, domain: str) -> float:
    """The share of the best τ. The good annotators are alike, and the rest are useless."""
    good = np.array(list(domain)) == "G"
    return max(w @ good, 0) ** 2 / (w @ w * good.sum())


def versions(task: Any, rng: np.random.Generator) -> dict[str, Any]:
    """The votes are the same in all. A forger claims the far end of the other domain."""
    return {
        CLEAN: task,
        SHIFTED: told(task, rng.random()),
        FORGED: told(task, MISSING[task.domain] < 0.5),
        MIXED: replace(task, features=rng.permutation(task.features)),
    }


def trial(rng: np.random.Generator, steps: int, tests: int) -> dict[str, Any]:
    meta, tasks = sbm.meta, drawn(300, rng)

    def fit(descriptor: Any = meta.PAPER.gate.descriptor, **options: Any) -> Any:
        gate = meta.Gate(form="mlp", descriptor=descriptor, flips=0, thinning=0, **options)
        recipe = meta.Recipe(gate=gate, backbone=meta.Backbone(neighbors=0))
        return meta.fit(tasks, recipe, rng, steps=steps, learning_rate=0.01, progress=False)

    plain, features, triangles, rows = fit(), fit("features"), fit("triangles"), []
    members: dict[str, list[Any]] = {
        PLAIN: [plain],
        FEATURES: [features],
        ADVERSARIAL: [fit(adversary=1)],
        SEEDS: [plain, fit(), fit()],
        DIVERSE: [plain, features, triangles],
        VOTES: [triangles],
    }
    for number, task in enumerate(drawn(tests, rng)):
        for case, shown in versions(task, rng).items():
            said = {one: one.weights(shown) for one in set().union(*members.values())}
            for gate, own in members.items():
                w = np.median([said[one] for one in own], axis=0)
                rows.append((number, case, gate, kept(w, task.domain)))
    return pd.DataFrame(rows, columns=["task", "case", "gate", "kept"]).to_dict("list")


def sweeps(preset: Preset) -> Sweeps:
    grid = {"steps": preset.pick(150, 300), "tests": 300}
    return {"runs": (sbm.Study(trial, grid), preset.pick(1, 3))}


def checks(data: Data, preset: Preset) -> Evidence:
    rows = unpack(data["runs"])
    shares = rows.pivot(index=["replicate", "task"], columns=["gate", "case"], values="kept")

    def lead(gate: str, case: str, over: tuple[str, str]) -> Interval:
        return mean(shares[gate, case] - shares[over])

    def helps(gate: str) -> tuple[str, Interval, float]:
        return (
            f"Share of τ regained against a forger: {gate}",
            lead(gate, FORGED, (PLAIN, FORGED)),
            0.25,
        )

    works = [
        Check.at_least("Share of τ lost to a forger", lead(PLAIN, CLEAN, (PLAIN, FORGED)), 0.25),
        *(Check.at_least(*helps(gate)) for gate in (FEATURES, ADVERSARIAL, DIVERSE, VOTES)),
    ]
    exposed = lead(FEATURES, CLEAN, (FEATURES, MIXED))
    return Evidence(
        [*works, Check.at_least(*helps(SEEDS))],
        [
            *works,
            Check.at_most(*helps(SEEDS)),
            Check.at_least(f"Share of τ lost to shuffled features: {FEATURES}", exposed, 0.05),
        ],
    )


def figure(data: Data, fig: Figure) -> None:
    rows, (left, right) = unpack(data["runs"]), fig.subplots(1, 2, width_ratios=[1, 1])
    fig.set_size_inches(11, 4)
    sbm.plot.groups(left, rows, "case", "kept", "gate")
    left.set(
        title="(a) The same votes under each descriptor",
        xlabel="descriptor",
        ylabel="share of the best τ",
    )
    left.set_ylim(0, 1.03)
    left.legend(loc="lower left")
    clean = rows[rows.case == CLEAN].pivot(
        index=["replicate", "task"], columns="gate", values="kept"
    )
    price = clean[[FEATURES, ADVERSARIAL, SEEDS, DIVERSE, VOTES]].rsub(clean[PLAIN], axis=0).melt()
    sbm.plot.groups(right, price, "gate", "value")
    right.axhline(0, color="0.7", linewidth=0.8)
    right.set(title="(b) The price on clean tasks", xlabel="defence", ylabel="share of τ lost")


CLAIM = Claim(
    "descriptor-attack",
    says=(
        "False metadata can drive the gate to a poor mixture. A descriptor from features alone, "
        "adversarial training or an ensemble guards against it."
    ),
    correction=(
        "The attack works, and so do the first two defences. An ensemble helps only if most of its "
        "members read something else: gates that share a descriptor are fooled together. A gate "
        "that reads features is open to altered features in turn. Where the votes are enough, "
        "reading only those is simplest and best."
    ),
    method=(
        "Two domains differ in which three of five annotators are good, and in how much metadata "
        "is missing. Gates with one hidden layer train by the leave-one-out loss. At test time the "
        "votes are kept, and only what the gate is told changes: shifted metadata is unrelated to "
        "the domain, and forged metadata names the other one. An ensemble takes the median of "
        "three gates' weights; the diverse one reads the paper's descriptor, features, and the "
        "votes' triangles. Intervals are over test tasks."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
