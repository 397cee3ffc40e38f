"""From a long table of votes to a Listing."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import Array, one_of
from ._listing import Listing, row_starts

Unlisted = str | Mapping[Any, str] | None

# An annotator with only 1-votes lists links if the crowd would give its run less often than this.
_RARE = 1e-3


def parse(
    frame: pd.DataFrame, items: Iterable[Any] | None, unlisted: Unlisted
) -> tuple[Listing, pd.Index, tuple[Any, ...], tuple[str, ...]]:
    """The listed votes, the items, the annotators, and what each one's silence means."""
    missing = [column for column in ("i", "j", "vote") if column not in frame.columns]
    if missing:
        raise ValueError(f"the table has no column {missing[0]!r}: it needs i, j, annotator, vote")
    if "annotator" not in frame.columns:
        frame = frame.assign(annotator="a0")
    for column in ("i", "j", "annotator"):
        _refuse(frame, frame[column].isna(), column, "is empty or NaN")
    ids, i, j = _index_items(frame, items)
    who, found = pd.factorize(frame["annotator"])
    names = tuple(found.tolist())
    i, j, who, vote = _one_vote_each(i, j, who, _read_votes(frame))
    silence = _silence(names, who, vote, unlisted)
    keep = vote | (np.array(silence)[who] == "abstain")
    listing = Listing(
        row_starts(i[keep], len(ids)),
        j[keep].astype(np.int32),
        who[keep].astype(np.int32),
        vote[keep].astype(np.int8),
    )
    return listing, ids, names, silence


def _refuse(frame: pd.DataFrame, wrong: Any, column: str, cause: str) -> None:
    if np.any(wrong):
        row = np.argmax(wrong)
        value = frame[column].iloc[[row]].tolist()[0]
        raise ValueError(f"row {frame.index[row]}: {column} = {value!r} {cause}")


def _index_items(frame: pd.DataFrame, items: Any) -> tuple[pd.Index, Array, Array]:
    if items is None:
        items = pd.factorize(pd.concat([frame["i"], frame["j"]]).to_numpy(), sort=True)[1]
    ids = pd.Index(items, tupleize_cols=False)
    if ids.has_duplicates:
        raise ValueError(f"items lists {ids[ids.duplicated()].tolist()[0]!r} more than once")
    if ids.empty:
        raise ValueError("the table has no votes and no items")
    i, j = ids.get_indexer(frame["i"]), ids.get_indexer(frame["j"])
    _refuse(frame, i < 0, "i", "is not among the items")
    _refuse(frame, j < 0, "j", "is not among the items")
    return ids, np.minimum(i, j), np.maximum(i, j)


def _read_votes(frame: pd.DataFrame) -> Array:
    """+1 for same, −1 for different, 0 for an abstention."""
    value = pd.to_numeric(frame["vote"], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    cast = frame["vote"].notna().to_numpy()
    _refuse(frame, cast & ~np.isin(value, (1, 0, -1)), "vote", "is neither 1 nor 0")
    if (value == 0).any():
        _refuse(frame, value == -1, "vote", "is ambiguous beside 0: which one means different?")
    return np.where(value == 1, 1, -1) * cast


def _one_vote_each(i: Array, j: Array, who: Array, sign: Array) -> tuple[Array, ...]:
    """Sort, drop self-pairs, and let an annotator's repeats on a pair vote among themselves."""
    loops = np.count_nonzero((i == j) & (sign != 0))
    rows = np.flatnonzero((i != j) & (sign != 0))
    rows = rows[np.lexsort((who[rows], j[rows], i[rows]))]
    keys = np.stack([i[rows], j[rows], who[rows]])
    first = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    net = np.add.reduceat(sign[rows], first)
    if loops or len(first) < len(rows):
        warnings.warn(
            f"dropped {loops} votes of an item with itself, and merged {len(rows) - len(first)} "
            "repeated votes by majority (a tie is an abstention)",
            stacklevel=4,
        )
    return *keys[:, first[net != 0]], net[net != 0] > 0


def _silence(
    names: tuple[Any, ...], who: Array, vote: Array, unlisted: Unlisted
) -> tuple[str, ...]:
    cast = np.bincount(who, minlength=len(names))
    ones = np.bincount(who[vote], minlength=len(names))
    crowd = ones < cast
    share = (ones[crowd] + 1) / (cast[crowd] + 2)
    meaning = {
        name: "no" if m and m == yes and np.sum(share**m) < _RARE else "abstain"
        for name, m, yes in zip(names, cast, ones, strict=True)
    }
    stated = dict.fromkeys(names, unlisted) if isinstance(unlisted, str) else unlisted or {}
    for name, value in stated.items():
        if name not in meaning:
            raise ValueError(f"unlisted names {name!r}, who is not an annotator of the table")
        one_of("meaning of an unlisted pair", value, ("abstain", "no"))
    return tuple({**meaning, **stated}.values())
