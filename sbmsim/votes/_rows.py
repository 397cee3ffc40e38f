"""The rows under a header: their shape, their cells and their line numbers.

pandas reads the cells. It pads short rows, forgives stray quotes and does not count lines, so the
csv module checks the shape first, and finds a row's line when a message needs it.
"""

import csv
import io
from itertools import islice
from typing import Any

import pandas as pd

from ._frame import counted
from ._header import Header, lines_of


def read_cells(data: bytes, header: Header) -> pd.DataFrame:
    """The columns in use, as categories of text. The index counts rows, the header being row 0."""
    _check_shape(data, header)
    stream = io.BytesIO(data)
    stream.seek(header.offset)
    table = pd.read_csv(
        stream,
        sep=header.delimiter,
        skipinitialspace=header.spaced,
        usecols=list(header.columns.values()),
        dtype=object,
        na_filter=False,
        index_col=False,
        skip_blank_lines=False,
    )
    table.columns = sorted(header.columns, key=header.columns.__getitem__)
    cells = {}
    for role in header.columns:
        codes, values = pd.factorize(table.pop(role).to_numpy())
        cells[role] = pd.Categorical.from_codes(codes, pd.Index(values, dtype=object))
    return pd.DataFrame(cells, index=pd.RangeIndex(1, len(table) + 1))


def line_of(data: bytes, header: Header, row: int) -> int:
    """The line of the file on which a row starts."""
    reader = _reader(data, header)
    next(islice(reader, row, row), None)
    return header.line + reader.line_num


def _reader(data: bytes, header: Header) -> Any:
    lines = lines_of(data, header.offset)
    return csv.reader(
        lines, delimiter=header.delimiter, skipinitialspace=header.spaced, strict=True
    )


def _check_shape(data: bytes, header: Header) -> None:
    """A row may end in empty fields, or stop short of columns that are not in use."""
    width, needed = len(header.names), max(header.columns.values()) + 1
    row = -1
    try:
        for row, fields in enumerate(_reader(data, header)):
            if needed <= len(fields) <= width:
                continue
            long = len(fields) > width
            if "".join(fields[width:] if long else fields).strip():
                fix = (
                    f"put quotes round a value that holds {header.delimiter!r}"
                    if long
                    else "complete or remove the row; an abstention still needs its empty field"
                )
                raise ValueError(
                    f"line {line_of(data, header, row)}: {header.delimiter.join(fields)[:80]!r} "
                    f"has {counted(len(fields), 'field')}, and the header {width}: {fix}"
                )
    except csv.Error as error:
        line = line_of(data, header, row + 1)
        text = next(islice(lines_of(data), line - 1, None)).strip()[:80]
        cause = "a quote that is not closed at the end of its field"
        if "limit" in str(error):
            cause += f", or a field of over {csv.field_size_limit():,} characters"
        raise ValueError(
            f"line {line}: {text!r} has {cause}: close it, and double any quote inside a value"
        ) from None
