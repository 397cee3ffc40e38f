"""`fuse` on votes that break the planted model in the ways that real ones do.

Each wrong answer scores near 0 and each right one near its ceiling, so unless a test says otherwise
its false-alarm rate is under 0.01.
"""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import sbmsim as sbm
from sbmsim import Annotator, Model, annotate

pytestmark = pytest.mark.filterwarnings("ignore:Found no structure")


def answers(truth, i, j, p, q, each=3):
    """Each pair is shown to `each` of ten workers."""
    rng = np.random.default_rng(0)
    who = rng.random((len(i), 10)).argsort(axis=1)[:, :each].ravel()
    i, j = np.repeat(i, each), np.repeat(j, each)
    vote = rng.random(len(i)) < np.where(truth[i] == truth[j], p, q)
    rows = pd.DataFrame({"i": i, "j": j, "annotator": who, "vote": vote})
    return sbm.Votes.from_frame(rows, items=range(len(truth)))


def drawn(chance, n):
    return np.nonzero(np.triu(np.random.default_rng(1).random((n, n)) < chance, 1))


def within(blocks):
    return blocks[:, None] == blocks


def duplicates(n):
    """In blocks of six, about one item in eight repeats the one before it."""
    repeats = (np.random.default_rng(2).random(n) < 0.15) & (np.arange(n) % 6 > 0)
    return np.cumsum(~repeats) - 1, drawn(within(np.arange(n) // 6), n)


@pytest.mark.parametrize("r", [4, None])
@pytest.mark.parametrize("values", [2, 30])
def test_an_irrelevant_key_does_not_overrule_a_crowd(values, r):
    truth = np.arange(400) % 4
    key = annotate.same_key(np.random.default_rng(3).integers(values, size=400), name="site")
    found = sbm.fuse(annotate.combine([answers(truth, *drawn(0.04, 400), 0.9, 0.1), key]), r, 0)
    assert sbm.ari(found.labels, truth) > 0.9
    assert any("were not followed: site." in warning for warning in found.warnings)


def test_batches_with_no_pair_between_them_cannot_be_matched():
    truth = np.arange(300) % 3
    votes = answers(truth, *drawn(0.3 * within(np.arange(300) // 75), 300), 0.9, 0.1)
    found = sbm.fuse(votes, 3, 0)
    assert found.confidence.mean() < 0.55
    assert any("fall into 4 groups" in warning for warning in found.warnings)


@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize(("each", "least"), [(1, 0.6), (3, 0.9)])
def test_classes_follow_the_answers_and_not_the_blocks(each, least, told):
    truth, pairs = duplicates(900)
    found = sbm.fuse(answers(truth, *pairs, 0.95, 0.02, each), truth[-1] + 1 if told else None, 0)
    assert sbm.ari(found.labels, truth) > least


def test_classes_that_most_sources_draw_win_over_a_coarser_grouping():
    papers, rng = np.arange(300) // 5, np.random.default_rng(0)
    chances = [0.9 * within(papers)] * 3 + [within(papers // 20) * 1.0]
    links = [np.triu(rng.random((300, 300)) < chance, 1) * 1.0 for chance in chances]
    sources = [annotate.graph(matrix, name=str(k)) for k, matrix in enumerate(links)]
    found = sbm.fuse(annotate.combine(sources), rng=0)
    assert sbm.ari(found.labels, papers) > 0.95
    assert any("coarser grouping" in warning for warning in found.warnings)


def test_noise_with_hubs_has_no_structure():
    """Under 0.02 a sample, so under 0.005 for two of six."""
    passed = 0
    for seed in range(3):
        reach = np.random.default_rng(seed).pareto(1.3, 500) + 1
        pairs = drawn(6 * np.outer(reach, reach) / reach.sum(), 500)
        graph = nx.expected_degree_graph(3 * reach, seed, selfloops=False)
        for votes in answers(np.arange(500), *pairs, 0.3, 0.3, 1), annotate.graph(graph):
            passed += sbm.fuse(votes, rng=seed).found_structure
    assert passed <= 1


def test_large_votes_are_counted_past_the_first_few_eigenvalues():
    votes, truth = Model(8000, 10, [Annotator(0.9, 0.1, 50 / 8000)]).sample(0)
    found = sbm.fuse(votes, rng=0)
    assert found.model.r == 10
    assert sbm.ari(found.labels, truth) > 0.9


def test_classes_at_the_threshold_come_with_a_warning():
    found = sbm.fuse(sbm.graph_model(40_000, 2, 4, 1.3).sample(0)[0], 2, 0)
    assert found.found_structure
    assert any("close to the threshold" in warning for warning in found.warnings)


def test_items_that_all_differ_are_not_put_together():
    found = sbm.fuse(answers(np.arange(30), *drawn(1, 30), 0.9, 0.1, 5), rng=0)
    assert found.model.r > 20


def test_unanimous_annotators_need_no_cycles():
    truth = np.arange(10) % 5
    found = sbm.fuse(answers(truth, *drawn(1, 10), 1, 0, 10), rng=0)
    assert found.found_structure
    assert sbm.ari(found.labels, truth) == 1
