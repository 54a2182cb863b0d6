"""Queues what waits to be sent: a file for each thing, in a folder that any number of processes can share.

A file is written elsewhere and renamed into the queue, so a process that is killed leaves it whole or not at all.
Its name ends in its kind. That is format 1: a later one adds its number, as in `.event-2`.

A table in parts is a folder in the queue. Such folders share their files by hard links, through `parts/`.
"""

import fcntl
import filecmp
import os
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from itertools import count
from operator import attrgetter
from pathlib import Path

MB = 1024 * 1024
DEFAULT_LIMIT_MB = 10 * 1024
# An entry takes a block of the disk, however short it is.
BLOCK = 4096


class EntryKind(StrEnum):
    EVENT = "event"
    SNAPSHOT = "snapshot"
    PARTS = "parts"
    ITEMS = "items"
    REPORT = "report"
    DBT = "dbt"


# These hold rows, and can take this share of the spool. The rest tell of runs.
_ROWS, _SHARE_OF_ROWS = (EntryKind.SNAPSHOT, EntryKind.PARTS, EntryKind.ITEMS), 0.9


def default_folder() -> Path:
    if folder := os.environ.get("TIEOUT_SPOOL"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "tieout", "spool")


def kind_of(entry: Path) -> str:
    return entry.suffix[1:]


def format_of(entry: Path) -> int:
    _, dash, number = entry.suffix.rpartition("-")
    return int(number) if dash and number.isdecimal() else 1


def label_of(entry: Path) -> str:
    return entry.suffixes[0][1:]


