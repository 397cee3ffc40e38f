"""What made a result."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

from .._base.version import __version__
from ._identity import NUMERICS


def provenance() -> dict[str, str]:
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "sbmsim": __version__,
        "source": NUMERICS,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        **{library: version(library) for library in ("numpy", "scipy", "numba", "jax")},
    }
