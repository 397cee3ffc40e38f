"""Estimating reliabilities: against crowd-kit, and as the votes grow."""

from collections.abc import Iterator

import numpy as np

import sbmsim as sbm

from .rows import Row, Timing, alternate, timed

CROWD = np.array([(0.9, 0.1), (0.8, 0.3), (0.7, 0.2), (0.65, 0.35), (0.6, 0.4)])
ERROR_SLACK = 1.05


def dawid_skene() -> Iterator[Row]:
    """Neither is told r. The peer gets a long table, and sbmsim `Votes`, each made beforehand."""
    from crowdkit.aggregation import DawidSkene

    model = sbm.Model(472, 3, [sbm.Annotator(p, q, 0.9) for p, q in CROWD])
    times, errors = [], []
    for seed in range(3):
        votes = model.sample(seed)[0]
        rows = votes.to_frame().rename(columns={"annotator": "worker", "vote": "label"})
        rows["task"] = rows.i * model.n + rows.j
        theirs, peer = timed(DawidSkene().fit, rows[["task", "worker", "label"]])
        runs = [timed(sbm.estimate, votes, method="likelihood") for _ in range(7)]
        chances = peer.errors_.xs(1, level="label").loc[list(model.names), [1, 0]]
        found = runs[0][1].annotators[["p", "q"]], chances
        times.append((np.median([seconds for seconds, _ in runs]), theirs))
        errors.append([np.sqrt(np.mean((table.to_numpy() - CROWD) ** 2)) for table in found])
    (ours, theirs), (error, their_error) = np.median(times, axis=0), np.mean(errors, axis=0)
    yield Row(
        "Reliabilities by likelihood, 10⁵ pairs, 5 annotators",
        f"{Timing(ours)}, error {error:.4f}",
        f"crowd-kit: {Timing(theirs)}, error {their_error:.4f}",
        f"{theirs / ours:.3g}×",
        "300×",
        bool(theirs / ours >= 300 and error <= ERROR_SLACK * their_error),
    )


def cycles() -> Iterator[Row]:
    """Three annotators who each see 6 pairs an item, in tasks of 2,000 items."""
    model = sbm.Model(2000, 2, [sbm.Annotator(p, q, 6 / 2000) for p, q in CROWD[:3]])
    tasks = [model.sample(seed)[0] for seed in range(556)]
    errors = {}

    def run(count: int) -> Timing:
        seconds, found = timed(sbm.estimate, tasks[:count], 2, "cycles")
        errors[count] = np.sqrt(np.mean((found.annotators[["p", "q"]].to_numpy() - CROWD[:3]) ** 2))
        return Timing(seconds)

    run(56)  # compile, or load from the cache
    small, large = alternate(3, lambda _: run(56), lambda _: run(556))
    ratio = large.seconds / small.seconds
    ours, tenth = f"{large}, error {errors[556]:.4f}", f"a tenth: {small}, error {errors[56]:.4f}"
    yield Row("Cycles, 10⁷ sparse votes", ours, tenth, f"{ratio:.3g}×", "≤ 15×", ratio <= 15)
