"""How many votes does choosing the pairs save, and what does it do to the estimates? (§9)"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import sbmsim as sbm
from sbmsim.sweep import Check, Claim, Data, Evidence, Preset, Sweeps, jackknife, mean, unpack

N, P, Q, ERROR = 2000, 0.8, 0.2, 0.01
START, BATCH, END = 2, 100, 4.25  # votes an item, questions, votes an item
ESTIMATORS = [
    "agreement with\nthe partition",
    "likelihood\n(fuse)",
    "counted with the\ntruth (an oracle)",
]


def model(votes: float) -> sbm.Model:
    """With so many random votes an item."""
    return sbm.Model(N, 2, [sbm.Annotator(P, Q, 2 * votes / (N - 1))])


def gaps(votes: sbm.Votes, truth: Any, rng: np.random.Generator) -> dict[str, float]:
    table, fused = votes.to_frame(), sbm.fuse(votes, 2, rng)

    def counted(labels: Any) -> float:
        same = labels[table.i] == labels[table.j]
        return table.vote[same].mean() - table.vote[~same].mean()

    fitted = (fused.annotators.p - fused.annotators.q).iloc[0]
    return dict(zip(ESTIMATORS, (counted(fused.labels), fitted, counted(truth)), strict=True))


def chosen(rng: np.random.Generator) -> dict[str, Any]:
    """The truth is used to answer the questions and to score, and never to choose."""
    known = model(START)
    votes, truth = known.sample(rng)
    table, marks, errors = votes.to_frame(), np.arange(START + 0.25, END + 0.1, 0.25), []
    for mark in marks:
        while (left := round(mark * N) - len(table)) > 0:
            asked = sbm.acquire.next_pairs(votes, known, min(left, BATCH), rng)
            answers = rng.random(len(asked)) < np.where(truth[asked.i] == truth[asked.j], P, Q)
            table = pd.concat([table, asked.assign(vote=answers.astype(int))])
            votes = sbm.Votes.from_frame(table, votes.items, "abstain")
        errors.append(sbm.misclustering(sbm.belief_propagation(votes, known, rng), truth))
    return {"votes": list(marks), "error": errors, **gaps(votes, truth, rng)}


def random(rng: np.random.Generator, votes: float, device: str) -> dict[str, float]:
    return {"error": sbm.simulate(model(votes), "bp", 4, rng, device, jobs=1).misclustering.mean()}


def unchosen(rng: np.random.Generator) -> dict[str, float]:
    return gaps(*model(END).sample(rng), rng)


def sweeps(preset: Preset) -> Sweeps:
    count, grid = preset.pick(16, 64), {"votes": range(3, 9), "device": preset.device}
    return {
        "chosen": (sbm.Study(chosen, [{}]), count),
        "random": (sbm.Study(random, grid), count),
        "random, for estimates": (sbm.Study(unchosen, [{}]), count),
    }


def curves(data: Data) -> pd.DataFrame:
    return pd.concat(
        [unpack(data["chosen"]).assign(pairs="chosen"), data["random"].assign(pairs="random")]
    )


def share(rows: pd.DataFrame) -> float:
    """Of the random votes that 1% error needs. A curve that never gets there counts at its end."""
    errors = np.log(rows.groupby(["pairs", "votes"]).error.mean() + 1e-6)
    active, passive = (
        np.interp(-np.log(ERROR), -errors[pairs].cummin(), errors[pairs].index)
        for pairs in ("chosen", "random")
    )
    return float(active / passive)


def checks(data: Data, preset: Preset) -> Evidence:
    rows, (agreement, likelihood, _) = curves(data), ESTIMATORS
    last, runs = rows[(rows.pairs == "chosen") & (rows.votes == END)], data["chosen"]
    return Evidence(
        [
            Check.at_most("Votes for 1% error, over random pairs'", jackknife(rows, share), 0.6),
            Check.at_most(f"Error at {END} chosen votes an item", mean(last.error), ERROR),
            Check.near("p − q by likelihood", mean(runs[likelihood]), P - Q, 0.025),
            Check.near("p − q by agreement", mean(runs[agreement]), P - Q, 0.025),
        ]
    )


def figure(data: Data, fig: Figure) -> None:
    left, right = fig.subplots(1, 2)
    sbm.plot.measured(left, curves(data), "votes", "error", "pairs", label="{} pairs")
    votes = np.linspace(2.25, 8, 12)
    limit = [(1 - sbm.theory.predicted_overlap(model(x), population=8000)) / 2 for x in votes]
    sbm.plot.curve(left, votes, limit, "density evolution, random pairs")
    left.axhline(ERROR, color="0.7", linewidth=0.8)
    left.set(title="(a) Error", xlabel="votes an item", ylabel="share misplaced", yscale="log")
    both = (
        data["chosen"].assign(pairs="chosen pairs"),
        data["random, for estimates"].assign(pairs="random pairs"),
    )
    sbm.plot.groups(right, pd.concat(both).melt("pairs", ESTIMATORS), "variable", "value", "pairs")
    sbm.plot.curve(right, [-0.5, 2.5], [P - Q] * 2, "true")
    right.set(title=f"(b) Estimates at {END} votes an item", xlabel="estimator", ylabel="p − q")
    left.legend()
    right.legend()


CLAIM = Claim(
    "active-querying",
    says="Choosing which pairs to ask about improves recovery at a fixed budget.",
    method=(
        f"Two classes, n = {N:,} and one ({P}, {Q}) annotator. After {START} random votes an item, "
        f"the items that belief propagation is least sure of are paired with each other, {BATCH} "
        "questions at a time. The choice knows p and q. The estimates of them do not, and come "
        "from the same votes."
    ),
    sweeps=sweeps,
    checks=checks,
    figure=figure,
)
