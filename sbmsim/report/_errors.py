import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class CommandError(Exception):
    """A command's input, or its flags, cannot be used."""


@contextmanager
def blamed_on(study: str, part: str) -> Iterator[None]:
    """Say which study's own code failed, and where."""
    try:
        yield
    except CommandError:
        raise
    except Exception:
        raise CommandError(
            f"{study} failed in its {part}.\n{traceback.format_exc()}".rstrip()
        ) from None
