"""From a file to its text."""

from pathlib import Path

from .._base.memory import fits_in_memory
from ._listing import MAX_VOTES

MAX_BYTES = 4 * 2**30
_BYTES_A_LINE = 80  # at the least

ENCODING_FIX = (
    "name the file's encoding with the encoding option (--encoding), such as cp1252 or utf-16, "
    "or save it as CSV UTF-8"
)

_NOT_TEXT = {
    b"PK\x03\x04": "an .xlsx workbook or a zip archive: save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an .xls workbook: save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip: unpack it first",
}


def load(path: Path, encoding: str) -> bytes:
    """The file's text as UTF-8, which is compact, with no byte-order mark."""
    limit = f"the limit is {MAX_VOTES:,} lines and {MAX_BYTES // 2**30} GiB"
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"the file has {size / 2**30:,.1f} GiB, and {limit}")
    data = path.read_bytes()
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise ValueError(f"the file is not text but {kind}")
    if (lines := _line_ends(data)) > MAX_VOTES:
        raise ValueError(f"the file has {lines:,} lines, and {limit}")
    fits_in_memory(len(data) + lines * _BYTES_A_LINE, f"reading {lines:,} lines", "use fewer")
    try:
        data = data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}: try utf-8, cp1252 or utf-16") from None
    except UnicodeDecodeError as error:
        raise ValueError(
            f"line {_line_ends(data[: error.start]) + 1}: byte {data[error.start]:#04x} is not "
            f"valid {encoding}: {ENCODING_FIX}"
        ) from None
    if (null := data.find(b"\0")) >= 0:
        raise ValueError(
            f"line {_line_ends(data[:null]) + 1}: a null character, so this is not {encoding} "
            f"text: {ENCODING_FIX}"
        )
    if not data or data.isspace():
        raise ValueError("the file is empty")
    return data


def _line_ends(data: bytes) -> int:
    return max(data.count(b"\n"), data.count(b"\r"))
