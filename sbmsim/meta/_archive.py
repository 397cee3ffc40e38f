"""Opening a .npz file, which must hold no pickle."""

from os import PathLike
from pathlib import Path

import numpy as np

from .._base.checks import Array


def read_archive(path: str | PathLike[str], complaint: str) -> dict[str, Array]:
    """`complaint` has {} where the cause goes."""
    with Path(path).open("rb") as file:
        try:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        except MemoryError:
            raise
        except Exception as error:  # damage surfaces as any of a dozen kinds, from zipfile or zlib
            raise ValueError(f"{path} {complaint.format(error)}") from None
