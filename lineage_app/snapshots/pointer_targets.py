"""Reads what a pointer points at, if that lies under an allowed root."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from lineage_app.core import s3
from lineage_app.core.addresses import Address, read_address
from lineage_app.core.errors import NotAllowed, Unavailable
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Root
from tieout_engine.errors import BadInput, TooLarge
from tieout_engine.sizes import MB

_NOT_A_FILE = "It is not one file. Point at a Parquet or CSV file."
_PERMANENT_ERRORS = {errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ENXIO}


def copy_into_store(pointer: str) -> tuple[str, int]:
    """Stores a pointer's file, and returns its name and size. Raises Refused, or OSError if a retry may work."""
    address = read_address(pointer)
    roots = [
        root for root in map(read_address, Root.objects.values_list("address", flat=True)) if address.is_under(root)
    ]
    if not roots:
        raise NotAllowed("It is not under an allowed root.")
    if pointer.endswith("/") or len(address.parts) < 2:
        raise BadInput(_NOT_A_FILE)
    try:
        with s3.reading(address) if address.scheme == "s3" else _reading_file(address, roots) as (size, pieces):
            _check_size(size)
            return store.add(_limited(pieces))
    except FileNotFoundError as error:
        raise BadInput("There is no such file.") from error


def real_path(address: Address) -> Path:
    return Path(os.path.realpath(Path("/", *address.parts)))


@contextmanager
def _reading_file(address: Address, roots: list[Address]) -> Iterator[tuple[int, Iterator[bytes]]]:
    path = real_path(address)
    if path.is_relative_to(settings.TIEOUT_HOME.resolve()) or not any(path.is_relative_to(real_path(r)) for r in roots):
        raise NotAllowed("A symbolic link leads out of the allowed root.")
    descriptor = _open_without_links(path)
    try:
        before = os.fstat(descriptor)
        if not stat.S_ISREG(before.st_mode):
            raise BadInput(_NOT_A_FILE)

        def pieces() -> Iterator[bytes]:
            while piece := os.read(descriptor, s3.PIECE_BYTES):
                yield piece
            after = os.fstat(descriptor)
            if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
                raise Unavailable("The file changed while it was being read.")

        yield before.st_size, pieces()
    finally:
        os.close(descriptor)


def _open_without_links(path: Path) -> int:
    """Opens a file a folder at a time, so that a link put in after the path was checked is not followed."""
    as_folder = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", as_folder)
    try:
        for name in path.parts[1:-1]:
            outer, folder = folder, os.open(name, as_folder, dir_fd=folder)
            os.close(outer)
        return os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)  # a pipe would block
    except OSError as error:
        if error.errno in _PERMANENT_ERRORS:
            raise BadInput(f"The file cannot be opened: {error.strerror}.") from error
        raise
    finally:
        os.close(folder)


def _limited(pieces: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        _check_size(size := size + len(piece))
        yield piece


def _check_size(size: int) -> None:
    if size > settings.TIEOUT_MAX_SNAPSHOT_MB * MB:
        raise TooLarge(f"A snapshot can be {settings.TIEOUT_MAX_SNAPSHOT_MB:,} MB at most.")
