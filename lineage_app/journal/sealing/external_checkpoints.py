"""Checkpoints kept outside the database, in a folder or in S3. A rewritten history shows only against these.

There is the latest, and the first of each hour, which is never written again.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from lineage_app.core.addresses import read_address
from lineage_app.core.s3 import S3Storage
from lineage_app.core.storage import FolderStorage, Storage

LATEST = "latest.txt"


def folder() -> Path | None:
    """Returns the folder that has each journal's checkpoints, or None if they are in S3."""
    chosen = settings.TIEOUT_CHECKPOINTS
    return None if chosen.startswith("s3://") else Path(chosen or settings.TIEOUT_HOME / "checkpoints")


def storage_of(journal_name: str) -> Storage:
    name, root = journal_name.replace("/", "-"), folder()
    return FolderStorage(root / name) if root else S3Storage(read_address(settings.TIEOUT_CHECKPOINTS) / name)


def write(journal_name: str, note: str) -> None:
    storage, hourly = storage_of(journal_name), f"{timezone.now():%Y-%m-%dT%H}.txt"
    if read(journal_name, hourly) is None:
        storage.write(hourly, note.encode())
    storage.write(LATEST, note.encode())


def read(journal_name: str, name: str) -> str | None:
    with suppress(FileNotFoundError):
        return b"".join(storage_of(journal_name).read(name)).decode(errors="replace")
    return None


def read_all(journal_name: str) -> Iterator[tuple[str, str]]:
    """Yields each checkpoint with its file's name. In a versioned bucket, an hourly one that was hidden counts too."""
    storage = storage_of(journal_name)
    for name in storage.find(""):
        if name.endswith(".txt") and (note := read(journal_name, name)) is not None:
            yield name, note
    # Object Lock keeps every version, but lets a later one or a delete marker hide it, and the latest is no exception.
    if (latest := storage.stat(LATEST)) is None or latest.is_versioned:
        for name, content in storage.earlier_versions("2"):  # an hourly name starts with the year
            yield name, content.decode(errors="replace")
