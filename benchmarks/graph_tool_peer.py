"""graph-tool's belief propagation, told the true parameters. Runs under graph-tool's own Python.

Usage: python graph_tool_peer.py GRAPH.npz LABELS.npy. Prints the seconds that inference took.
"""

import sys
import time

import graph_tool.all as gt
import numpy as np

given = np.load(sys.argv[1])
n, r = int(given["n"]), len(given["affinity"])
gt.openmp_set_num_threads(1)
gt.seed_rng(1)
np.random.seed(1)  # noqa: NPY002 (graph-tool draws from the global generator)
graph = gt.Graph(n, directed=False)
graph.add_edge_list(given["edges"])

began = time.perf_counter()
state = gt.EMBlockState(graph, r)
state.wr[:] = 1 / r
state.prs[:] = given["affinity"]
state.e_iter(max_iter=200, epsilon=1e-3 * n)  # its test is on the change summed over all edges
labels = state.get_MAP().a.copy()
print(time.perf_counter() - began)
np.save(sys.argv[2], labels)
