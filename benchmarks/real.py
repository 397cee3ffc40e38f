"""Usage: python -m benchmarks.real FOLDER [SEEDS]. Scores `fuse` on real votes.

FOLDER holds a folder for each set, with votes.csv (records.csv for dedup_cora) and truth.csv, whose
columns are item and label. Prints a Markdown table, and exits with 1 on a missed target.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sbmsim as sbm

from . import dedup

# The best ARI, picked with hindsight, of spectral clustering, Leiden and the Bethe Hessian.
PEERS = {
    "crowd_product": 0.53,
    "crowd_product_qt": 0.78,
    "crowd_birds5_passive": 0.50,
    "crowd_allsports": 0.99,
    "aucs": 0.84,
    "lazega": 0.52,
    "cora": 0.30,
    "mfeat": 0.82,
    "leaves100": 0.93,
    "three_sources": 0.65,
    "polblogs": 0.75,
    "football": 0.90,
    "polbooks": 0.68,
    "karate": 1.00,
    "adjnoun": 0.39,
}
COMPONENTS = 0.76  # on the best single field of dedup_cora
COLUMNS = ["Set", "r", "Peer", "ARI, r given", "ARI, no r", "Classes found"]


def score(folder: Path, seeds: int) -> tuple[int, float, float, float]:
    """r; the mean ARI with r and without; and the median number of classes found without."""
    built = folder.name == "dedup_cora"
    votes = dedup.votes(folder) if built else sbm.read_votes(folder / "votes.csv")
    table = pd.read_csv(folder / "truth.csv", dtype=str, keep_default_na=False, index_col="item")
    truth, classes = pd.factorize(table.label[votes.items])
    # An item with no votes is a class that `fuse` cannot be asked for.
    r = len(set(truth[votes.items.isin(votes.to_frame()[["i", "j"]].to_numpy().ravel())]))
    given, free = ([sbm.fuse(votes, k, seed) for seed in range(seeds)] for k in (r, None))
    aris = [np.mean([sbm.ari(found.labels, truth) for found in runs]) for runs in (given, free)]
    return len(classes), *aris, np.median([found.model.r for found in free])


def main(root: Path, seeds: int) -> bool:
    print("| " + " | ".join(COLUMNS) + " |\n" + "|---" * len(COLUMNS) + "|")

    def show(name: str, peer: float) -> tuple[float, float, float]:
        r, given, free, found = score(root / name, seeds)
        print(
            f"| `{name}` | {r} | {peer:.2f} | {given:.2f} | {free:.2f} | {found:.0f} |", flush=True
        )
        return peer, given, free

    rows = {name: show(name, peer) for name, peer in PEERS.items()}
    table = pd.DataFrame(rows, ["peer", "given", "free"]).T
    print("| Mean | | {:.3f} | {:.3f} | {:.3f} | |".format(*table.mean()))
    slack = np.where(table.index == "karate", 0.12, 0.10)
    targets = {
        "with r, the mean is at least 0.72": table.given.mean() >= 0.72,
        "with r, no set is far below its peer": (table.peer - table.given <= slack).all(),
        "without r, the mean is at least 0.64": table.free.mean() >= 0.64,
        "without r, both product sets reach 0.80": table.free.filter(like="product").min() >= 0.80,
        "dedup_cora beats components": min(show("dedup_cora", COMPONENTS)[1:]) > COMPONENTS,
    }
    print()
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return all(targets.values())


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    sys.exit(not main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 5))
