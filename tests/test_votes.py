import numpy as np
import pandas as pd
import pytest
from reference import design_example

import sbmsim as sbm


def table(*rows):
    return pd.DataFrame(rows, columns=["i", "j", "annotator", "vote"])


def test_a_sample_survives_a_round_trip():
    crowd = [*design_example(300).annotators, sbm.Annotator(0.05, 0.01, name="Rule")]
    votes, _ = sbm.Model(300, 2, crowd).sample(0)
    again = sbm.Votes.from_frame(votes.to_frame(), items=votes.items)
    assert again.annotators == votes.annotators
    assert again.unlisted == votes.unlisted
    pd.testing.assert_frame_equal(again.to_frame(), votes.to_frame())


def test_ids_stay_as_given_and_pairs_have_no_direction():
    votes = sbm.Votes.from_frame(table(("NA", "007", "x", 1), ("é", "NA", "x", 0)))
    assert list(votes.items) == ["007", "NA", "é"]
    assert votes.to_frame().to_numpy().tolist() == [["007", "NA", "x", 1], ["NA", "é", "x", 0]]


def test_only_links_means_no_unless_it_is_a_rare_member_of_a_crowd():
    crowd = [(0, j, "worker", j % 2) for j in range(1, 60)]
    rule = [(1, j, "rule", 1) for j in range(2, 60)]
    frame = table(*crowd, *rule, (2, 3, "rare", 1), (2, 4, "rare", 1))
    expected = {"worker": "abstain", "rule": "no", "rare": "abstain"}
    assert sbm.Votes.from_frame(frame).unlisted == expected
    assert sbm.Votes.from_frame(frame, unlisted={"rare": "no"}).unlisted["rare"] == "no"
    assert sbm.Votes.from_frame(table((0, 1, "rule", 1))).unlisted == {"rule": "no"}


def test_repeats_and_self_pairs_are_settled_aloud():
    rows = [(0, 1, "x", 1), (1, 0, "x", 1), (0, 1, "x", 0), (1, 2, "x", 1), (2, 1, "x", 0)]
    with pytest.warns(UserWarning, match="dropped 1 vote .* merged 3 .* 1 tie"):
        votes = sbm.Votes.from_frame(table(*rows, (2, 2, "x", 1)))
    assert votes.to_frame().to_numpy().tolist() == [[0, 1, "x", 1]]


def test_an_empty_vote_is_an_abstention_and_minus_one_is_different():
    votes = sbm.Votes.from_frame(table((0, 1, "x", 1), (1, 2, "x", -1), (2, 3, "x", np.nan)))
    assert votes.to_frame().vote.tolist() == [1, 0]
    assert len(votes.items) == 4


def test_a_table_with_no_votes_keeps_its_items():
    votes = sbm.Votes.from_frame(table(), items=["a", "b"])
    assert sbm.spectral(sbm.mix(votes), 2, rng=0).tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (table((0, 1, "x", 1)).drop(columns="vote"), {}, "no column 'vote'"),
        (table((0, 1, "x", 1), (0, 2, "x", 0.5)), {}, "row 1: vote = 0.5 is neither"),
        (table((0, 1, "x", 0), (0, 2, "x", -1)), {}, "row 1: vote = -1 is ambiguous"),
        (table((0, np.nan, "x", 1)), {}, "row 0: j = nan is empty"),
        (table((0, 5, "x", 1)), {"items": [0, 1]}, "j = 5 is not among the items"),
        (table((0, 1, "x", 1)), {"items": [0, 1, 1]}, "lists 1 more than once"),
        (table((0, 1, "x", 1)), {"unlisted": "yes"}, "choose from abstain, no"),
        (table((0, 1, "x", 1)), {"unlisted": {"y": "no"}}, "'y', who is not an annotator"),
    ],
)
def test_bad_tables_are_refused(frame, options, message):
    with pytest.raises(ValueError, match=message):
        sbm.Votes.from_frame(frame, **options)
