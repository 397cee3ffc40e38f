"""Finding the header of a votes file by the names that it must hold."""

import csv
import io
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

_DELIMITERS = ",;\t|"
_SEARCHED = 1000  # lines


class Header(NamedTuple):
    offset: int  # bytes before it
    line: int
    delimiter: str
    spaced: bool  # a space follows every delimiter, and so is part of it
    names: list[str]
    columns: dict[str, int]  # where i, j, vote and perhaps annotator are


def lines_of(data: bytes, offset: int = 0) -> io.TextIOWrapper:
    stream = io.BytesIO(data)
    stream.seek(offset)
    return io.TextIOWrapper(stream, encoding="utf-8", newline="")


def plain(name: str) -> str:
    """A column's name, less what may differ between two spellings of it."""
    return " ".join(name.strip('\ufeff" ').split()).casefold()


def find_header(data: bytes, given: Mapping[str, str | None]) -> Header:
    """The first row with every required column. `given` holds the user's name for each, if any."""
    wanted = {role: role if name is None else name for role, name in given.items()}
    required = [role for role in wanted if role != "annotator" or given[role] is not None]
    _check_distinct({role: wanted[role] for role in required})
    if "annotator" not in required and "annotator" in (plain(wanted[role]) for role in required):
        del wanted["annotator"]
    lines = list(islice(lines_of(data), _SEARCHED))
    closest: tuple[tuple[int, int], int, list[str], list[str]] = (-1, 0), 0, [], required
    for skipped, delimiter, names in _candidates(lines):
        keys = [plain(name) for name in names]
        found = {role: keys.index(plain(x)) for role, x in wanted.items() if plain(x) in keys}
        missing = [role for role in required if role not in found]
        if not missing:
            for column in found.values():
                if keys.count(keys[column]) > 1:
                    raise ValueError(
                        f"line {skipped + 1}: more than one column is named {names[column]!r}: "
                        "rename or remove all but one"
                    )
            offset = len("".join(lines[:skipped]).encode())
            spaced = _is_spaced(lines[skipped], delimiter)
            return Header(offset, skipped + 1, delimiter, spaced, names, found)
        likeness = len(found), min(sum(map(bool, keys)), len(required))
        if likeness > closest[0]:
            closest = likeness, skipped + 1, names, missing
    raise ValueError(_no_header(*closest[1:], wanted))


def quoted(names: list[str]) -> str:
    """Column names, short enough for a message."""
    shown = [repr(name.strip()[:60]) for name in names if name.strip()]
    return ", ".join(shown[:12] + ["…"] * (len(shown) > 12))


def _check_distinct(wanted: Mapping[str, str]) -> None:
    roles: dict[str, str] = {}
    for role, name in wanted.items():
        if not isinstance(name, str):
            raise ValueError(f"the {role} column must be given by its name, not as {name!r}")
        if (other := roles.setdefault(plain(name), role)) != role:
            raise ValueError(f"column {name!r} cannot be both {other} and {role}")


def _candidates(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """The row that starts at each line, read afresh so that a title's quotes cannot hide it."""
    for skipped in range(len(lines)):
        for delimiter in _DELIMITERS:
            rows = csv.reader(
                lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True
            )
            try:
                yield skipped, delimiter, next(rows)
            except csv.Error:
                continue


def _is_spaced(line: str, delimiter: str) -> bool:
    return all(
        rest.startswith(" ") for rest in line.rstrip(delimiter + "\r\n").split(delimiter)[1:]
    )


def _no_header(line: int, names: list[str], missing: list[str], wanted: Mapping[str, str]) -> str:
    absent = " or ".join(repr(wanted[role]) for role in missing)
    options = ", ".join(f"{role}= (--{role}-column)" for role in missing)
    fix = f"say which to use with {options}"
    if missing == ["vote"]:
        fix += ", or, if every row is a link, add a column 'vote' of 1s"
    elif len(missing) > 2:
        fix += ", or add a header such as i,j,annotator,vote, split by commas, semicolons or tabs"
    seen = f"line {line}: no column {absent} among {quoted(names)}"
    return f"{seen if any(names) else f'no header with a column {absent}'}: {fix}"