class Spool:
    """Manages a spool folder. Make only one for a process and folder, since POSIX gives file locks to the process."""

    def __init__(self, folder: Path, limit_mb: float) -> None:
        self.folder, self.limit = folder, limit_mb * MB
        self.queue, self.refused = folder / "queue", folder / "refused"
        # The batches that streams have open, or left open.
        self.batches = folder / "batches"
        self.parts = folder / "parts"
        self._owner, self._numbers = uuid.uuid4().hex, count()
        self._work: Path | None = None
        self._used: Counter[bool] = Counter()  # by whether it is rows
        self._measured_at = -1e9

    @property
    def work(self) -> Path:
        """Returns this process's own folder, on the queue's file system."""
        if self._work is None:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            work = self.folder / "work" / self._owner
            work.mkdir(parents=True, exist_ok=True)
            self.queue.mkdir(exist_ok=True)
            # Held until the process ends, however it does.
            fcntl.lockf(os.open(work / "owner", os.O_CREAT | os.O_WRONLY, 0o666), fcntl.LOCK_EX)
            self._work = work
        return self._work

    def add(self, kind: EntryKind, content: bytes | Path, label: str = "") -> Path:
        """Queues bytes or a file, or raises OSError. A file stays where it is, and must not be written again."""
        if isinstance(content, bytes):
            self._reserve(kind, len(content))
            return self.write(self._entry(kind, label), content)
        if kind == EntryKind.PARTS:
            return self._add_parts(content, label)
        self._reserve(kind, content.stat().st_size)
        with self._draft() as draft:
            try:
                draft.hardlink_to(content)
            except OSError:
                shutil.copyfile(content, draft)
            return draft.replace(self._entry(kind, label))

    def _add_parts(self, folder: Path, label: str) -> Path:
        """Queues a folder of files that are named by their hashes. Only those that are not spooled yet take room."""
        draft = self.work / f"draft-{next(self._numbers)}"
        try:
            draft.mkdir()
            self.parts.mkdir(exist_ok=True)
            new = [file for file in folder.iterdir() if not _link_if_equal(self.parts / file.name, file, draft)]
            self._reserve(EntryKind.PARTS, sum(max(file.stat().st_size, BLOCK) for file in new))
            for file in new:
                shutil.copyfile(file, draft / file.name)
                with suppress(OSError):
                    (self.parts / file.name).hardlink_to(draft / file.name)
            return draft.replace(self._entry(EntryKind.PARTS, label))
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def remove(self, entry: Path) -> None:
        """Removes an entry that has been sent. A folder leaves the queue first, so that it is never there in part."""
        with suppress(FileNotFoundError):
            if kind_of(entry) == EntryKind.PARTS:
                shutil.rmtree(entry.replace(self.work / f"sent-{next(self._numbers)}"))
            else:
                entry.unlink()

    def remove_unused_parts(self) -> None:
        for file in self.parts.glob("*"):
            with suppress(FileNotFoundError):  # another sender has removed it
                if file.stat().st_nlink == 1:
                    file.unlink()

    def write(self, entry: Path, content: bytes) -> Path:
        """Writes an entry atomically, whether or not the spool is at its limit."""
        try:
            return self._write(entry, content)
        except FileNotFoundError:
            self._work = None  # someone has removed the folder
            return self._write(entry, content)

    def _write(self, entry: Path, content: bytes) -> Path:
        with self._draft() as draft:
            # Unbuffered, since each system call lets the sender's thread take the interpreter from the pipeline's.
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT, 0o666)
            try:
                while content:
                    content = content[os.write(descriptor, content) :]
            finally:
                os.close(descriptor)
            return draft.replace(entry)

    def entries(self) -> list[Path]:
        """Returns the queued entries, oldest first."""
        try:
            return sorted((each for each in self.queue.iterdir() if each.name[0] != "."), key=attrgetter("name"))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def set_aside(self, entry: Path, reason: str) -> None:
        self.refused.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            entry.replace(self.refused / entry.name)
            (self.refused / f"{entry.name}.txt").write_text(f"{reason}\n", "utf-8")

    @contextmanager
    def send_lock(self) -> Iterator[bool]:
        """Yields whether this process holds the lock for sending. That only saves work: the server drops repeats."""
        with (self.folder / "sending").open("ab") as lock:
            yield _try_to_lock(lock.fileno())

    def remove_abandoned_work(self) -> None:
        for work in self.work.parent.iterdir():
            with suppress(OSError):
                # A new folder is not locked yet.
                if work != self.work and work.stat().st_mtime < time.time() - 60:
                    with (work / "owner").open("ab") as owner:
                        if _try_to_lock(owner.fileno()):
                            shutil.rmtree(work)

    def remove_own_work(self) -> None:
        if self._work:
            shutil.rmtree(self._work, ignore_errors=True)
            self._work = None

    def _entry(self, kind: EntryKind, label: str) -> Path:
        return self.queue / f"{time.time_ns():020}-{self._owner}-{next(self._numbers)}{label and '.'}{label}.{kind}"

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """Gives the path for a draft, and removes it on failure, or it would keep a full disk full."""
        draft = self.work / f"draft-{next(self._numbers)}"
        try:
            yield draft
        except OSError:
            draft.unlink(missing_ok=True)
            raise

    def _reserve(self, kind: EntryKind, size: int) -> None:
        """Counts an entry against the limit, or raises OSError. The folder is seldom measured, as that is slow."""
        size, is_rows = max(size, BLOCK), kind in _ROWS
        is_due = not self._has_room(is_rows, size) and time.monotonic() > self._measured_at + 1
        if is_due or self._measured_at < 0 or size > MB:
            self._used = _sizes_in(self.queue) + _sizes_in(self.refused)
            self._used[True] += _sizes_in(self.parts).total()
            self._measured_at = time.monotonic()
        if not self._has_room(is_rows, size):
            raise OSError(f"the spool {self.folder} is at its limit of {self.limit / MB:,.0f} MB")
        self._used[is_rows] += size

    def _has_room(self, is_rows: bool, size: int) -> bool:
        """Returns whether an entry fits. Rows never count against an event, so that a run is known at least."""
        if is_rows:
            return self._used.total() + size <= self.limit * _SHARE_OF_ROWS
        return self._used[False] + size <= self.limit


def _sizes_in(folder: Path) -> Counter[bool]:
    sizes: Counter[bool] = Counter()
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                sizes[entry.name.rpartition(".")[2] in _ROWS] += max(entry.stat().st_size, BLOCK)
                # Without hard links, a folder's files are its own, and are not counted in `parts/`.
                if (
                    entry.name.endswith(f".{EntryKind.PARTS}")
                    and (Path(entry) / label_of(Path(entry))).stat().st_nlink == 1
                ):
                    sizes[True] += _sizes_in(Path(entry)).total()
    return sizes


def _link_if_equal(shared: Path, file: Path, folder: Path) -> bool:
    """Links a spooled part into the folder, and returns whether it did. A power cut may have left one cut short."""
    with suppress(OSError):
        if filecmp.cmp(shared, file, shallow=False):
            (folder / file.name).hardlink_to(shared)
            return True
        shared.unlink()
    return False


def _try_to_lock(descriptor: int) -> bool:
    """Locks a file if it is free, and returns whether it was. A forked child would go on holding a flock."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
