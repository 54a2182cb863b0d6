"""The files: snapshots, what is derived from them, evidence packs, and scratch space.

Where the store is in S3, each machine keeps copies of those that it uses, and the paths here are the copies'.
"""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from lineage_app.core import s3
from lineage_app.core.addresses import Address, read_address
from tieout_engine.digests import digest_of, file_sha256
from tieout_engine.errors import BadInput
from tieout_engine.store import copy_of

ABANDONED_AFTER_SECONDS = 24 * 60 * 60
COPY_KEPT_SECONDS = 7 * 24 * 60 * 60

_noted: ContextVar[set[str] | None] = ContextVar("noted", default=None)


def path_of(name: str) -> Path:
    return _fetched(_snapshot_path(name))


def derived_path(digest: str) -> Path:
    """For a Parquet file worked out from snapshots, named by the digest of what went into it."""
    return _fetched(_derived_path(digest))


def pack_path(basis: str) -> Path:
    return _fetched(_pack_path(basis))


def has_pack(basis: str) -> bool:
    path = _pack_path(basis)
    return bool(s3.describe(_object_of(path))) if settings.TIEOUT_STORE else path.exists()


def publish_pack(draft: Path, basis: str) -> None:
    publish(draft, _pack_path(basis))


def remove_pack(basis: str) -> None:
    _remove(_pack_path(basis))


def is_intact(name: str) -> bool:
    """In S3, it first repairs the object from this machine's copy, or the copy from the object."""
    path = _snapshot_path(name)
    if not settings.TIEOUT_STORE:
        return _has_its_name(path)
    if _has_its_name(path):
        held = s3.describe(_object_of(path))
        if not held or (held["ContentLength"], held["Metadata"].get("name")) != (path.stat().st_size, path.name):
            _upload(path, path)
    else:
        path.unlink(missing_ok=True)
    return _fetched(path).exists()


def measure(name: str) -> tuple[str, int] | None:
    """The hash and size of what the store holds under this name. It trusts no copy, and repairs nothing."""
    return _measure(_snapshot_path(name))


def measure_derived(digest: str) -> tuple[str, int] | None:
    return _measure(_derived_path(digest))


def _measure(path: Path) -> tuple[str, int] | None:
    with suppress(FileNotFoundError):
        if not settings.TIEOUT_STORE:
            return file_sha256(path), path.stat().st_size
        with s3.reading(_object_of(path)) as (size, pieces):
            digest = hashlib.sha256()
            for piece in pieces:
                digest.update(piece)
            return digest.hexdigest(), size
    return None


def stamp_of(name: str) -> int | None:
    """Changes when the file is lost, touched or repaired. It is the same on every machine."""
    if settings.TIEOUT_STORE:
        held = s3.describe(_object_of(_snapshot_path(name)))
        return int(digest_of(held["ETag"], held["LastModified"].timestamp())[:15], 16) if held else None
    try:
        return path_of(name).stat().st_mtime_ns
    except FileNotFoundError:
        return None


def size_of(name: str) -> int:
    """Zero for one that is lost."""
    if settings.TIEOUT_STORE:
        held = s3.describe(_object_of(_snapshot_path(name)))
        return held["ContentLength"] if held else 0
    try:
        return path_of(name).stat().st_size
    except FileNotFoundError:
        return 0


def save(name: str, pieces: Iterable[bytes]) -> int:
    """Stores the bytes if they have that name, and returns their size. Nothing is kept of any others."""
    return add(pieces, expected=name)[1]


def add(pieces: Iterable[bytes], *, expected: str = "") -> tuple[str, int]:
    """Stores the bytes, and returns their name and size."""
    with staged(pieces) as file:
        if expected and file.name != expected:
            raise BadInput(f"The bytes that arrived are {file.name}, not {expected}.", field="snapshot")
        file.keep()
    return file.name, file.size


class Staged(NamedTuple):
    draft: Path
    name: str
    size: int

    def keep(self) -> None:
        if not is_intact(self.name):
            publish(self.draft, _snapshot_path(self.name))


@contextmanager
def staged(pieces: Iterable[bytes]) -> Iterator[Staged]:
    """Writes the bytes to scratch space. They are stored only if the block calls `keep`."""
    with scratch_folder() as scratch:
        draft = scratch / "upload"
        yield Staged(draft, f"sha256:{_write(draft, pieces)}", draft.stat().st_size)


