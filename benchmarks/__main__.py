"""Usage: python -m benchmarks [PART ...]. Prints a Markdown table; exits 1 on a missed target."""

import sys
import warnings

from threadpoolctl import threadpool_limits

import sbmsim as sbm
from sbmsim._base.threads import thread_limit

from . import correlation, fusion, gpu, main_job, phase, races, release, reliability, scale
from .rows import HEADER

PARTS = {
    part.__name__: part
    for part in (
        release.cold_start,
        release.first_release,
        races.trials,
        races.near_threshold,
        races.sampling,
        races.spectral,
        races.belief_propagation,
        races.general_model,
        correlation.edge_contraction,
        correlation.class_sizes,
        fusion.million_votes,
        reliability.dawid_skene,
        reliability.cycles,
        phase.diagram,
        phase.prediction,
        phase.boundary,
        phase.slider,
        scale.cores,
        scale.one_graph,
        scale.growth,
        scale.memory,
        scale.start,
        scale.bandwidth,
        gpu.counts,
        gpu.device,
        main_job.reproduce,
    )
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"unknown parts {sorted(unknown)}: choose from {', '.join(PARTS)}")
warnings.simplefilter("ignore", sbm.ConvergenceWarning)
for method in ("spectral", "bp"):  # compile, or load from the cache
    sbm.simulate(sbm.graph_model(200, 4, 16, 2), method, 1)
print(HEADER)
missed = False
with threadpool_limits(1), thread_limit(1):
    for name in sys.argv[1:] or PARTS:
        for row in PARTS[name]():
            print(row, flush=True)
            missed |= row.met is False
sys.exit(missed)
