"""claims.json and report.html."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._base.files import drafts_for, write_all
from ..sweep import Check, Claim, Evidence, Preset, Study, Sweeps
from ..sweep._provenance import provenance
from ._output import finite, write_json, write_page

FORMAT = 1


class Finding(NamedTuple):
    study: str
    claim: Claim
    sweeps: Sweeps
    evidence: Evidence
    figure: Mapping[str, bytes]  # its files, which wait for the report so that the two match
    trials_run: int
    trials_reused: int
    warnings: Mapping[str, int]


def write_report(findings: Sequence[Finding], preset: Preset, seed: int, out: Path) -> None:
    summary = {
        "format": FORMAT,
        "preset": preset.name,
        "device": preset.device,
        "seed": seed,
        "trials_run": sum(finding.trials_run for finding in findings),
        "trials_reused": sum(finding.trials_reused for finding in findings),
        "provenance": provenance(),
        "claims": [_claim(finding, preset, seed) for finding in findings],
    }
    pictures = {found.claim.id: found.figure[f"{found.claim.id}.png"] for found in findings}
    with drafts_for(out) as drafts:
        for finding in findings:
            write_all(finding.figure, drafts)
        write_json(summary, drafts / "claims.json")
        write_page("claims.html", summary | {"pictures": pictures}, drafts / "report.html")


def _claim(finding: Finding, preset: Preset, seed: int) -> dict[str, Any]:
    claim, evidence = finding.claim, finding.evidence
    command = ["sbmsim", "reproduce", finding.study, "--preset", preset.name, "--seed", str(seed)]
    command += ["--device", preset.device] * (preset.device != "cpu")
    return {
        "id": claim.id,
        "study": finding.study,
        "verdict": evidence.verdict,
        "figure": f"{claim.id}.png",
        "says": claim.says,
        "method": claim.method,
        "correction": claim.correction,
        "command": shlex.join(command),
        "sweeps": [_sweep(name, *sweep) for name, sweep in finding.sweeps.items()],
        "trials": finding.trials_run + finding.trials_reused,
        "warnings": dict(finding.warnings),
        "checks": [_check(check, "paper") for check in evidence.paper]
        + [_check(check, "correction") for check in evidence.correction],
    }


def _sweep(name: str, study: Study, replicates: int) -> dict[str, Any]:
    levels: dict[str, dict[str, None]] = {}
    for cell in study.cells:
        for parameter, value in cell.items():
            text = f"{value:.4g}" if isinstance(value, float) else str(value)
            levels.setdefault(parameter, {})[text] = None
    grid = {parameter: list(values) for parameter, values in levels.items()}
    return {"name": name, "cells": len(study.cells), "replicates": replicates, "grid": grid}


def _check(check: Check, tests: str) -> dict[str, Any]:
    value, low, high = map(finite, check.measured)
    return {
        "name": check.name,
        "tests": tests,
        "measured": value,
        "interval": [low, high],
        "predicted": finite(check.predicted),
        "band": [finite(end) for end in check.band],
        "passed": check.passed,
    }
