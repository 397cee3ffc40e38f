"""From study names to a folder of results."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .._base.files import check_writable
from ..plot._export import save
from ..sweep import Claim, Preset, SweepError
from ..sweep._study import run_study
from ..sweep._workers import Workers
from ._catalog import built_in, load
from ._claims import Finding, write_report


def reproduce(
    studies: Sequence[str],
    preset: Preset,
    out: Path,
    seed: int,
    workers: Workers,
    announce: Callable[[Finding], None],
) -> None:
    """Run the studies, or all the built-in ones, and write everything under `out`."""
    claims = {study: load(study) for study in studies or built_in()}
    twice, count = Counter(claim.id for claim in claims.values()).most_common(1)[0]
    if count > 1:
        raise SweepError(f"two studies have the id {twice!r}, and would share their files")
    check_writable(out)
    findings = []
    for study, claim in claims.items():
        findings.append(_examine(study, claim, preset, out, seed, workers))
        announce(findings[-1])
    write_report(findings, preset, seed, out)


def _examine(
    study: str, claim: Claim, preset: Preset, out: Path, seed: int, workers: Workers
) -> Finding:
    store = out / "store.sqlite"
    sweeps = claim.sweeps(preset)
    results = {
        name: run_study(sweep, f"{claim.id}: {name}", replicates, seed, store, workers, True)
        for name, (sweep, replicates) in sweeps.items()
    }
    data = {name: result.frame for name, result in results.items()}
    return Finding(
        study,
        claim,
        sweeps,
        claim.checks(data, preset),
        save(partial(claim.figure, data), out, claim.id),
        sum(result.trials_run for result in results.values()),
        sum(result.trials_reused for result in results.values()),
        sum((Counter(result.warnings) for result in results.values()), Counter()),
    )
