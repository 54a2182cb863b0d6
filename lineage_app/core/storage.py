"""The interface to a place that keeps files, and its implementation in a folder. `s3.S3Storage` is the other."""

import hashlib
import os
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from cachetools.func import ttl_cache

from tieout_engine.digests import file_sha256
from tieout_engine.sizes import MB

# A failing disk changes none of a file's times.
HASH_KEPT_SECONDS = 10 * 60
# Nor does a second write within one tick of the file system's clock.
TICK_SECONDS = 1


class Stat(NamedTuple):
    size: int
    # Changes whenever the file is written or touched, and is the same on every machine.
    stamp: int
    is_versioned: bool = False


class Storage(Protocol):
    """Keeps files by key, such as "packs/3f/3f2a.zip". `str()` gives its address."""

    # Holds this machine's file for each key.
    folder: Path

    def stat(self, key: str) -> Stat | None:
        """Describes a stored file, or returns None if there is none."""

    def read(self, key: str) -> Iterator[bytes]:
        """Yields the stored bytes, never those of a copy. Raises FileNotFoundError."""

    def fetch(self, key: str, sha256: str = "") -> Path:
        """Returns a local path, which does not exist if nothing is stored or a download lacks the given hash."""

    def is_intact(self, key: str, sha256: str) -> bool:
        """Returns whether the file is there and has this hash."""

    def find(self, prefix: str) -> Iterable[str]:
        """Returns, in order, the keys in one folder that start with the prefix."""

    def earlier_versions(self, prefix: str) -> Iterable[tuple[str, bytes]]:
        """Returns the key and content of each version that a later one or a delete marker hides."""

    def write(self, key: str, content: bytes) -> None:
        """Stores a small file that anyone may read, in one step."""

    def publish(self, key: str, draft: Path) -> None:
        """Moves a finished local file into storage, durably and in one step."""

    def delete(self, key: str) -> None:
        """Removes a file, if it is there."""


@dataclass
class FolderStorage(Storage):
    folder: Path

    def __str__(self) -> str:
        return str(self.folder)

    def stat(self, key: str) -> Stat | None:
        with suppress(FileNotFoundError):
            found = (self.folder / key).stat()
            return Stat(found.st_size, found.st_mtime_ns)
        return None

    def read(self, key: str) -> Iterator[bytes]:
        with (self.folder / key).open("rb") as file:
            yield from iter(partial(file.read, MB), b"")

    def fetch(self, key: str, sha256: str = "") -> Path:
        return self.folder / key

    def is_intact(self, key: str, sha256: str) -> bool:
        with suppress(FileNotFoundError):
            return recent_sha256(self.folder / key) == sha256
        return False

    def find(self, prefix: str) -> Iterable[str]:
        return sorted(path.relative_to(self.folder).as_posix() for path in self.folder.glob(f"{prefix}*"))

    def earlier_versions(self, prefix: str) -> Iterable[tuple[str, bytes]]:
        return ()

    def write(self, key: str, content: bytes) -> None:
        with self.draft_of(key) as draft:
            draft.write_bytes(content)
            draft.chmod(0o644)
            _sync(draft)
            draft.replace(self.folder / key)

    def publish(self, key: str, draft: Path) -> None:
        (path := self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        _sync(draft)
        draft.chmod(0o400)
        draft.replace(path)
        _sync(path.parent)

    def delete(self, key: str) -> None:
        (self.folder / key).unlink(missing_ok=True)

    @contextmanager
    def draft_of(self, key: str) -> Iterator[Path]:
        """Gives a hidden path beside the key's, and removes whatever the block leaves there."""
        draft = (self.folder / key).with_name(f".{uuid.uuid4().hex}")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def write_pieces(path: Path, pieces: Iterable[bytes]) -> str:
    """Writes the pieces to a file, and returns their SHA-256."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in pieces:
            digest.update(piece)
            file.write(piece)
    return digest.hexdigest()


def write_secret(path: Path, content: bytes, *, replace: bool = False) -> None:
    """Writes a file that only its owner can read, in one step. One that exists stays, unless `replace` is set."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        (draft := Path(folder, "secret")).touch(0o600)
        draft.write_bytes(content)
        _sync(draft)
        if replace:
            draft.replace(path)
        else:  # linked, so that processes starting together agree on one secret
            with suppress(FileExistsError):
                os.link(draft, path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def recent_sha256(path: Path) -> str:
    """Returns a file's hash, from a cache while it is untouched, so that each page of rows need not read all of it."""
    status = path.stat()
    if status.st_ctime > time.time() - TICK_SECONDS:
        return file_sha256(path)
    return _cached_sha256(path, status.st_ino, status.st_size, status.st_ctime_ns)


@ttl_cache(maxsize=10_000, ttl=HASH_KEPT_SECONDS)
def _cached_sha256(path: Path, *state: int) -> str:
    return file_sha256(path)
