"""The CUDA source as one text, and the constants that it shares with Python."""

from pathlib import Path

from ... import partition
from ..._base.random import GAMMA

FOLDER = Path(__file__).with_name("cuda")

STAGES = "sample", "list_pairs", "embed", "cluster", "propagate", "move", "tabulate"
HALTED, UNCONVERGED, COUNTS = range(3)  # places in a trial's outcome; the last starts its table
IRREGULAR, NO_ROOM = 1, 2  # why a trial has halted
MOST_THREADS = 512  # in a block
MOST_SUMS = 16  # that a team adds up at once
GROUPS = 8  # of items, which take turns in a sweep of belief propagation

_FILES = (  # each uses only those before it
    *("numbers", "trial", "team", "sample", "rule", "graph", "bethe", "jacobi", "eigen", "embed"),
    *("kmeans", "labels", "factors", "messages", "inference", "moves", "kernels"),
)
_CONSTANTS: dict[str, float] = {
    "HALTED": HALTED,
    "UNCONVERGED": UNCONVERGED,
    "COUNTS": COUNTS,
    "IRREGULAR": IRREGULAR,
    "NO_ROOM": NO_ROOM,
    "MOST_THREADS": MOST_THREADS,
    "MOST_SUMS": MOST_SUMS,
    "GROUPS": GROUPS,
    "CLIPS": partition.CLIPS,
    "SAMPLED": partition.SAMPLED,
    "HEADROOM": partition.HEADROOM,
    "PASSES": partition.PASSES,
    "EIGEN_TOLERANCE": partition.EIGEN_TOLERANCE,
    "FIRST_GROWTH": partition.FIRST_GROWTH,
    "GROWTH_OF_ONE": partition.GROWTH_OF_ONE,
    "GROWTH": partition.GROWTH,
    "FLOOR": partition.FLOOR,
    "SPARSE": partition.SPARSE,
    "SPREAD": partition.SPREAD,
    "STARTS": partition.STARTS,
    "SAMPLE": partition.SAMPLE,
    "KMEANS_ROUNDS": partition.KMEANS_ROUNDS,
    "MAX_ODDS": partition.MAX_ODDS,
    "FAINT": partition.FAINT,
    "SWEEPS": partition.SWEEPS,
    "MESSAGE_TOLERANCE": partition.TOLERANCE,
    "AVERAGED": partition.AVERAGED,
    "FADED": partition.FADED,
    "WINDOW": partition.WINDOW,
    "STEADY": partition.STEADY,
    "CIRCLING": partition.CIRCLING,
}


def text_of(name: str) -> str:
    return (FOLDER / f"{name}.cu").read_text(encoding="ascii")


def source() -> str:
    lines = [f"constexpr auto {name} = {value};" for name, value in _CONSTANTS.items()]
    lines.append(f"constexpr auto GAMMA = {GAMMA}ULL;")
    return "\n".join([*lines, *(f'#line 1 "{name}.cu"\n{text_of(name)}' for name in _FILES)])
