"""Tells a workbook from other files, and refuses one that cannot be opened, without unpacking any of it."""

import io
import zipfile
from pathlib import Path

from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.sizes import MB

MAX_UNPACKED_MB = 1024
MAX_PARTS = 10_000
WORKBOOK_PART = "xl/workbook.xml"
# Excel wraps a workbook with a password in the container of its older format.
_ZIP, _CONTAINER = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


class _ShortReads(io.FileIO):
    """Refuses a huge list of parts, which ZipFile reads in one go and holds at many times its size."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > 500 * MAX_PARTS:
            raise oversized(f"have {MAX_PARTS:,} parts")
        return super().read(size)


def is_workbook(path: Path) -> bool:
    """Returns whether a file starts as a workbook does. It may still be one that `check_workbook` refuses."""
    with path.open("rb") as file:
        return file.read(4) in (_ZIP, _CONTAINER)


def check_workbook(path: Path) -> None:
    """Raises BadInput if a workbook is protected or damaged, and TooLarge if it is oversized."""
    with path.open("rb") as file:
        if file.read(4) == _CONTAINER:
            start = file.read(MB)
            file.seek(max(path.stat().st_size - MB, 0))
            raise protected() if _ENCRYPTED in start + file.read() else _older_format()
    try:
        with _ShortReads(path) as listing, zipfile.ZipFile(listing) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged() from error
    if any(each.flag_bits & 1 for each in parts):
        raise protected()
    if len(parts) > MAX_PARTS or sum(each.file_size for each in parts) > MAX_UNPACKED_MB * MB:
        raise oversized(f"unpack to {MAX_UNPACKED_MB:,} MB in {MAX_PARTS:,} parts")
    names = [each.filename for each in parts]
    if "xl/workbook.bin" in names:
        raise BadInput("The workbook is in Excel's binary format. Save it as XLSX.")
    is_deflated = all(each.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in parts)
    # Of two parts with one name, Excel and Tieout might each read another.
    if WORKBOOK_PART not in names or len({name.lower() for name in names}) < len(names) or not is_deflated:
        raise damaged()


def protected() -> BadInput:
    return BadInput("The workbook is protected by a password. Save a copy without one.")


def damaged() -> BadInput:
    return BadInput("The workbook is damaged, or is not an XLSX file. Open it in Excel, and save it again as XLSX.")


def oversized(limit: str) -> TooLarge:
    return TooLarge(f"The workbook is oversized: it can {limit} at most. Remove what the report does not use.")


def _older_format() -> BadInput:
    return BadInput("The workbook is protected by a password, or is in the older XLS format. Save it as plain XLSX.")
