"""Writes and unpacks a backup: a gzipped tar of plain files. gzip's checksum covers every byte, the names too.

The first file states the format, and is no part of the home.
"""

import gzip
import io
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from tieout_engine.errors import BadInput
from tieout_engine.text import quoted
from tieout_engine.versions import Format

FORMAT_FILE = "backup-format"
STANDARD_STREAM = Path("-")
_STATED = re.compile(rb"tieout-backup-([0-9]{1,9})\n")
_PIECE_BYTES = 1024 * 1024


@contextmanager
def create(path: Path) -> Iterator[tarfile.TarFile]:
    """Opens a new backup for writing, in a file or on standard output."""
    with (
        nullcontext(sys.stdout.buffer) if path == STANDARD_STREAM else _new_file(path) as file,
        # The quickest level, since snapshots are compressed already.
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as compressed,
        tarfile.open(fileobj=compressed, mode="w", dereference=True) as archive,
    ):
        _state_format(archive)
        yield archive


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """Opens a new file that appears whole or not at all, and that only its owner can read."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        with open(draft := Path(folder, "draft"), "xb", opener=_open_private) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def add(archive: tarfile.TarFile, path: Path, name: str) -> None:
    with path.open("rb") as file:  # measured once it is open, since another file can take its name
        archive.addfile(archive.gettarinfo(arcname=name, fileobj=file), file)


def unpack(path: Path, folder: Path) -> int:
    """Unpacks a backup, and returns how many files it held. After a refusal, the folder may have some of them."""
    count, source = 0, sys.stdin.buffer if path == STANDARD_STREAM else path
    name = "The input" if path == STANDARD_STREAM else str(path)
    try:
        with gzip.open(source) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            _check_format(archive, name)
            for member in iter(archive.next, None):
                _unpack_member(archive, member, folder)
                count += 1
            while stream.read(_PIECE_BYTES):  # the checksum comes last
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, FileExistsError, NotADirectoryError) as error:
        raise BadInput(f"{name} is damaged, cut short, or not a backup of Tieout.") from error
    return count


def _state_format(archive: tarfile.TarFile) -> None:
    member, stated = tarfile.TarInfo(FORMAT_FILE), b"tieout-backup-%d\n" % Format.BACKUP.latest
    member.size = len(stated)
    archive.addfile(member, io.BytesIO(stated))


def _check_format(archive: tarfile.TarFile, name: str) -> None:
    first = archive.next()
    content = archive.extractfile(first) if first and first.isreg() and first.name == FORMAT_FILE else None
    if not (stated := content and _STATED.match(content.read(100))):
        raise tarfile.ReadError(f"It does not start with {FORMAT_FILE}.")
    if objection := Format.BACKUP.objection_to(int(stated[1])):
        raise BadInput(f"{name} {objection}.")


def _unpack_member(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    parts = member.name.split("/")
    if not member.isreg() or {"", ".", ".."}.intersection(parts) or "\0" in member.name:
        raise BadInput(f"The archive's {quoted(member.name)} is not a plain file inside TIEOUT_HOME.")
    target, content = folder.joinpath(*parts), archive.extractfile(member)
    assert content
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target, "xb", opener=_open_private) as file:
        shutil.copyfileobj(content, file, _PIECE_BYTES)
    target.chmod(member.mode & 0o644 | 0o400)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
