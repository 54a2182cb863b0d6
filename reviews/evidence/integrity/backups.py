"""Backs up and restores an installation: its database, TIEOUT_HOME and its folder of checkpoints."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from lineage_app.core.database.schema_check import describe_database, has_database
from lineage_app.core.errors import WrongState
from lineage_app.core.work.leases import LeaseLost, wait_for_lease
from lineage_app.journal.sealing import external_checkpoints
from lineage_app.journal.sealing.keys import load_keys
from lineage_app.journal.sealing.models import Checkpoint
from lineage_app.snapshots.store import scratch_folder
from reviews.evidence.integrity import archives, dumps
from reviews.evidence.retention.files import REMOVING_FILES
from tieout_engine.errors import BadInput

_CHECKPOINTS, _SQLITE = "checkpoints", dumps.FILE_NAMES["sqlite"]
# Made again when they are needed. The demo is a home of its own.
_LEFT_OUT = {"broker", "cache", "demo", "scratch", "migrate.lock", "lost+found"}
_COPIED_APART = {_CHECKPOINTS, *dumps.FILE_NAMES.values(), f"{_SQLITE}-wal", f"{_SQLITE}-shm"}
# Any command makes the first two as it starts. A new volume has the last.
_IN_AN_EMPTY_HOME = {"secret-key", "broker", "lost+found"}


def kept_elsewhere() -> list[str]:
    """Returns the settings that name something which a backup leaves out."""
    named = [name for name in ("TIEOUT_STORE", "TIEOUT_JOURNAL_KEY", "TIEOUT_SECRET_KEY") if getattr(settings, name)]
    return named if external_checkpoints.folder() else [*named, "TIEOUT_CHECKPOINTS"]


def back_up(path: Path) -> int:
    """Writes a backup, and returns how many files it holds.

    A checkpoint follows its entries, and a row follows its file. So the checkpoints are copied first and the files
    last, and each part finds in the next all that it speaks of. An expiry removes no file meanwhile.
    """
    home = settings.TIEOUT_HOME
    if not has_database():
        raise WrongState(f"There is no journal in {describe_database()}. Look at TIEOUT_HOME and DATABASE_URL.")
    if path != archives.STANDARD_STREAM and path.resolve().is_relative_to(home):
        raise BadInput("A backup cannot lie inside TIEOUT_HOME, which is what it is a copy of.")
    if path != archives.STANDARD_STREAM and path.exists():
        raise BadInput(f"{path} exists already, and a backup replaces nothing.")
    with (
        _on_failure("No backup was made"),
        wait_for_lease(REMOVING_FILES) as lease,
        archives.create(path) as archive,
        scratch_folder() as scratch,
    ):
        if kept := external_checkpoints.folder():
            _copy_checkpoints(kept, scratch / _CHECKPOINTS)
        if (last := dumps.dump(scratch)) and kept:
            _keep_if_signed_meanwhile(last, scratch / _CHECKPOINTS)
        for folder, passed_over in ((scratch, _COPIED_APART - {_CHECKPOINTS}), (home, _LEFT_OUT | _COPIED_APART)):
            for file in _files_in(folder, passed_over):
                with suppress(FileNotFoundError):  # a draft, or an old pack
                    archives.add(archive, file, file.relative_to(folder).as_posix())
        lease.renew()
        # Last, so that the start of a backup that failed can never be restored.
        archives.add(archive, scratch / (database := dumps.FILE_NAMES[connection.vendor]), database)
        return sum(name != archives.FORMAT_FILE for name in archive.getnames())


def restore(path: Path) -> tuple[int, bool]:
    """Restores a backup. Returns how many files it held, and whether its checkpoints are now the only ones.

    Nothing is put in place until the whole archive has been read.
    """
    home = settings.TIEOUT_HOME
    if taken := sorted({each.name for each in home.iterdir()} - _IN_AN_EMPTY_HOME):
        raise WrongState(f"{home} is not empty: it has {taken[0]}. Set TIEOUT_HOME to a new folder.")
    dumps.require_empty_database()
    with _on_failure("Nothing was restored"), tempfile.TemporaryDirectory(dir=home, prefix="restoring-") as folder:
        count = archives.unpack(path, staging := Path(folder))
        _check_database(staging)
        dumps.load(staging)
        kept = external_checkpoints.folder() or home / _CHECKPOINTS
        has_checkpoints = _copy_checkpoints(staging / _CHECKPOINTS, kept) and bool(external_checkpoints.folder())
        for each in sorted(staging.iterdir(), key=lambda each: each.name == _SQLITE):
            if each.name != _CHECKPOINTS:
                each.replace(home / each.name)
    os.sync()
    return count, has_checkpoints


def _check_database(staging: Path) -> None:
    vendors = [vendor for vendor, name in dumps.FILE_NAMES.items() if (staging / name).is_file()]
    if not vendors:
        raise BadInput("The archive has no database, so it is not a whole backup of Tieout.")
    if vendors == ["sqlite"] and connection.vendor != "sqlite":
        raise WrongState("This is a backup of SQLite. Unset DATABASE_URL to restore it.")
    if vendors == ["postgresql"] and connection.vendor == "sqlite":
        raise WrongState("This is a backup of PostgreSQL. Set DATABASE_URL to an empty database to restore it.")


def _copy_checkpoints(source: Path, target: Path) -> bool:
    """Copies each journal's folder, and returns whether it copied any. One that exists stays, to show any loss."""
    missing = [each for each in source.glob("tieout-*") if not (target / each.name).exists()]
    for journal in missing:
        shutil.copytree(journal, target / journal.name, ignore=shutil.ignore_patterns(".*"))
    return bool(missing)


def _keep_if_signed_meanwhile(last: Checkpoint, copies: Path) -> None:
    """Adds the database's last checkpoint to the copies, if it was signed after they were made."""
    place = external_checkpoints.storage_of(load_keys().name).folder
    if _latest_size(copied := copies / place.name) < last.size <= _latest_size(place):
        copied.mkdir(parents=True, exist_ok=True)
        (copied / external_checkpoints.LATEST).write_bytes(last.note.encode())


def _latest_size(place: Path) -> int:
    """Returns the size that a folder's latest checkpoint states. Its signature is for `tieout verify` to check."""
    with suppress(FileNotFoundError, IndexError, ValueError):
        return int((place / external_checkpoints.LATEST).read_bytes().split(b"\n")[1])
    return 0


def _files_in(folder: Path, passed_over: set[str]) -> Iterator[Path]:
    for each in sorted(folder.iterdir()):
        if each.name in passed_over or each.name.startswith("sorting-"):  # DuckDB's temporary files
            continue
        if each.is_dir():
            with suppress(FileNotFoundError):
                yield from _files_in(each, set())
        elif each.is_file():
            yield each


@contextmanager
def _on_failure(outcome: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise WrongState(f"{outcome}: {error}.") from error
    except LeaseLost:
        raise WrongState(f"{outcome}: it stalled, and an expiry may have removed files. Run it again.") from None
