"""The files: snapshots, what is derived from them, and scratch space."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from lineage_app.common.digests import file_sha256
from lineage_app.common.errors import BadInput

ABANDONED_AFTER_SECONDS = 24 * 60 * 60


def path_of(name: str) -> Path:
    return _spread("snapshots", name.removeprefix("sha256:"))


def derived_path(digest: str) -> Path:
    """For a Parquet file worked out from snapshots, named by the digest of what went into it."""
    return _spread("derived", f"{digest}.parquet")


def is_intact(name: str) -> bool:
    try:
        return name == f"sha256:{file_sha256(path_of(name))}"
    except FileNotFoundError:
        return False


def stamp_of(name: str) -> int | None:
    """Changes when the file is lost, touched or mended."""
    try:
        return path_of(name).stat().st_mtime_ns
    except FileNotFoundError:
        return None


def save(name: str, pieces: Iterable[bytes]) -> int:
    """Stores the bytes if they have that name, and returns their size. Nothing is kept of any others."""
    digest = hashlib.sha256()
    with scratch_folder() as scratch:
        draft = scratch / "upload"
        with draft.open("wb") as file:
            for piece in pieces:
                digest.update(piece)
                file.write(piece)
        if name != (actual := f"sha256:{digest.hexdigest()}"):
            raise BadInput(f"The bytes that arrived are {actual}, not {name}.", field="snapshot")
        if not is_intact(name):
            publish(draft, path_of(name))
    return path_of(name).stat().st_size


def publish(draft: Path, path: Path) -> None:
    """Moves a finished file into place, durably and in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _sync(draft)
    draft.chmod(0o400)
    draft.replace(path)
    _sync(path.parent)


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


def _spread(area: str, file_name: str) -> Path:
    return Path(settings.TIEOUT_HOME, area, file_name[:2], file_name)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
