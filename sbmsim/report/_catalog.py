"""Finding and loading study files. The built-in ones load by path, just as a user's does."""

import ast
import importlib.util
import sys
from difflib import get_close_matches
from importlib.machinery import PathFinder
from pathlib import Path

from .._base.version import PACKAGE
from ..sweep import Claim
from ._errors import CommandError, blamed_on


def built_in() -> dict[str, Path]:
    """By name, in the report's order. The file 12_some_name.py is the study some-name."""
    folder = PACKAGE / "_studies" if (PACKAGE / "_studies").is_dir() else PACKAGE.parent / "studies"
    files = sorted(folder.glob("[0-9]*.py"))
    return {path.stem.partition("_")[2].replace("_", "-"): path for path in files}


def load(study: str) -> Claim:
    """The claim of a built-in study, or of a file whose name ends in .py."""
    if study.endswith(".py"):
        path = Path(study).resolve()
        if not path.is_file():
            raise CommandError(f"there is no study file {study}")
        with blamed_on(study, "file"):
            _admit_neighbours(path)
    elif study in built_in():
        path = built_in()[study]
    else:
        near = "".join(f", such as {name}" for name in get_close_matches(study, built_in(), 1))
        raise CommandError(
            f"unknown study {study!r}: give a .py file, or a name from `sbmsim list`{near}"
        )
    spec = importlib.util.spec_from_file_location(f"_sbmsim_study_{path.stem}", path)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    # It is in sys.modules only while it loads, so that its trial is sent to workers by value.
    sys.modules[spec.name] = module
    try:
        with blamed_on(study, "file"):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        del sys.modules[spec.name]
    claim = getattr(module, "CLAIM", None)
    if not isinstance(claim, Claim):
        raise CommandError(
            f"{study} is not a study: it must define CLAIM = sbmsim.sweep.Claim(...)"
        )
    return claim


def _admit_neighbours(study: Path) -> None:
    """As for a script, the file may import the modules beside it. Python holds one of each name."""
    folder = str(study.parent)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    nodes = list(ast.walk(ast.parse(study.read_bytes(), study)))
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module}
    for name in {name.partition(".")[0] for name in names} & sys.modules.keys():
        beside = PathFinder.find_spec(name, [folder])
        loaded = getattr(sys.modules[name], "__file__", None)
        if beside and beside.origin and beside.origin != loaded:
            raise CommandError(
                f"{study} imports {beside.origin}, but the name {name!r} is taken by {loaded}: "
                "rename one, or run the studies one at a time"
            )
