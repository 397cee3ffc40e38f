"""The meta-learner on the synthetic benchmark's unseen domains: python -m benchmarks.meta

Prints two Markdown tables, and exits 1 if a mark is missed. Each of three seeds has its own
training and test tasks, and an interval is Student's, at 95%, over the seeds.
"""

import sys

import numpy as np
import pandas as pd

import sbmsim as sbm
from sbmsim import meta

SEEDS, TRAINING_TASKS, TEST_TASKS = (1, 2, 3), 900, 600
VARIANTS = {
    "plain": lambda domain: domain,
    "junk": lambda domain: domain.replace("U", "J", 1),
    "duplicates": lambda domain: "D".join(domain.rsplit("U", 1)),
}
ESTIMATORS = ["dawid-skene", "triangles", "triangles-decorrelated", "triangles-refined"]


def one_seed(seed):
    """Mean ARI by variant, whether r is given, and method. One learner meets all the variants."""
    rng = np.random.default_rng(seed)
    seen = [alter(domain) for alter in VARIANTS.values() for domain in meta.TRAINING]
    tasks, _ = meta.synthetic_tasks(TRAINING_TASKS, seen, rng)
    votes_only, one_w = meta.Recipe(backbone=None), meta.Gate(form="global", flips=0)
    gate = meta.fit(tasks, votes_only, rng)
    others = {
        "literal": (meta.fit(tasks, meta.PAPER, rng), "learner"),
        "global": (meta.fit(tasks, meta.Recipe(backbone=None, gate=one_w), rng), "gate"),
        "untrained": (meta.fit(tasks, votes_only, rng, steps=0), "gate"),
        "backbone": (meta.fit(tasks, rng=rng), "learner"),
    }
    methods, means = ["uniform", "best-single", *ESTIMATORS, "gate", "learner", "oracle"], {}
    for variant, alter in VARIANTS.items():
        tests, truths = meta.synthetic_tasks(TEST_TASKS, [*map(alter, meta.UNSEEN)], rng)
        labels = [truth.labels for truth in truths]
        for given in (True, False):
            scores = meta.evaluate(gate, tests, labels, methods, rng, r_given=given)
            found = dict(scores.groupby("method", sort=False).ari.mean())
            for name, (learner, method) in others.items():
                scores = meta.evaluate(learner, tests, labels, method, rng, r_given=given)
                found[name] = scores.ari.mean()
            means |= {(variant, given, name): ari for name, ari in found.items()}
    return pd.Series(means)


def shown(values):
    found = sbm.sweep.mean(values, false_alarm=0.05)
    return f"{found.value:.3f} ± {found.high - found.value:.3f}"


def marks(ari):
    """Each mark's value for each seed, and the least that its mean may be."""
    plain, junk, copies = (ari[variant] for variant in VARIANTS)
    gap = plain["oracle"] - plain["uniform"]
    return {
        "Share of the gap closed, gate alone": ((plain["gate"] - plain["uniform"]) / gap, 0.7),
        "The same, refined": ((plain["learner"] - plain["uniform"]) / gap, 0.85),
        "ARI with junk": (junk["learner"], 0.62),
        "ARI with duplicates": (copies["learner"], 0.62),
        "Gate less itself untrained": (plain["gate"] - plain["untrained"], 0),
        "Gate less triangles, on duplicates": (copies["gate"] - copies["triangles"], 0),
        "ARI with the backbone": (plain["backbone"], 0.85),
        "The same, less the oracle's": (plain["backbone"] - plain["oracle"], 0),
    }


def main():
    ari = pd.DataFrame(map(one_seed, SEEDS))
    columns = [(variant, given) for variant in VARIANTS for given in (True, False)]
    print("| Method |", " | ".join(f"{v}{'' if g else ', no r'}" for v, g in columns), "|")
    for method in ari.columns.unique(2):
        print(
            f"| {method} |", " | ".join(f"{ari[v, g, method].mean():.3f}" for v, g in columns), "|"
        )
    told, blind = (marks(ari.xs(given, axis=1, level=1)) for given in (True, False))
    print("\n| Mark | r given | Not given | Target |")
    for name, (values, least) in told.items():
        print(f"| {name} | {shown(values)} | {shown(blind[name][0])} | {least:g} |")
    return int(any(values.mean() <= least for values, least in told.values()))


if __name__ == "__main__":
    sys.exit(main())
