"""Checkpoints kept outside the database, in a folder or in S3. A rewritten history shows only against these.

There is the latest, and the first of each hour, which is never written again.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from lineage_app.core import s3
from lineage_app.core.addresses import Address, read_address

LATEST = "latest.txt"


def folder() -> Path | None:
    """Returns the folder that has each journal's checkpoints, or None if they are in S3."""
    chosen = settings.TIEOUT_CHECKPOINTS
    return None if chosen.startswith("s3://") else Path(chosen or settings.TIEOUT_HOME / "checkpoints")


def place_of(journal_name: str) -> Path | Address:
    name = journal_name.replace("/", "-")
    return (
        root / name if (root := folder()) else Address("s3", (*read_address(settings.TIEOUT_CHECKPOINTS).parts, name))
    )


def keep(journal_name: str, note: str) -> None:
    place, hourly = place_of(journal_name), f"{timezone.now():%Y-%m-%dT%H}.txt"
    for name in [hourly] * (read(journal_name, hourly) is None) + [LATEST]:
        if isinstance(place, Address):
            with tempfile.TemporaryDirectory() as scratch:
                (file := Path(scratch, name)).write_bytes(note.encode())
                s3.upload(file, Address("s3", (*place.parts, name)), {})
            continue
        place.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=place, prefix=".", delete=False) as draft:
            draft.write(note.encode())
            os.fchmod(draft.fileno(), 0o644)
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(place / name)


def read(journal_name: str, name: str) -> str | None:
    with suppress(FileNotFoundError):
        if isinstance(place := place_of(journal_name), Path):
            return (place / name).read_bytes().decode(errors="replace")
        return _read_object(Address("s3", (*place.parts, name)))
    return None


def every_note(journal_name: str) -> Iterator[tuple[str, str]]:
    """Yields each checkpoint with its file's name. In a versioned bucket, an hourly one that was hidden counts too."""
    place = place_of(journal_name)
    for name in (
        s3.names_under(place) if isinstance(place, Address) else sorted(each.name for each in place.glob("*.txt"))
    ):
        if (note := read(journal_name, name)) is not None:
            yield name, note
    if isinstance(place, Address) and _may_be_versioned(place):
        # Object Lock keeps every version, but lets a later one or a delete marker cover it. Names start with the year.
        for version in s3.earlier_versions(place, starting="2"):
            with suppress(FileNotFoundError):
                yield version.parts[-1], _read_object(version)


def _read_object(address: Address) -> str:
    with s3.reading(address) as (_, pieces):
        return b"".join(pieces).decode(errors="replace")


def _may_be_versioned(place: Address) -> bool:
    latest = s3.describe(Address("s3", (*place.parts, LATEST)))
    return latest is None or "VersionId" in latest  # a delete marker may be hiding it
