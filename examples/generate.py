"""Writes votes.csv: simulated votes on whether two leaves are from one kind of tree.

An id starts with the true kind, so that a result can be checked by eye. `fuse` does not read it.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import sbmsim as sbm

KINDS = np.array(["ash", "birch", "oak", "willow"])
CROWD = [
    sbm.Annotator(0.9, 0.05, rate=0.04, name="careful"),
    sbm.Annotator(0.75, 0.2, rate=0.07, name="hasty"),
    sbm.Annotator(0.95, 0.5, rate=0.05, name="lenient"),
    sbm.Annotator(0.5, 0.5, rate=0.07, name="coin"),
    sbm.Annotator(0.15, 0.85, rate=0.04, name="backwards"),
]

votes, truth = sbm.Model(120, len(KINDS), CROWD, sizes=[0.35, 0.3, 0.2, 0.15]).sample(0)
ids = np.array([f"{kind}-{number:03}" for number, kind in enumerate(KINDS[truth])])
table = votes.to_frame()
table = pd.concat([table, table.query("annotator == 'hasty'").assign(annotator="parrot")])
table = table.assign(i=ids[table.i], j=ids[table.j], vote=np.where(table.vote, "same", "different"))
table.to_csv(Path(__file__).with_name("votes.csv"), index=False)
