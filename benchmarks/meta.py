"""The meta-learner on simulated tasks: python -m benchmarks.meta [limit] [corruption] [synthetic]

Prints Markdown tables, and exits 1 if a target is missed. Each of three seeds has its own training
and test tasks, and an interval is Student's, at 95%, over the seeds.
"""

import itertools
import sys

import numpy as np
import pandas as pd

import sbmsim as sbm
from sbmsim import meta

SEEDS, TRAINING_TASKS, TEST_TASKS = (1, 2, 3), 900, 300
VARIANTS = {
    "plain": lambda domain: domain,
    "junk": lambda domain: domain.replace("U", "J", 1),
    "duplicates": lambda domain: "D".join(domain.rsplit("U", 1)),
}
ESTIMATORS = ["dawid-skene", "triangles", "triangles-decorrelated", "triangles-refined"]
TWO = sbm.Model(200, 2, [sbm.Annotator(0.75, 0.25, 1 / 200)] * 2, features=1)
FOUR = sbm.Model(320, 4, [sbm.Annotator(0.8, 0.2, 1.2 / 320)] * 3, features=2)
# A model, the features' dimension, the test domain's angle, and multiples of N*.
SUBSPACES = [
    (TWO, 400, 0, (0.5, 1, 2, 4, 8, 16, 32)),
    (FOUR, 500, 0, (2, 8, 32)),
    (FOUR, 500, 0.5, (8, 32)),
]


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


def synthetic():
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
    return any(values.mean() <= least for values, least in told.values())


def overlaps(model, dimension, count, turn, seed):
    """Of the reference and the learner, on 100 new tasks."""
    rng = np.random.default_rng(seed)
    tasks, _ = meta.subspace_tasks(count, model, dimension, rng)
    reference, learner = meta.fit_reference(tasks, model, rng), meta.fit(tasks, rng=rng)
    found = [
        [
            sbm.overlap(reference.partition(task, rng, turn=turn), truth.labels),
            sbm.overlap(learner.partition(task, model.r, rng), truth.labels),
        ]
        for task, truth in zip(
            *meta.subspace_tasks(100, model, dimension, rng, turn=turn), strict=True
        )
    ]
    return np.mean(found, 0)


def limit():
    """The reference must be within 0.03 of the prediction from 2 N* on, and the learner within 0.07
    from 8 N* on. Below N* the prediction is 0, and what is measured is the overlap of chance.
    """
    missed = False
    print("| r | Turn | N | N / N* | Predicted | Reference | Learner |")
    for model, dimension, turn, multiples in SUBSPACES:
        for multiple in multiples:
            count = round(multiple * sbm.theory.learning_threshold(model, dimension))
            predicted = sbm.theory.learned_overlap(model, dimension, count, turn=turn)
            found = np.array([overlaps(model, dimension, count, turn, seed) for seed in SEEDS]).T
            cells = [model.r, turn, count, multiple, f"{predicted:.3f}", *map(shown, found)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            gaps = np.abs(found.mean(1) - predicted)
            missed |= (multiple >= 2 and gaps[0] > 0.03) or (multiple >= 8 and gaps[1] > 0.07)
    return missed


def corruption():
    """The gate may be at most 0.02 behind uniform weights, as in `gate-tracks-corruption`."""
    rows = []
    for seed in SEEDS:
        gate = meta.fit(meta.captioned_tasks(200, rng=seed)[0], meta.Recipe(backbone=None), seed)
        for harm, level in itertools.product(["corruption", "missing"], np.linspace(0, 0.9, 7)):
            drawn = meta.captioned_tasks(200, "market", 100 + seed, **{harm: level})
            ari = meta.evaluate(gate, *drawn, ["learner", "uniform"], seed).groupby("method").ari
            rows.append((harm, level, ari.mean().learner - ari.mean().uniform))
    leads = pd.DataFrame(rows, columns=["harm", "level", "lead"]).groupby(["harm", "level"]).lead
    print("The gate's lead over uniform weights", leads.agg(shown).unstack(0), sep="\n")
    return leads.mean().min() < -0.02


if __name__ == "__main__":
    parts = {part.__name__: part for part in (limit, corruption, synthetic)}
    sys.exit(min(sum(parts[name]() for name in sys.argv[1:] or parts), 1))