def remove(name: str) -> None:
    """With its copies in other forms."""
    start = copy_of(name, "")
    folder = _spread("derived", start).parent
    copies = {path.name for path in folder.glob(f"{start}*")}
    if settings.TIEOUT_STORE:
        place = Address("s3", _object_of(folder / start).parts[:-1])
        copies.update(s3.names_under(place, start))
    for copy in copies:
        _remove(folder / copy)
    _remove(_snapshot_path(name))


def remove_derived(digest: str) -> None:
    _remove(_derived_path(digest))


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    if settings.TIEOUT_STORE:
        s3.delete(_object_of(path))


def publish(draft: Path, path: Path) -> None:
    """Moves a finished file into place, durably and in one step."""
    if (noted := _noted.get()) is not None and path.suffix and "-" not in path.name:
        noted.add(path.stem)
    if settings.TIEOUT_STORE:
        _upload(draft, path)
    _move(draft, path)


@contextmanager
def noting_derived() -> Iterator[set[str]]:
    """Gathers the digests of the derived files that the block publishes, apart from each `copy_of` a stored one."""
    digests: set[str] = set()
    token = _noted.set(digests)
    try:
        yield digests
    finally:
        _noted.reset(token)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On the store's own file system, so that publishing is a rename."""
    root: Path = settings.TIEOUT_HOME / "scratch"
    root.mkdir(exist_ok=True)
    for left_by_a_crash in root.iterdir():
        with suppress(FileNotFoundError):
            if left_by_a_crash.stat().st_mtime < time.time() - ABANDONED_AFTER_SECONDS:
                shutil.rmtree(left_by_a_crash, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=root) as folder:
        yield Path(folder)


def _snapshot_path(name: str) -> Path:
    return _spread("snapshots", name.removeprefix("sha256:"))


def _derived_path(digest: str) -> Path:
    return _spread("derived", f"{digest}.parquet")


def _pack_path(basis: str) -> Path:
    return _spread("packs", f"{basis}.zip")


def _spread(area: str, file_name: str) -> Path:
    # Copies lie apart, so that dropping old ones can never touch a store that was a folder before.
    return Path(settings.TIEOUT_HOME, "cache" if settings.TIEOUT_STORE else "", area, file_name[:2], file_name)


def _object_of(path: Path) -> Address:
    return Address("s3", read_address(settings.TIEOUT_STORE).parts + path.parts[-3:])


def _upload(source: Path, path: Path) -> None:
    s3.upload(source, _object_of(path), {"name": path.name})  # an object that something else replaced loses the mark


def _fetched(path: Path) -> Path:
    """The path does not exist afterwards if the store has no such file, or a damaged snapshot."""
    if not settings.TIEOUT_STORE:
        return path
    try:
        os.utime(path)  # marks the copy as in use
    except FileNotFoundError:
        with suppress(FileNotFoundError), s3.reading(_object_of(path)) as (_, pieces), scratch_folder() as scratch:
            digest = _write(scratch / "download", pieces)
            if path.suffix or digest == path.name:
                _move(scratch / "download", path)
    return path


def _has_its_name(path: Path) -> bool:
    try:
        return file_sha256(path) == path.name
    except FileNotFoundError:
        return False


def _write(path: Path, pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in pieces:
            digest.update(piece)
            file.write(piece)
    return digest.hexdigest()


def _move(draft: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _sync(draft)
    draft.chmod(0o400)
    draft.replace(path)
    _sync(path.parent)
    if settings.TIEOUT_STORE:
        _drop_unused_copies(path.parent)


def _drop_unused_copies(folder: Path) -> None:
    """One folder of the 256 at a time, which spreads the cost over the writes."""
    for copy in folder.iterdir():
        with suppress(FileNotFoundError):
            if copy.stat().st_mtime < time.time() - COPY_KEPT_SECONDS:
                copy.unlink()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def overlaps_home(folder: Path) -> bool:
    """Whether reading all that is in it could reach Tieout's own files."""
    home = settings.TIEOUT_HOME.resolve()
    return bool(home.is_relative_to(folder) or folder.is_relative_to(home))
