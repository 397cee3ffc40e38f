"""Compiling kernels, which are functions that numba runs serially and without the GIL.

Their machine code is cached on disk. numba notices a change to a kernel's own file, but not to a
callee or a constant from another. So a kernel is cached in a folder named after a digest of all of
sbmsim's source that was loaded before it.
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.misc.appdirs import user_cache_dir

from .files import locked
from .version import digest

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that loops vectorise. Infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


@cache
def _source(file: str) -> bytes:
    return digest([Path(file).read_bytes()]).encode()


@cache
def _cache_folder(module: str) -> str:
    """The folder for the kernels of a module that is now loading, or "" if none can be written."""
    ours = (one for name, one in sys.modules.copy().items() if name.startswith("sbmsim."))
    sources = [_source(one.__file__) for one in ours if one.__file__]
    name = digest([*sources, numba.__version__.encode()])
    with contextlib.suppress(OSError):
        folder = Path(numba.config.CACHE_DIR or user_cache_dir("sbmsim", False), name)
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return str(folder)
    return ""


def kernel(function: F, **options: Any) -> F:
    """Compile `function` when it is first called. The `options` are numba's."""
    folder = _cache_folder(function.__module__)
    # numba reads CACHE_DIR as it decorates, so the user's setting can be put straight back.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        jit = numba.njit(cache=bool(folder), no_cfunc_wrapper=True, **options, **_OPTIONS)
        compiled = jit(function)
    finally:
        numba.config.CACHE_DIR = theirs
    if folder and not numba.config.DISABLE_JIT:
        compiled._cache.save_overload = partial(_save, folder, compiled._cache.save_overload)
    if not numba.config.DISABLE_JIT:
        compiled._compile_for_args = partial(_on_deep_stack, compiled._compile_for_args)
    return cast(F, compiled)


def _on_deep_stack(compile_: Callable[..., Any], *arguments: Any) -> Any:
    """Compile with room for a deep recursion, which saves an eighth of the time.

    CPython grows its stack in small chunks, and maps and unmaps one whenever a call crosses the end
    of the last. This function's frame is declared so large that its chunk holds all the later ones.
    """
    return compile_(*arguments)


_on_deep_stack.__code__ = _on_deep_stack.__code__.replace(co_stacksize=2**17)


def _save(folder: str, save: Callable[..., None], *code: Any) -> None:
    """Write a kernel to the cache under a lock, and ignore a failure to write.

    numba numbers a kernel's files without a lock, so two processes could otherwise swap the machine
    code of two signatures.
    """
    with contextlib.suppress(OSError), locked(Path(folder, "index")):  # a cache is optional
        save(*code)


def outer_kernel(function: F) -> F:
    """Compile a kernel that mostly calls others, and inline it into its callers.

    numba would otherwise optimise everything that it calls once more, which slows compilation.
    """
    return kernel(function, inline="always")


def inner_kernel(function: F) -> F:
    """Compile a kernel that LLVM copies into each call, and simplifies for constant arguments."""
    return kernel(function, forceinline=True)


class _Notice(event.Listener):
    """Tells the user that kernels are being compiled, at most once in two minutes."""

    quiet_until = 0.0

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("sbmsim.") and time.monotonic() > self.quiet_until:
            self.quiet_until = time.monotonic() + 120
            kept = _cache_folder(module)
            later = "later runs reuse them" if kept else "no cache folder can be written"
            print(f"sbmsim: compiling kernels; {later}", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
