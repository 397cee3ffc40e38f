"""From a votes file to a folder of results."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .._base.files import check_writable, drafts_for
from ..fusion import Fusion, fuse
from ..sweep._provenance import provenance
from ..votes import Votes, read_votes
from ._errors import CommandError
from ._fusion_page import page_values
from ._output import finite, warn_if_shared, write_json, write_page
from ._tables import check_fits_workbook, formulas, write_csv, write_workbook

FORMAT = 1
_WORKBOOK = "fusion.xlsx"
_FILES = ("labels.csv", "annotators.csv", "fusion.json", "report.html", _WORKBOOK)
_ACCURACIES = (0.9, 0.95, 0.99, 0.999)


def fuse_file(
    path: Path,
    reading: Mapping[str, Any],
    r: int | None,
    seed: int,
    out: Path,
    xlsx: bool,
    warn: Callable[[str], None],
) -> str:
    """Write everything under `out`, and give the finding. `reading` goes to `read_votes`."""
    if any((out / name).exists() and (out / name).samefile(path) for name in _FILES):
        raise CommandError(f"{path} would be overwritten by the results: choose another --out")
    try:
        votes, notes = _read(path, reading, xlsx)
        notes += _spreadsheet_notes(votes, out, xlsx)
        for note in notes:
            warn(note)
        check_writable(out)
        warn_if_shared(out, "claims.json", "reproduce")
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            found = fuse(votes, r, seed)  # its warnings are in the result
    except ValueError as error:
        raise CommandError(f"{path}: {error}") from error
    for note in found.warnings:
        warn(note)
    crowd = found.annotators.assign(unlisted=list(votes.unlisted.values())).reset_index()
    tables = {"labels": found.to_frame(), "annotators": crowd}
    summary = {"format": FORMAT, "file": path.name, "seed": seed, "classes_given": r}
    summary |= _summary(votes, found, notes)
    with drafts_for(out) as drafts:
        write_csv(tables, drafts)
        write_json(summary, drafts / "fusion.json")
        page = summary | page_values(votes, found, crowd)
        write_page("fusion.html", page, drafts / "report.html")
        if xlsx:
            write_workbook(tables, drafts / _WORKBOOK)
    read = f"Votes: {len(votes):,}. Annotators: {len(votes.annotators):,}."
    return f"{read} {found._headline()}"


def _read(path: Path, reading: Mapping[str, Any], xlsx: bool) -> tuple[Votes, list[str]]:
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        votes = read_votes(path, **reading)
    if xlsx:
        check_fits_workbook(list(votes.items), "items")
        check_fits_workbook(list(votes.annotators), "annotators")
    return votes, [str(warning.message) for warning in caught or ()]


def _spreadsheet_notes(votes: Votes, out: Path, xlsx: bool) -> Iterator[str]:
    if risky := formulas([*votes.items, *votes.annotators]):
        yield (
            f"Ids or names that a spreadsheet would read as formulas in the CSV files: "
            f"{len(risky):,}, such as {risky[0][:40]!r}. Open {_WORKBOOK} instead, which --xlsx "
            "writes with text cells."
        )
    if not xlsx and (out / _WORKBOOK).exists():
        yield f"{_WORKBOOK} in this folder is from an earlier run: --xlsx rewrites it."


def _summary(votes: Votes, found: Fusion, notes: list[str]) -> dict[str, Any]:
    return {
        "votes": len(votes),
        "items": len(votes.items),
        "annotators": len(votes.annotators),
        "found_structure": found.found_structure,
        "classes": found.model.r,
        "mean_confidence": float(found.confidence[found.labels >= 0].mean()),
        "ks_ratio": found.ks_ratio,
        "votes_needed": {str(goal): finite(found.votes_needed(goal)) for goal in _ACCURACIES},
        "warnings": [*found.warnings, *notes],
        "provenance": provenance(),
    }
