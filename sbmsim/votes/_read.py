"""Reading a votes file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._base.checks import Array
from ._frame import Place, Unlisted, item_ids, parse, refuse
from ._header import Header, find_header, listed, plain
from ._rows import line_of, read_cells
from ._text import load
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
    annotator column there is one annotator. Ids and names are text, and come back unchanged.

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
    if items is None:
        _refuse_near_twins(table[["i", "j"]], place)
    else:
        items = [str(item) for item in item_ids(items)]
    if "annotator" in table:
        _refuse_near_twins(table[["annotator"]], place)
    return Votes(*parse(table, items, unlisted, place, _annotator_hint(header)))


def _is_blank(text: str) -> bool:
    return not text.strip()


def _respaced(text: str) -> str:
    return " ".join(text.split())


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


def _refuse_near_twins(table: pd.DataFrame, place: Place) -> None:
    """Ids that differ only in their spaces may be one or two, so neither is assumed."""
    texts = [text for role in table for text in table[role].cat.categories.to_numpy()]
    if all(text == _respaced(text) for text in texts):
        return
    cells = pd.concat([table[role].reset_index(drop=True).drop_duplicates() for role in table])
    first: dict[str, tuple[int, str]] = {}
    for row, text in cells.sort_index(kind="stable").items():
        earlier, twin = first.setdefault(_respaced(text), (row, text))
        if twin != text:
            raise ValueError(
                f"{place(row)}: {text!r} differs from {twin!r} of {place(earlier)} only in its "
                "spaces: write them alike if they are the same, or else rename one"
            )


def _annotator_hint(header: Header) -> str:
    unused = [name for at, name in enumerate(header.names) if at not in header.columns.values()]
    if "annotator" in header.columns or not listed(unused):
        return ""
    return (
        ". All rows were read as one annotator's: if one of the other columns "
        f"({listed(unused)}) says who voted, name it with annotator= (--annotator-column)"
    )
