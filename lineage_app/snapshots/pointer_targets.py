"""Reads what a pointer points at, if that lies under an allowed root."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from lineage_app.core import s3
from lineage_app.core.addresses import MAX_LENGTH, NOT_PLAIN, Address, read_address
from lineage_app.core.errors import NotAllowed, Unavailable
from lineage_app.core.storage import write_pieces
from lineage_app.snapshots import store
from lineage_app.snapshots.models import Root
from tieout_engine.errors import BadInput, Refused, TooLarge
from tieout_engine.sizes import MB
from tieout_engine.text import shortened, storable

# Of a file that is held in memory.
MAX_READ_BYTES = 512 * MB
_NOT_A_FILE = "It is not one file. Point at a Parquet or CSV file, or end a folder's address with “/”."
_NO_SUCH_FILE = "There is no such file."
_PERMANENT_ERRORS = {errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ENXIO}


class MissingFile(BadInput):
    """There is no file at an address."""


class Listed(NamedTuple):
    address: Address
    size: int
    # Changes whenever the bytes do.
    stamp: str


class Roots:
    """The allowed roots, through which all that a pointer leads to is read.

    Its methods raise Refused, or OSError if a retry may work.
    """

    def __init__(self) -> None:
        self._roots = [read_address(each) for each in Root.objects.values_list("address", flat=True)]

    def hold(self, address: Address) -> bool:
        return any(map(address.is_under, self._roots))

    def require(self, address: Address) -> None:
        if not address.is_plain:
            raise BadInput(NOT_PLAIN)
        if not self.hold(address):
            raise NotAllowed("It is not under an allowed root.")

    def copy_into_store(self, address: Address, check: Callable[[Path], None] | None = None) -> tuple[str, int]:
        """Stores a file unless `check` raises, and returns its name and size."""
        with self._reading(address, settings.TIEOUT_MAX_SNAPSHOT_MB * MB) as pieces, store.staged(pieces) as file:
            if check:
                check(file.draft)
            file.keep()
        return file.name, file.size

    def read(self, address: Address) -> bytes:
        """Returns the bytes of a file that describes a table."""
        with naming(address), self._reading(address, MAX_READ_BYTES) as pieces:
            return b"".join(pieces)

    def download(self, address: Address, copy: Path) -> None:
        with naming(address), self._reading(address, settings.TIEOUT_MAX_SNAPSHOT_MB * MB) as pieces:
            write_pieces(copy, pieces)

    def files_under(self, folder: Address) -> Iterator[Listed]:
        """Yields the files in a folder and below it, in no order. There are none if it is not there."""
        self.require(folder)
        if folder.scheme == "s3":
            yield from map(Listed._make, s3.objects_under(folder))
            return
        folders = [(folder, self._real_path(folder))]
        while folders:
            address, path = folders.pop()
            for name, status in _statuses_in(path):
                if stat.S_ISDIR(status.st_mode):
                    folders.append((address / name, path / name))
                    continue
                if stat.S_ISLNK(status.st_mode):  # one to a folder is not entered, and cannot be read as a file
                    with naming(address / name), _refusing_what_cannot_be_opened():
                        status = self._real_path(address / name).stat()
                yield Listed(address / name, status.st_size, f"{status.st_ino} {status.st_ctime_ns}")

    @contextmanager
    def _reading(self, address: Address, limit: int) -> Iterator[Iterator[bytes]]:
        self.require(address)
        if len(address.parts) < 2:
            raise BadInput(_NOT_A_FILE)
        try:
            opened = s3.reading(address) if address.scheme == "s3" else _reading_file(self._real_path(address))
            with opened as (size, pieces):
                _check_size(size, limit)
                yield _limited(pieces, limit)
        except FileNotFoundError as error:
            raise MissingFile(_NO_SUCH_FILE) from error

    def _real_path(self, address: Address) -> Path:
        path, roots = real_path(address), filter(address.is_under, self._roots)
        if path.is_relative_to(settings.TIEOUT_HOME.resolve()) or not any(
            map(path.is_relative_to, map(real_path, roots))
        ):
            raise NotAllowed("A symbolic link leads out of the allowed root.")
        return path


@contextmanager
def naming(address: Address) -> Iterator[None]:
    """Adds to a refusal which of a table's files it is about."""
    try:
        yield
    except (BadInput, NotAllowed, TooLarge, FileNotFoundError) as problem:
        reason = problem.message if isinstance(problem, Refused) else _NO_SUCH_FILE
        start = "s3://" if address.scheme == "s3" else "/"
        path = shortened(storable(start + "/".join(address.parts)), MAX_LENGTH)
        kind = MissingFile if isinstance(problem, MissingFile | FileNotFoundError) else BadInput
        raise kind(f"The table's file “{path}” cannot be taken. {reason}") from problem


def real_path(address: Address) -> Path:
    return Path(os.path.realpath(Path("/", *address.parts)))


@contextmanager
def _reading_file(path: Path) -> Iterator[tuple[int, Iterator[bytes]]]:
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


@contextmanager
def _refusing_what_cannot_be_opened() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in _PERMANENT_ERRORS:
            raise BadInput(f"The file cannot be opened: {error.strerror}.") from error
        raise


@_refusing_what_cannot_be_opened()
def _statuses_in(folder: Path) -> list[tuple[str, os.stat_result]]:
    try:
        descriptor = _open_without_links(folder)
    except FileNotFoundError:
        return []
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            return []
        statuses = []
        with os.scandir(descriptor) as entries:
            for each in entries:
                with suppress(FileNotFoundError):  # a writer's temporary file
                    statuses.append((each.name, each.stat(follow_symlinks=False)))
        return statuses
    finally:
        os.close(descriptor)


@_refusing_what_cannot_be_opened()
def _open_without_links(path: Path) -> int:
    """Opens a file a folder at a time, so that a link put in after the path was checked is not followed."""
    as_folder = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", as_folder)
    try:
        for name in path.parts[1:-1]:
            outer, folder = folder, os.open(name, as_folder, dir_fd=folder)
            os.close(outer)
        return os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)  # a pipe would block
    finally:
        os.close(folder)


def _limited(pieces: Iterable[bytes], limit: int) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        _check_size(size := size + len(piece), limit)
        yield piece


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"A file can be {limit // MB:,} MB at most.")
