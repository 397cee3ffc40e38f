"""Compiling kernels: serial, free of the GIL, and cached on disk.

numba notices a change to a kernel's own file but not to a callee's, so the cache lives in a
folder named after every file that holds compiled code.
"""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.misc.appdirs import user_cache_dir

from .version import PACKAGE, digest

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that loops vectorise. Infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def _cache_folder() -> str:
    """The folder for this version of the kernels, or "" if it cannot be written."""
    sources = (path.read_bytes() for path in PACKAGE.rglob("*.py"))
    name = digest(text for text in sources if b"kernel\n" in text or b"@intrinsic" in text)
    with contextlib.suppress(OSError):
        folder = Path(numba.config.CACHE_DIR or user_cache_dir("sbmsim", False), name)
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return str(folder)
    return ""


_CACHE = _cache_folder()


def kernel(function: F, inline: str = "never") -> F:
    """Compile `function` when it is first called."""
    # numba reads CACHE_DIR as it decorates, so the user's setting can be put straight back.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
    try:
        jit = numba.njit(cache=bool(_CACHE), no_cfunc_wrapper=True, inline=inline, **_OPTIONS)
        return cast(F, jit(function))
    finally:
        numba.config.CACHE_DIR = theirs


def outer_kernel(function: F) -> F:
    """A kernel that mostly calls others. It is copied into its callers, as numba would otherwise
    optimise everything below it once more.
    """
    return kernel(function, "always")


class _Notice(event.Listener):
    """Says once why the first call is slow."""

    said = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("sbmsim.")
        if ours and not self.said:
            self.said = True
            later = "later runs reuse them" if _CACHE else "no cache folder can be written"
            print(f"sbmsim: compiling kernels; {later}", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
