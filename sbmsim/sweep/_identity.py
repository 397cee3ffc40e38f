"""Names that follow content: equal for equal values and code, in any process.

A function is described by its bytecode and everything that it refers to: globals, closure,
defaults, helper functions, and the parts it uses of the user's own modules. Installed libraries
count by name and version. Comments, line numbers and unused code do not count. Neither, as they
cannot be seen, do files and environment variables that a trial reads, or globals that it names
only in text.
"""

import dataclasses
import dis
import hashlib
import importlib
import inspect
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping, MappingView
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from .._base.version import PACKAGE, digest

_PRESENTATION = {"plot", "sweep", "report", "cli.py", "_studies"}  # cannot change a trial's result
_TRANSPARENT = ("functools", "numba", "builtins")  # their wrappers add nothing to a function


def _numerics() -> str:
    files = PACKAGE.rglob("*.py")
    kept = (path for path in files if path.relative_to(PACKAGE).parts[0] not in _PRESENTATION)
    return digest(path.read_bytes() for path in kept)


# Read at import, so that it describes the code that is running even if the files change later.
NUMERICS = _numerics()


def identify(value: Any) -> str:
    return hashlib.sha256(repr(_describe(value, frozenset(), ())).encode()).hexdigest()[:32]


def cell_id(cell: Mapping[str, Any]) -> str:
    """2 and 2.0 give one cell, so that a grid keeps its seeds when it gains a value of 2.5."""
    whole = {k: int(v) for k, v in cell.items() if isinstance(v, float) and v.is_integer()}
    return identify(sorted({**cell, **whole}.items()))


def trial_seed(seed: int, cell: str, replicate: int) -> int:
    """63 bits, which SQLite and pandas both hold exactly."""
    word = hashlib.sha256(f"{seed} {cell} {replicate}".encode()).digest()[:8]
    return int.from_bytes(word) >> 1


def _describe(value: Any, names: frozenset[str], path: tuple[int, ...]) -> Any:
    """Nested lists of plain values. `names` are those the enclosing code can ask a module for."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | complex | str | bytes):
        return value
    if isinstance(value, float):
        return float(value)
    if id(value) in path:
        return ["again", path.index(id(value))]
    inner = (*path, id(value))
    if isinstance(value, set | frozenset):
        return sorted(repr(_describe(item, names, inner)) for item in value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, types.FunctionType):
        names = frozenset(name for code in _nested(value.__code__) for name in _words(code))
    return [_describe(part, names, inner) for part in _parts(value, names)]


def _parts(value: Any, names: frozenset[str]) -> list[Any]:
    """What a composite value consists of."""
    if type(value) in (list, tuple):
        return [type(value).__name__, *value]
    if type(value) in (dict, types.MappingProxyType):
        return ["dict", *value.items()]
    if isinstance(value, MappingView):
        return list(value)  # type: ignore[call-overload]
    if isinstance(value, types.CodeType):
        signature = value.co_varnames, value.co_argcount, value.co_kwonlyargcount
        return [value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, signature]
    if isinstance(value, types.ModuleType):
        if _installed(value.__name__):
            return _library(value.__name__)
        held = sorted(vars(value).items())
        return [item for item in held if item[0] in names or _setting(*item)]
    if isinstance(value, types.FunctionType):
        return _function_parts(value, names)
    if isinstance(value, type):
        if _installed(value.__module__):
            return [*_library(value.__module__), value.__qualname__]
        own = vars(value).items()
        kept = [item for item in own if not item[0].startswith(("__", "_abc")) or callable(item[1])]
        return [value.__qualname__, value.__bases__, kept]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if hasattr(value, "__wrapped__") and type(value).__module__.startswith(_TRANSPARENT):
        return [value.__wrapped__]
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("sbmsim."):
        return [type(value).__name__, *(getattr(value, f.name) for f in dataclasses.fields(value))]
    try:
        recipe = value.__reduce_ex__(4)
    except TypeError:  # a lock, a file or the like, which has no content to compare
        return [type(value)]
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _setting(name: str, value: Any) -> bool:
    """Plain values of a module always count, as other code may be handed it and read them."""
    plain = isinstance(value, int | float | str | tuple | np.generic)
    return plain and not name.startswith("__")


def _function_parts(function: types.FunctionType, names: frozenset[str]) -> list[Any]:
    # A library's decorator or factory may hold the user's functions and values in its closure.
    closure = list(inspect.getclosurevars(function).nonlocals.items())
    module = function.__globals__.get("__name__", "")
    if _installed(module):
        return [*_library(module), function.__qualname__, closure]
    used: dict[str, Any] = {}
    for code in _nested(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used[step.argval] = function.__globals__[step.argval]
            elif step.opname == "IMPORT_NAME":
                used[f"import {step.argval}"] = _imported(step.argval, function)
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__code__, *defaults, closure, used, vars(function)]


def _imported(name: str, function: types.FunctionType) -> types.ModuleType | None:
    """The module that an import inside `function` means, absolute or relative, if it is there."""
    package = function.__globals__.get("__package__")
    for spelling in [name] * bool(name) + [f".{name}"] * bool(package):
        try:
            return importlib.import_module(spelling, package)
        except ImportError:
            continue
    return None


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _words(code: types.CodeType) -> list[str]:
    """Its names, and its strings, which `getattr` may use as names."""
    return [*code.co_names, *(word for word in code.co_consts if isinstance(word, str))]


def _library(module: str) -> list[Any]:
    # This package counts through NUMERICS, in a study's key. Its version would also move seeds.
    top = module.partition(".")[0]
    return [module, None if top == "sbmsim" else getattr(sys.modules.get(top), "__version__", None)]


@cache
def _installed(module: str) -> bool:
    top = module.partition(".")[0]
    if top == "sbmsim" or top in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    if module == "__main__" or file is None:
        return False
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).is_relative_to(home) for home in homes)
