"""Reading a votes file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import Array
from ._frame import Unlisted, item_ids, parse, refuse
from ._header import Header, find_header, plain, quoted
from ._rows import line_of, read_cells
from ._text import load
from ._twins import settle_twins
from ._votes import Votes


def read_votes(
    path: str | os.PathLike[str],
    *,
    i: str | None = None,
    j: str | None = None,
    annotator: str | None = None,
    vote: str | None = None,
    encoding: str = "utf-8",
    items: Iterable[Any] | None = None,
    unlisted: Unlisted = None,
) -> Votes:
    """Read a comma-, semicolon- or tab-separated file with columns i, j, annotator, vote.

    `i`, `j`, `annotator` and `vote` give the file's own names for those columns. Their case and
    order do not matter, and title rows, blank rows and other columns are skipped. With no
    annotator column there is one annotator. Ids and names are text, and come back unchanged. Where
    one id is written both with and without spaces round it, or with an accent stored in two ways,
    the shortest spelling stands for all, with a warning.

    Votes, `items` and `unlisted` are as in `Votes.from_frame`, except that `items` are turned
    into text. Repeats and self-pairs are counted in a warning. Anything that cannot be read
    raises a ValueError with its line. The limit is 50,000,000 lines and 4 GiB.
    """
    data = load(Path(path), encoding)
    header = find_header(data, {"i": i, "j": j, "annotator": annotator, "vote": vote})
    table = _without_filler(read_cells(data, header), header)

    def place(row: int) -> str:
        return f"line {line_of(data, header, int(table.index[row]))}"

    if table.empty and items is None:
        raise ValueError(f"line {header.line}: the header has no votes under it")
    for role in table.columns.drop("vote"):
        blank = _where(table[role], _is_blank)
        refuse(table[role], blank, "is empty: fill it in, or remove the row", place)
    if len(table) and _where(table["vote"], _is_blank).all():
        warnings.warn("the vote column is empty, so every row is an abstention", stacklevel=2)
    if items is None:
        table = settle_twins(table, ["i", "j"], "item", place)
    else:
        items = [str(item) for item in item_ids(items)]
    if "annotator" in table:
        table = settle_twins(table, ["annotator"], "annotator", place)
    return Votes(*parse(table, items, unlisted, place, _annotator_hint(header)))


def _is_blank(text: str) -> bool:
    return not text.strip()


def _where(column: pd.Series, test: Callable[[str], bool]) -> Array:
    """`test` of each cell, worked out once for each distinct text."""
    passed = np.fromiter(map(test, column.cat.categories.to_numpy()), bool)
    return passed[column.cat.codes.to_numpy()]


def _without_filler(table: pd.DataFrame, header: Header) -> pd.DataFrame:
    """Drop blank rows, and the header where it comes again, as in files joined end to end."""
    names = {role: plain(header.names[column]) for role, column in header.columns.items()}
    suspects = table[_where(table["vote"], lambda text: plain(text) in ("", names["vote"]))]
    blank = np.all([_where(suspects[role], _is_blank) for role in names], axis=0)
    rest = suspects[~_where(suspects["vote"], _is_blank)]
    again = [row for row, *cells in rest.itertuples() if [*map(plain, cells)] == [*names.values()]]
    filler = [*suspects.index[blank], *again]
    return table.drop(index=filler) if filler else table


def _annotator_hint(header: Header) -> str:
    unused = [name for at, name in enumerate(header.names) if at not in header.columns.values()]
    if "annotator" in header.columns or not quoted(unused):
        return ""
    return (
        ". All rows were read as one annotator's: if one of the other columns "
        f"({quoted(unused)}) says who voted, name it with annotator= (--annotator-column)"
    )
