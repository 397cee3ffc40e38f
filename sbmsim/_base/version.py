"""The package's version, and digests of its source."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

__version__ = "0.1.0"

PACKAGE = Path(__file__).parent.parent


def digest(sources: Iterable[bytes]) -> str:
    """A short name for these contents, whatever their order."""
    return hashlib.sha256(b"\0".join(sorted(sources))).hexdigest()[:16]
